/*
 * A pool's address map: its largest regions, each cut into cells that say how full they are and
 * whose block takes most of them. Blocks are visited twice, and never copied or sorted.
 */
#include "output/html_parts.h"

#include <inttypes.h>

#include "analysis/fragmentation.h"
#include "base/containers.h"
#include "output/wording.h"

#define MAX_REGIONS  20
#define SLIGHT_RATIO 1000 /* a region this much smaller than the largest is left out */
#define LINE_CELLS   128
#define LINES	     12 /* shared by size; every region gets one at least */
/* Where no segment is known, blocks this close are taken for one region. */
#define NEAR_BITS 20

struct cell {
	uint64_t bytes;
	uint64_t largest_bytes;
	uint32_t site;
};

struct region {
	uint64_t start;
	uint64_t end;
	bool is_segment;
	uint64_t live_bytes;
	uint64_t cell_bytes;
	struct cell *cells;
};

struct survey {
	const struct block_set *segments; /* or NULL */
	struct region_entry {
		uint64_t key;
		struct region region;
	} * found;
};

static uint64_t size_of(const struct region *region)
{
	return region->end - region->start;
}

static void note_extent(struct survey *survey, const struct block *block, bool is_segment)
{
	uint64_t key = is_segment ? block->address << 1 | 1 : block->address >> NEAR_BITS << 1;
	struct region extent = { block->address, block->address + block->size,
				 .is_segment = is_segment };
	struct region_entry *known = hmgetp_null(survey->found, key);

	if (known) {
		known->region.start = MIN(known->region.start, extent.start);
		known->region.end = MAX(known->region.end, extent.end);
	} else if (block->size) {
		hmputs(survey->found, ((struct region_entry){ key, extent }));
	}
}

static void note_segment(void *survey, void *segment)
{
	note_extent(survey, segment, true);
}

static void note_block(void *context, const struct block *block)
{
	struct survey *survey = context;
	const struct block *segment =
		survey->segments ? block_set_floor(survey->segments, block->address) : NULL;
	bool inside = segment && block_contains(segment, block->address, block->size);

	note_extent(survey, inside ? segment : block, inside);
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(((const struct region *)left)->start, ((const struct region *)right)->start);
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(size_of(right), size_of(left)) ?: compare_addresses(left, right);
}

static bool continues(const struct region *last, const struct region *next)
{
	return next->start < last->end || (!last->is_segment && !next->is_segment &&
					   !((next->start - last->end) >> NEAR_BITS));
}

/* measured is NULL if the pool's segments are not known. */
static struct region *find_regions(const struct pool *pool, const struct fragmentation *measured)
{
	struct region *extents = NULL, *regions = NULL;
	struct survey survey = { 0 };

	if (measured)
		survey.segments = measured->inside ? &measured->inside->blocks : &pool->segments;
	if (measured && !measured->inside)
		address_tree_visit(&pool->segments.by_address, note_segment, &survey);
	pool_visit_blocks(pool, note_block, &survey);
	map_for_each(entry, survey.found)
		arrput(extents, entry->region);
	array_sort(extents, compare_addresses);
	array_for_each(extent, extents) {
		if (regions && continues(&arrlast(regions), extent))
			arrlast(regions).end = MAX(arrlast(regions).end, extent->end);
		else
			arrput(regions, *extent);
	}
	arrfree(extents);
	hmfree(survey.found);
	return regions;
}

static int compare_to_region(const void *address, const void *element)
{
	const struct region *region = element;
	uint64_t at = *(const uint64_t *)address;

	return at < region->start ? -1 : at >= region->end;
}

static void fill_cells(void *regions, const struct block *block)
{
	struct region *region = bsearch(&block->address, regions, arrlenu((struct region *)regions),
					sizeof(*region), compare_to_region);
	uint64_t offset, left = block->size;

	if (!region)
		return;
	region->live_bytes += block->size;
	for (offset = block->address - region->start; left;) {
		struct cell *cell = &region->cells[offset / region->cell_bytes];
		uint64_t part = MIN(left, region->cell_bytes - offset % region->cell_bytes);

		cell->bytes += part;
		if (part > cell->largest_bytes) {
			cell->largest_bytes = part;
			cell->site = block->site;
		}
		offset += part;
		left -= part;
	}
}

/* 'A' is the first listed site, and so on; '.' is any other. */
static char letter_of(const struct html_pool *pool, uint32_t stack)
{
	array_for_each(listed, pool->listed_stacks)
		if (*listed == stack)
			return (char)('A' + (listed - pool->listed_stacks));
	return '.';
}

/* "cells" has a digit and a letter for each: 0 is empty, 9 is full, and the rest are eighths. */
static void add_region(cJSON *json, const struct html_pool *pool, const struct pool *state,
		       const struct region *region)
{
	size_t count = (size_of(region) - 1) / region->cell_bytes + 1;
	char *text = xcalloc(2 * count + 1, 1);

	for (size_t i = 0; i < count; i++) {
		const struct cell *cell = &region->cells[i];
		uint64_t room = MIN(region->cell_bytes, size_of(region) - i * region->cell_bytes);
		int fill = cell->bytes >= room ? 9 : 1 + (int)(8.0 * cell->bytes / room);

		text[2 * i] = (char)('0' + (cell->bytes ? fill : 0));
		text[2 * i + 1] = '.';
		if (cell->bytes)
			text[2 * i + 1] = letter_of(pool, state->sites[cell->site].key);
	}
	json_add_text(json, "address", words_of("0x%" PRIx64, region->start).text);
	json_add_u64(json, "bytes", size_of(region));
	json_add_u64(json, "live_bytes", region->live_bytes);
	json_add_u64(json, "cell_bytes", region->cell_bytes);
	json_add_text(json, "cells", text);
	free(text);
}

static void add_regions(cJSON *list, const struct html_pool *pool, const struct pool *state,
			struct region *regions)
{
	double total = 0;

	array_sort(regions, compare_sizes);
	while (arrlenu(regions) > MAX_REGIONS ||
	       size_of(&arrlast(regions)) < size_of(regions) / SLIGHT_RATIO)
		(void)arrpop(regions);
	array_sort(regions, compare_addresses);
	array_for_each(region, regions)
		total += size_of(region);
	array_for_each(region, regions) {
		size_t cells = LINE_CELLS * MAX((size_t)(size_of(region) / total * LINES), 1);

		region->cell_bytes = (size_of(region) - 1) / cells + 1;
		region->cells = xcalloc(cells, sizeof(*region->cells));
	}
	pool_visit_blocks(state, fill_cells, regions);
	array_for_each(region, regions) {
		add_region(json_append_object(list), pool, state, region);
		free(region->cells);
	}
}

static void add_map(const struct html_pool *pool, const struct pool *state, uint64_t time_ns,
		    const char *occasion)
{
	cJSON *json = json_append_object(pool->maps),
	      *list = cJSON_AddArrayToObject(json, "regions");
	struct fragmentation measured;
	bool is_measured = fragmentation_measure(state, &measured);
	struct region *regions = find_regions(state, is_measured ? &measured : NULL);

	json_add_u64(json, "time_ns", time_ns);
	json_add_text(json, "occasion", occasion);
	json_add_u64(json, "live_bytes", state->live_bytes);
	json_add_u64(json, "live_blocks", state->live_blocks);
	json_add_u64(json, "region_count", arrlenu(regions));
	json_add_u64(json, "line_cells", LINE_CELLS);
	if (is_measured) {
		json_add_u64(json, "segment_bytes", measured.segment_bytes);
		json_add_u64(json, "free_bytes", measured.free_bytes);
		json_add_u64(json, "largest_gap_bytes", measured.largest_gap_bytes);
	}
	if (regions)
		add_regions(list, pool, state, regions);
	arrfree(regions);
}

void html_add_map(const struct html_pool *pool, const struct pool *state, uint64_t time_ns,
		  const char *occasion)
{
	/* A map of the samples alone would show a heap that is nearly all holes. */
	if (!pool_is_estimated(pool->summary->pool))
		add_map(pool, state, time_ns, occasion);
}

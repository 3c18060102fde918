#include "analysis/fragmentation.h"

#include "base/containers.h"
#include "model/process.h"

struct extent {
	uint64_t start;
	uint64_t end;
};

static void add_extent(void *context, void *value)
{
	struct extent **extents = context;
	const struct block *block = value;

	arrput(*extents, ((struct extent){ block->address, block->address + block->size }));
}

static struct extent *extents_of(const struct block_set *set)
{
	struct extent *extents = NULL;

	address_tree_visit(&set->by_address, add_extent, &extents);
	return extents;
}

static void add_gap(struct fragmentation *result, uint64_t start, uint64_t end)
{
	if (start < end) {
		result->free_bytes += end - start;
		result->largest_gap_bytes = MAX(result->largest_gap_bytes, end - start);
	}
}

/* Both are in address order. Returns how many blocks start in a segment. */
static size_t sweep(const struct extent *segments, const struct extent *blocks, bool with_empty,
		    struct fragmentation *result)
{
	size_t next = 0, inside = 0;
	uint64_t swept_to = 0;

	array_for_each(segment, segments) {
		/* A heap may be registered inside another. */
		uint64_t start = MAX(segment->start, swept_to), free_from = start;
		size_t inside_before = inside;

		if (start >= segment->end)
			continue;
		swept_to = segment->end;
		for (; next < arrlenu(blocks) && blocks[next].start < segment->end; next++) {
			inside += blocks[next].start >= start;
			add_gap(result, free_from, blocks[next].start);
			free_from = MAX(free_from, blocks[next].end);
		}
		if (with_empty || inside > inside_before) {
			add_gap(result, free_from, segment->end);
			result->segments++;
			result->segment_bytes += segment->end - start;
		}
	}
	return inside;
}

static bool measure_in(const struct block_set *set, const struct extent *blocks,
		       const struct pool *lower, struct fragmentation *result)
{
	struct extent *segments = extents_of(set);
	size_t inside;

	*result = (struct fragmentation){ .inside = lower };
	inside = sweep(segments, blocks, !lower, result);
	arrfree(segments);
	return result->segments && (!lower || inside == arrlenu(blocks));
}

bool fragmentation_measure(const struct pool *pool, struct fragmentation *result)
{
	struct extent *blocks;
	bool known;

	if (pool->family->layer != LAYER_FRAMEWORK || !pool->knows_reserved)
		return false;
	blocks = extents_of(&pool->blocks);
	known = measure_in(&pool->segments, blocks, NULL, result);
	/* Blocks from before the capture would pass for free space. */
	if (pool->own_count_bytes <= pool->live_bytes)
		for (enum layer layer = LAYER_RUNTIME; !known && layer >= LAYER_DRIVER; layer--)
			array_for_each(lower, pool->family->process->pools)
				if (!known && (*lower)->family->layer == layer)
					known = measure_in(&(*lower)->blocks, blocks, *lower,
							   result);
	arrfree(blocks);
	return known;
}

#include "base/range_map.h"

#include <bsd/sys/tree.h>

#include "base/containers.h"

struct node {
	struct range range;
	RB_ENTRY(node) links;
};

RB_HEAD(range_map, node);

static int compare_ends(const struct node *a, const struct node *b)
{
	return COMPARE(a->range.end, b->range.end);
}

RB_GENERATE_INTERNAL(range_map, node, links, compare_ends, __attribute__((unused)) static)

static struct node *first_ending_after(const struct range_map *map, uint64_t address)
{
	struct node key = { .range.end = address + 1 };

	return key.range.end ? RB_NFIND(range_map, (struct range_map *)map, &key) : NULL;
}

struct range_map *range_map_new(void)
{
	return xcalloc(1, sizeof(struct range_map));
}

static void free_subtree(struct node *node)
{
	if (!node)
		return;
	free_subtree(RB_LEFT(node, links));
	free_subtree(RB_RIGHT(node, links));
	free(node);
}

void range_map_free(struct range_map *map)
{
	if (map)
		free_subtree(RB_ROOT(map));
	free(map);
}

void range_map_insert(struct range_map *map, const struct range *range)
{
	struct node *node = xcalloc(1, sizeof(*node));

	node->range = *range;
	RB_INSERT(range_map, map, node);
}

/* Returns the number of pieces left. */
static int cut_out(struct range_map *map, struct node *node, const struct range *part)
{
	struct range before = node->range;

	before.end = part->start;
	if (part->end < node->range.end) {
		node->range.start = part->end;
		if (before.start == before.end)
			return 1;
		range_map_insert(map, &before);
		return 2;
	}
	if (before.start < before.end) {
		node->range = before;
		return 1;
	}
	RB_REMOVE(range_map, map, node);
	free(node);
	return 0;
}

void range_map_remove(struct range_map *map, const struct range *span, range_removed_fn *removed,
		      void *context)
{
	for (uint64_t from = span->start; from < span->end;) {
		struct node *node = first_ending_after(map, from);
		struct range part;
		int pieces_left;

		if (!node || node->range.start >= span->end)
			break;
		part = node->range;
		part.start = MAX(part.start, span->start);
		part.end = MIN(part.end, span->end);
		from = part.end;
		if (part.time_ns > span->time_ns)
			continue;
		pieces_left = cut_out(map, node, &part);
		if (removed)
			removed(context, &part, pieces_left);
	}
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
	const struct node *node = first_ending_after(map, address);

	return node ? &node->range : NULL;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
	const struct range *range = range_map_next(map, address);

	return range && range->start <= address ? range : NULL;
}

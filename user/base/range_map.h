/* Disjoint address ranges in order, each with a value. Operations take O(log n). */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint64_t end; /* exclusive */
	/* The user's own. Both parts of a range that is split keep them. */
	uint64_t value;
	uint64_t time_ns;
};

struct range_map;

/*
 * Told of each part that is taken out of a range, and of how many pieces of that range stay:
 * 0, 1, or 2 when the part was in the middle.
 */
typedef void range_removed_fn(void *context, const struct range *part, int pieces_left);

struct range_map *range_map_new(void);
void range_map_free(struct range_map *map);

/* range must be non-empty and overlap nothing: remove its span first. */
void range_map_insert(struct range_map *map, const struct range *range);
/*
 * Takes span's addresses out of every range whose time is at most span's, trimming and splitting
 * as munmap does. removed may be NULL, and must not change the map.
 */
void range_map_remove(struct range_map *map, const struct range *span, range_removed_fn *removed,
		      void *context);

/* The range that holds address, or NULL. */
const struct range *range_map_find(const struct range_map *map, uint64_t address);
/* The first range that ends after address, or NULL. Pass a range's end to get the next. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);

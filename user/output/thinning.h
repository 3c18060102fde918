/* Three ways to make a flood small enough to draw, each in one pass and bounded memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A level over time. When it has too many points, each stretch keeps its lowest, highest and last.
 */
struct series_point {
	uint64_t time_ns;
	uint64_t value;
};

/* All zero is empty. */
struct series {
	struct series_point *points; /* a growable array; whole after series_finish() */
	int stretch_shift;
	struct series_point low, high, last;
	uint64_t added;
};

#define SERIES_MAX_POINTS 4096

void series_add(struct series *series, uint64_t time_ns, uint64_t value);
void series_finish(struct series *series, size_t max_points);

/* Events counted in equal bins of time from 0, which widen as time passes. All zero is empty. */
struct bin {
	uint64_t count;
	uint64_t sum;
	uint64_t longest_ns;
};

struct bins {
	struct bin *bins; /* a growable array */
	int merges;
};

void bins_add(struct bins *bins, uint64_t time_ns, uint64_t amount, uint64_t duration_ns);
uint64_t bins_width_ns(const struct bins *bins);

/* Keeps the heaviest items. Each item starts with its weight, a uint64_t. */
struct sieve {
	size_t item_size;
	size_t limit;
	void *items;
	size_t count;
	size_t capacity;
	uint64_t offered;
	uint64_t too_light; /* once any was dropped: the weight of the heaviest such */
};

void sieve_offer(struct sieve *sieve, const void *item);
/* Leaves at most `limit` items, in the order of compare. */
void sieve_finish(struct sieve *sieve, int (*compare)(const void *, const void *));

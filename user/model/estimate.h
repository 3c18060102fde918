/*
 * What a sampled block stands for. A block of `size` bytes is picked with the chance
 * 1 - exp(-size / period), so it counts the inverse of that many times, and sums are unbiased.
 */
#pragma once

#include "model/block_set.h"

struct estimate {
	uint64_t bytes;
	uint64_t blocks;
	/* The variance of `bytes`, over the period: near `bytes` for small blocks, 0 for large. */
	uint64_t doubt;
};

/* The same block always gives the same, so that its free undoes its allocation exactly. */
struct estimate estimate_block(uint64_t period, const struct block *block);

/* The truth lies within this many bytes of a sum with that doubt, at least 95 times in 100. */
uint64_t estimate_error(uint64_t period, double doubt);

static inline bool period_gives_estimates(uint64_t period)
{
	return period > 1;
}

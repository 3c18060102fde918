#include "model/estimate.h"

#include <math.h>
#include <sys/param.h>

#define Z_95 1.96

/* Uniform in [0, 1). Of the time, only bits that the table of heap blocks keeps. */
static double draw_for(const struct block *block)
{
	uint64_t mixed = block->address * 0x9e3779b97f4a7c15ULL + (uint32_t)block->time_ns;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return (double)((mixed ^ mixed >> 31) >> 11) * 0x1p-53;
}

struct estimate estimate_block(uint64_t period, const struct block *block)
{
	/* The sampler takes an empty block for one byte. */
	double size = block->size, chance = -expm1(-MAX(size, 1) / period), bytes = size / chance;
	/* Always rounding 1.4 blocks to 1 would bias the count. */
	double draw = draw_for(block);

	if (chance == 1)
		return (struct estimate){ block->size, 1, 0 };
	return (struct estimate){ bytes + draw, 1 / chance + draw,
				  round(bytes * bytes * (1 - chance) / period) };
}

/*
 * The far side of a score interval. Plain standard errors would be too small where samples are
 * few, and 0 where there are none, although a few periods' worth of blocks can go unseen.
 */
uint64_t estimate_error(uint64_t period, double doubt)
{
	double shift = Z_95 * Z_95 * period / 2;

	if (!period_gives_estimates(period))
		return 0;
	return MIN(shift + sqrt(Z_95 * Z_95 * period * doubt + shift * shift), 0x1p63);
}

/* The bytes between two samples. In integers: the target's libm and FP flags are not ours. */
#pragma once

#include <stdint.h>

#define LN2_FIXED 0xb17217f7d1cf79acULL /* times 2^64 */

/* SplitMix64 */
static inline uint64_t sampler_random(uint64_t *seed)
{
	uint64_t mixed = *seed += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

/* -log2(fraction / 2^64), times 2^40. Squaring a number shifts its logarithm by one bit. */
static inline uint64_t sampler_minus_log2(uint64_t fraction)
{
	int zeros = __builtin_clzll(fraction);
	uint64_t mantissa = fraction << zeros, bits = 0;

	for (int i = 0; i < 40; i++) {
		uint64_t square = (unsigned __int128)mantissa * mantissa >> 64, bit = square >> 63;

		bits = bits << 1 | bit;
		mantissa = square << !bit;
	}
	return ((zeros + 1ULL) << 40) - bits;
}

/* Exponential with that mean, rounded down: below any `size` with chance 1 - exp(-size / period).
 */
static inline uint64_t sampler_gap(uint64_t *seed, uint64_t period)
{
	uint64_t minus_ln =
		(unsigned __int128)sampler_minus_log2(sampler_random(seed) | 1) * LN2_FIXED >> 64;

	return (unsigned __int128)minus_ln * period >> 40;
}

/*
 * Log-linear buckets, for the probes and user space alike: each power of two (an octave) is cut
 * into 32 equal steps, so a bucket's middle is within 1.6% of anything in it. Every 64-bit value
 * has a bucket, so nothing is ever clamped. Captures store these indexes.
 */
#pragma once

#include <linux/types.h>

#define HISTOGRAM_STEP_BITS 5
#define HISTOGRAM_STEPS	    (1 << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_BUCKETS   ((64 - HISTOGRAM_STEP_BITS + 1) * HISTOGRAM_STEPS)

/*
 * The highest bit that is set, or 0. BPF has no instruction for it, and a search would cost
 * mispredicted branches and multiply the verifier's paths: so fill the lower bits, and count them.
 */
static inline __attribute__((always_inline)) __u32 histogram_log2(__u64 value)
{
	value >>= 1;
	value |= value >> 1;
	value |= value >> 2;
	value |= value >> 4;
	value |= value >> 8;
	value |= value >> 16;
	value |= value >> 32;
	value -= value >> 1 & 0x5555555555555555ULL;
	value = (value & 0x3333333333333333ULL) + (value >> 2 & 0x3333333333333333ULL);
	value = (value + (value >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
	return value * 0x0101010101010101ULL >> 56;
}

/* Values below 64 have a bucket each. */
static inline __attribute__((always_inline)) __u32 histogram_index(__u64 value)
{
	__u32 width_bits = histogram_log2(value >> HISTOGRAM_STEP_BITS);

	return width_bits * HISTOGRAM_STEPS + (value >> width_bits);
}

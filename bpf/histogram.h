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
 * mispredicted branches and multiply the verifier's paths. So fill the lower bits: a de Bruijn
 * sequence times each such number has different top bits.
 */
static inline __attribute__((always_inline)) __u32 histogram_log2(__u64 value)
{
	static const __u8 highest[64] = {
		0,  47, 1,  56, 48, 27, 2,  60, 57, 49, 41, 37, 28, 16, 3,  61,
		54, 58, 35, 52, 50, 42, 21, 44, 38, 32, 29, 23, 17, 11, 4,  62,
		46, 55, 26, 59, 40, 36, 15, 53, 34, 51, 20, 43, 31, 22, 10, 45,
		25, 39, 14, 33, 19, 30, 9,  24, 13, 18, 8,  12, 7,  6,	5,  63,
	};

	value |= 1;
	value |= value >> 1;
	value |= value >> 2;
	value |= value >> 4;
	value |= value >> 8;
	value |= value >> 16;
	value |= value >> 32;
	return highest[value * 0x03f79d71b4cb0a89ULL >> 58];
}

/* Values below 64 have a bucket each. */
static inline __attribute__((always_inline)) __u32 histogram_index(__u64 value)
{
	__u32 width_bits = histogram_log2(value >> HISTOGRAM_STEP_BITS);

	return width_bits * HISTOGRAM_STEPS + (value >> width_bits);
}

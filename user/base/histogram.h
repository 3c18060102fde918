/* A distribution: exact count, sum, minimum and maximum, and percentiles within 1.6%. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/histogram.h"

struct histogram_bucket {
	uint32_t index;
	uint64_t count;
};

/* All zero is empty. min and max mean nothing while count is 0. */
struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t min;
	uint64_t max;
	struct histogram_bucket *buckets; /* an array of those that are not empty, ascending */
};

/* Frees its buckets and leaves it empty. */
void histogram_clear(struct histogram *histogram);
void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* These two give 0 for an empty histogram. fraction is 0.99 for p99; the rank is rounded up. */
uint64_t histogram_percentile(const struct histogram *histogram, double fraction);
uint64_t histogram_mean(const struct histogram *histogram);

/* A bucket holds low <= value < high. The last one also holds its high, UINT64_MAX. */
uint64_t histogram_bucket_low(uint32_t index);
uint64_t histogram_bucket_high(uint32_t index);

/* counts[n] becomes the number of values from 2^n up to 2^(n+1); 0 counts as 1. */
void histogram_count_octaves(const struct histogram *histogram, uint64_t counts[64]);

/*
 * The form that events carry: nothing if it is empty, else the sum, the minimum, the maximum,
 * and the index and count of each bucket. Returns an array, which the caller frees with arrfree.
 */
uint64_t *histogram_pack(const struct histogram *histogram);
/* Fills an empty histogram. Returns -EINVAL, and leaves it empty, if no values could give this. */
int histogram_unpack(struct histogram *histogram, const uint64_t *items, size_t count);

#include "base/histogram.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>

#include "base/containers.h"

enum packed_field {
	PACKED_SUM,
	PACKED_MIN,
	PACKED_MAX,
	PACKED_BUCKETS
};

/* Only a forged capture gets this far, and must not wrap a count round to 0. */
static uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static void add_to_bucket(struct histogram *histogram, struct histogram_bucket added)
{
	size_t length = arrlenu(histogram->buckets), low = 0, high = length;

	while (low < high) {
		size_t middle = (low + high) / 2;
		struct histogram_bucket *bucket = &histogram->buckets[middle];

		if (bucket->index == added.index) {
			bucket->count = saturating_add(bucket->count, added.count);
			return;
		}
		if (bucket->index < added.index)
			low = middle + 1;
		else
			high = middle;
	}
	arrput(histogram->buckets, added);
	memmove(&histogram->buckets[low + 1], &histogram->buckets[low],
		(length - low) * sizeof(added));
	histogram->buckets[low] = added;
}

static void add_totals(struct histogram *into, const struct histogram *from)
{
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->sum = saturating_add(into->sum, from->sum);
	into->count = saturating_add(into->count, from->count);
}

void histogram_clear(struct histogram *histogram)
{
	arrfree(histogram->buckets);
	*histogram = (struct histogram){};
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	struct histogram one = { .count = 1, .sum = value, .min = value, .max = value };

	add_totals(histogram, &one);
	add_to_bucket(histogram, (struct histogram_bucket){ histogram_index(value), 1 });
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	add_totals(into, from);
	array_for_each(bucket, from->buckets)
		add_to_bucket(into, *bucket);
}

uint64_t histogram_bucket_low(uint32_t index)
{
	uint64_t octave = index / HISTOGRAM_STEPS, step = index % HISTOGRAM_STEPS;

	return octave ? (HISTOGRAM_STEPS + step) << (octave - 1) : step;
}

uint64_t histogram_bucket_high(uint32_t index)
{
	return index + 1 < HISTOGRAM_BUCKETS ? histogram_bucket_low(index + 1) : UINT64_MAX;
}

uint64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
	/* 0.07 * 100 is a little over 7, and must not be rounded up to 8. */
	double rank = ceil(fraction * (double)histogram->count * (1 - 1e-15)), seen = 0;

	if (rank >= (double)histogram->count)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;
	array_for_each(bucket, histogram->buckets) {
		uint64_t low = histogram_bucket_low(bucket->index);
		uint64_t middle = low + (histogram_bucket_high(bucket->index) - low) / 2;

		seen += (double)bucket->count;
		if (seen >= rank)
			return MIN(MAX(middle, histogram->min), histogram->max);
	}
	return histogram->max;
}

uint64_t histogram_mean(const struct histogram *histogram)
{
	return histogram->count ? histogram->sum / histogram->count : 0;
}

void histogram_count_octaves(const struct histogram *histogram, uint64_t counts[64])
{
	memset(counts, 0, 64 * sizeof(*counts));
	array_for_each(bucket, histogram->buckets) {
		uint64_t *count = &counts[histogram_log2(histogram_bucket_low(bucket->index))];

		*count = saturating_add(*count, bucket->count);
	}
}

uint64_t *histogram_pack(const struct histogram *histogram)
{
	uint64_t *items = NULL;

	if (!histogram->count)
		return NULL;
	arrput(items, histogram->sum);
	arrput(items, histogram->min);
	arrput(items, histogram->max);
	array_for_each(bucket, histogram->buckets) {
		arrput(items, bucket->index);
		arrput(items, bucket->count);
	}
	return items;
}

static bool is_well_packed(const uint64_t *items, size_t count)
{
	uint64_t total = 0;

	if (count <= PACKED_BUCKETS || (count - PACKED_BUCKETS) % 2)
		return false;
	if (items[PACKED_BUCKETS] != histogram_index(items[PACKED_MIN]) ||
	    items[count - 2] != histogram_index(items[PACKED_MAX]))
		return false;
	for (size_t i = PACKED_BUCKETS; i < count; i += 2) {
		if (i > PACKED_BUCKETS && items[i] <= items[i - 2])
			return false;
		if (!items[i + 1] || __builtin_add_overflow(total, items[i + 1], &total))
			return false;
	}
	return total && items[PACKED_SUM] / total >= items[PACKED_MIN] &&
	       items[PACKED_SUM] / total <= items[PACKED_MAX];
}

int histogram_unpack(struct histogram *histogram, const uint64_t *items, size_t count)
{
	if (!count)
		return 0;
	if (!is_well_packed(items, count))
		return -EINVAL;
	histogram->sum = items[PACKED_SUM];
	histogram->min = items[PACKED_MIN];
	histogram->max = items[PACKED_MAX];
	for (size_t i = PACKED_BUCKETS; i < count; i += 2) {
		struct histogram_bucket bucket = { items[i], items[i + 1] };

		arrput(histogram->buckets, bucket);
		histogram->count += bucket.count;
	}
	return 0;
}

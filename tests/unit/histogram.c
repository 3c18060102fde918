#include "tests/support/test.h"

#include <errno.h>

#include "base/histogram.h"
#include "base/units.h"

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void assert_same(const struct histogram *a, const struct histogram *b)
{
	uint64_t *left = histogram_pack(a), *right = histogram_pack(b);

	assert_int_equal(a->count, b->count);
	assert_int_equal(arrlen(left), arrlen(right));
	assert_memory_equal(left, right, arrlen(left) * sizeof(*left));
	arrfree(left);
	arrfree(right);
}

TEST(buckets_tile_every_value)
{
	assert_int_equal(histogram_bucket_low(0), 0);
	for (uint32_t index = 0; index < HISTOGRAM_BUCKETS; index++) {
		assert_int_equal(histogram_index(histogram_bucket_low(index)), index);
		assert_int_equal(histogram_index(histogram_bucket_high(index) - 1), index);
	}
	assert_int_equal(histogram_index(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

/* Against the sorted values, which run from nanoseconds to days. */
TEST(percentiles_are_within_two_percent_and_the_rest_is_exact)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		size_t count = 1 + test_random(&seed) % 2000;
		struct histogram histogram = {};
		uint64_t *values = NULL, sum = 0;

		for (size_t i = 0; i < count; i++) {
			uint64_t shift = 16 + test_random(&seed) % 48;
			uint64_t value = test_random(&seed) >> shift;

			arrput(values, value);
			histogram_add(&histogram, value);
			sum += value;
		}
		array_sort(values, compare_values);
		assert_int_equal(histogram.min, values[0]);
		assert_int_equal(histogram.max, values[count - 1]);
		assert_int_equal(histogram_mean(&histogram), sum / count);
		for (size_t permille = 5; permille < 1000; permille += 7) {
			uint64_t exact = values[(permille * count + 999) / 1000 - 1];

			assert_in_range(histogram_percentile(&histogram, permille / 1000.0),
					exact - exact / 60, exact + exact / 60);
		}
		histogram_clear(&histogram);
		arrfree(values);
	}
}

TEST(a_minute_is_not_clamped_and_half_a_microsecond_is_not_zero)
{
	struct histogram histogram = {};

	for (int i = 0; i < 50; i++) {
		histogram_add(&histogram, 500);
		histogram_add(&histogram, 60 * NS_PER_SEC);
	}
	assert_in_range(histogram_percentile(&histogram, 0.5), 500, 510);
	assert_in_range(histogram_percentile(&histogram, 0.51), 59 * NS_PER_SEC, 60 * NS_PER_SEC);
	assert_int_equal(histogram_percentile(&histogram, 0.999), 60 * NS_PER_SEC);
	histogram_clear(&histogram);
}

TEST(packed_parts_merge_into_the_whole)
{
	struct histogram whole = {}, merged = {};
	uint64_t seed = 2;

	for (int length = 0; length < 50; length++) {
		struct histogram part = {}, unpacked = {};
		uint64_t *packed;

		for (int i = 0; i < length; i++) {
			uint64_t value = test_random(&seed) >> (24 + i % 30);

			histogram_add(&part, value);
			histogram_add(&whole, value);
		}
		packed = histogram_pack(&part);
		assert_int_equal(histogram_unpack(&unpacked, packed, arrlen(packed)), 0);
		histogram_merge(&merged, &unpacked);
		arrfree(packed);
		histogram_clear(&unpacked);
		histogram_clear(&part);
	}
	assert_same(&merged, &whole);
	histogram_clear(&merged);
	histogram_clear(&whole);
}

TEST(impossible_packings_are_refused)
{
	static const struct {
		size_t count;
		uint64_t items[9]; /* sum, min, max, then index and count */
	} cases[] = {
		{ 3, { 5, 5, 5 } },
		{ 6, { 5, 5, 5, 5, 1, 5 } },
		{ 5, { 0, 5, 5, 5, 0 } },
		{ 5, { 5, 5, 5, HISTOGRAM_BUCKETS, 1 } },
		{ 5, { 5, 4, 5, 5, 1 } },
		{ 5, { 9, 5, 5, 5, 1 } },
		{ 7, { 10, 5, 5, 5, 1, 5, 1 } },
		{ 9, { 15, 4, 6, 4, 1, (1ULL << 32) + 5, 1, 6, 1 } },
		{ 7, { 5, 4, 6, 4, UINT64_MAX, 6, 2 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct histogram histogram = {};

		assert_int_equal(histogram_unpack(&histogram, cases[i].items, cases[i].count),
				 -EINVAL);
		assert_null(histogram.buckets);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_tile_every_value),
		cmocka_unit_test(percentiles_are_within_two_percent_and_the_rest_is_exact),
		cmocka_unit_test(a_minute_is_not_clamped_and_half_a_microsecond_is_not_zero),
		cmocka_unit_test(packed_parts_merge_into_the_whole),
		cmocka_unit_test(impossible_packings_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

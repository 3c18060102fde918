#include "tests/support/test.h"

#include "base/json.h"
#include "base/range_map.h"
#include "base/text.h"
#include "base/units.h"

TEST(sizes_and_times_parse_as_people_type_them)
{
	static const struct {
		int (*parse)(const char *text, uint64_t *value);
		const char *text;
		uint64_t value;
	} cases[] = {
		{ units_parse_bytes, "4096", 4096 },
		{ units_parse_bytes, "512k", 512 * KIB },
		{ units_parse_bytes, "2 MiB", 2 * MIB },
		{ units_parse_bytes, "1.9MB", 1900000 },
		{ units_parse_duration, "30", 30 * NS_PER_SEC },
		{ units_parse_duration, "12.5S", 12500 * NS_PER_MS },
		{ units_parse_duration, "250us", 250 * NS_PER_US },
		{ units_parse_duration, "2m", 120 * NS_PER_SEC },
		{ units_parse_count, "18446744073709551615", UINT64_MAX },
	};
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(cases[i].parse(cases[i].text, &value), 0);
		assert_int_equal(value, cases[i].value);
	}
}

TEST(malformed_numbers_are_refused)
{
	static const char *const texts[] = {
		"", "k", "-1", "1x", "1e3", "0x10", "inf", "1,5", "1.2.3", "99999999999999999999",
	};
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_not_equal(units_parse_bytes(texts[i], &value), 0);
		assert_int_not_equal(units_parse_duration(texts[i], &value), 0);
		assert_int_not_equal(units_parse_count(texts[i], &value), 0);
	}
}

TEST(values_show_three_digits)
{
	assert_string_equal(units_bytes(1023).text, "1023 B");
	assert_string_equal(units_bytes(1.5 * MIB).text, "1.50 MiB");
	assert_string_equal(units_bytes(-12.0 * KIB).text, "-12.0 KiB");
	assert_string_equal(units_duration(999999).text, "1.00 ms");
	assert_string_equal(units_duration(90e9).text, "1.50 min");
	assert_string_equal(units_count(1234567).text, "1,234,567");
}

static void assert_made(char *made, const char *expected)
{
	assert_string_equal(made, expected);
	free(made);
}

TEST(hostile_text_stays_text)
{
	assert_made(text_printable("a\x1b[2J\n\xff步"), "a\\x1b[2J\\x0a\\xff步");
	assert_made(text_printable("\xc2\x9b"), "\\xc2\\x9b");
	assert_made(json_quote("\"\n\xff"), "\"\\\"\\n\\\\xff\"");
}

#define SPACE 200

static void count_removed(void *context, const struct range *part, int pieces_left)
{
	assert_in_range(pieces_left, 0, 2);
	*(uint64_t *)context += part->end - part->start;
}

TEST(range_map_agrees_with_an_array)
{
	struct range_map *map = range_map_new();
	uint64_t times[SPACE] = { 0 }, seed = 1;

	for (uint64_t now = 10; now < 5000; now++) {
		bool insert = test_random(&seed) % 2;
		struct range span = { .start = test_random(&seed) % (SPACE - 20) };
		uint64_t removed = 0, expected = 0;

		span.end = span.start + 1 + test_random(&seed) % 20;
		span.time_ns = insert ? now : now - 5;
		range_map_remove(map, &span, count_removed, &removed);
		if (insert)
			range_map_insert(map, &span);
		for (uint64_t at = span.start; at < span.end; at++) {
			if (times[at] > span.time_ns)
				continue;
			expected += times[at] != 0;
			times[at] = insert ? now : 0;
		}
		assert_int_equal(removed, expected);
		for (uint64_t at = 0; at < SPACE; at++) {
			const struct range *range = range_map_find(map, at);

			assert_int_equal(range ? range->time_ns : 0, times[at]);
		}
	}
	range_map_free(map);
}

TEST(every_bit_of_a_key_reaches_its_place_in_a_map)
{
	enum {
		PLACES = 4096
	};

	for (int shift = 0; shift <= 20; shift += 4) {
		bool is_taken[PLACES] = { 0 };
		int taken = 0;

		for (uint32_t i = 0; i < PLACES; i++) {
			uint32_t key[] = { UINT32_MAX, i << shift };
			size_t place = stbds_hash_bytes(key, sizeof(key), 1) % PLACES;

			taken += !is_taken[place];
			is_taken[place] = true;
		}
		assert_true(taken > PLACES / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_times_parse_as_people_type_them),
		cmocka_unit_test(malformed_numbers_are_refused),
		cmocka_unit_test(values_show_three_digits),
		cmocka_unit_test(hostile_text_stays_text),
		cmocka_unit_test(range_map_agrees_with_an_array),
		cmocka_unit_test(every_bit_of_a_key_reaches_its_place_in_a_map),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

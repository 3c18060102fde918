#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "iobench/verdict.h"
#include "tests/support/child.h"
#include "tests/support/results.h"

#define PAGE 4096ULL

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* One pass over the slots must be exactly what packing each extent from its start gives. */
static void assert_one_pass(const struct bench_file *file, uint64_t chunk, uint64_t seed)
{
	struct bench_offsets *offsets = bench_offsets_new(file, chunk, seed);
	uint64_t *given = NULL;
	size_t expected = 0;

	for (uint64_t i = 0; i < bench_offsets_slots(offsets); i++)
		arrput(given, bench_offsets_next(offsets));
	assert_false(bench_offsets_repeated(offsets));
	array_sort(given, compare_offsets);
	array_for_each(extent, file->data)
		for (uint64_t at = extent->start; at + chunk <= extent->end;
		     at += roundup(chunk, PAGE)) {
			if (expected == arrlenu(given))
				fail_with("a slot at %lu was never handed out", at);
			assert_int_equal(given[expected++], at);
		}
	assert_int_equal(expected, arrlenu(given));
	arrfree(given);
	bench_offsets_free(offsets);
}

TEST(offsets_cover_the_data_once_before_any_repeats)
{
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		struct bench_file file = { .page_size = PAGE };
		uint64_t end = 0;

		for (int extents = test_random(&seed) % 6; extents; extents--) {
			uint64_t start = roundup(end, PAGE) + test_random(&seed) % 9 * PAGE;

			end = start + 1 + test_random(&seed) % (300 * PAGE);
			arrput(file.data, ((struct bench_extent){ start, end }));
		}
		assert_one_pass(&file, 1 + test_random(&seed) % (20 * PAGE), test_random(&seed));
		arrfree(file.data);
	}
}

TEST(offsets_are_neither_sequential_nor_strided)
{
	struct bench_file file = { .page_size = PAGE };
	struct bench_offsets *offsets;
	uint64_t *steps = NULL, last = 0, size = 1024 * GIB;
	int upper_half = 0;

	arrput(file.data, ((struct bench_extent){ 0, size }));
	offsets = bench_offsets_new(&file, PAGE, 0);
	for (int i = 0; i < 1000; i++) {
		uint64_t offset = bench_offsets_next(offsets);

		arrput(steps, offset - last);
		upper_half += offset >= size / 2;
		last = offset;
	}
	assert_in_range(upper_half, 430, 570);
	array_sort(steps, compare_offsets);
	for (int i = 1; i < 1000; i++)
		assert_int_not_equal(steps[i], steps[i - 1]);
	arrfree(steps);
	bench_offsets_free(offsets);
	arrfree(file.data);
}

TEST(a_held_offset_is_not_handed_out_again)
{
	struct bench_file file = { .page_size = PAGE };
	struct bench_offsets *offsets;
	uint64_t slow;

	arrput(file.data, ((struct bench_extent){ 0, 3 * PAGE }));
	offsets = bench_offsets_new(&file, PAGE, 7);
	slow = bench_offsets_hold(offsets);
	for (int i = 0; i < 10; i++) {
		uint64_t quick = bench_offsets_hold(offsets);

		assert_int_not_equal(quick, slow);
		bench_offsets_release(offsets, quick);
	}
	assert_true(bench_offsets_repeated(offsets));
	bench_offsets_free(offsets);
	arrfree(file.data);
}

static struct bench_level summary_of_1_to(uint64_t count)
{
	struct bench_level level = { 0 };
	uint64_t *latencies = NULL;

	for (uint64_t ns = count; ns; ns--)
		arrput(latencies, ns);
	bench_level_summarise(&level, latencies);
	arrfree(latencies);
	return level;
}

TEST(percentiles_are_exact_or_unknown)
{
	assert_true(summary_of_1_to(1).median_ns == 1);
	assert_true(summary_of_1_to(9).median_ns == 5);
	assert_true(isnan(summary_of_1_to(9).p90_ns));
	assert_true(summary_of_1_to(10).median_ns == 5.5);
	assert_true(summary_of_1_to(10).p90_ns == 9);
	assert_true(summary_of_1_to(64).p90_ns == 58);
	assert_true(isnan(summary_of_1_to(99).p99_ns));
	assert_true(summary_of_1_to(100).p99_ns == 99);
	assert_true(summary_of_1_to(1001).p99_ns == 991);
	assert_true(summary_of_1_to(1001).mean_ns == 501);
}

struct device {
	double fixed_ms, stream_mb_per_s, total_mb_per_s, total_per_s;
};

/* What a queueing model predicts, off by up to 4%. */
static struct bench_level simulate(const struct device *device, struct bench_shape shape,
				   uint64_t *seed)
{
	double megabytes = shape.chunk / 1e6;
	double alone = device->fixed_ms / 1e3 + megabytes / shape.split / device->stream_mb_per_s;
	double crowded = shape.parallel * fmax(megabytes / device->total_mb_per_s,
					       shape.split / device->total_per_s);
	double seconds = fmax(alone, crowded) * (0.96 + test_random(seed) % 81 / 1e3);

	return (struct bench_level){ .shape = shape,
				     .reads = 1000,
				     .mean_ns = seconds * 1e9,
				     .median_ns = seconds * 1e9,
				     .bytes_per_s = shape.parallel * shape.chunk / seconds };
}

static struct bench_verdict judge(const struct device *device, uint64_t chunk, uint32_t split,
				  const uint32_t *parallels, uint64_t *seed)
{
	uint64_t other_size = chunk > PAGE ? PAGE : 16 * PAGE;
	struct bench_series series = {
		.resized = simulate(device, (struct bench_shape){ other_size, 1, 1 }, seed),
		.recut =
			simulate(device, (struct bench_shape){ chunk, 1, split > 1 ? 1 : 4 }, seed),
	};
	struct bench_verdict verdict;

	for (; *parallels; parallels++)
		arrput(series.levels,
		       simulate(device, (struct bench_shape){ chunk, *parallels, split }, seed));
	verdict = bench_verdict_of(&series);
	arrfree(series.levels);
	return verdict;
}

TEST(verdicts_name_the_limit_of_a_modelled_device)
{
	static const struct {
		struct device device;
		uint64_t chunk;
		uint32_t split;
		enum bench_bound bound;
		uint32_t saturation;
		bool split_shortens;
	} cases[] = {
		{ { 20, 2000, 1e6, 1e9 }, 1900000, 1, BOUND_LATENCY, 0, false },
		{ { 0.08, 2000, 3000, 1e5 }, 4096, 1, BOUND_LATENCY, 8, false },
		{ { 8, 150, 150, 125 }, 4096, 1, BOUND_LATENCY, 1, false },
		{ { 0.1, 250, 900, 1e9 }, 1900000, 1, BOUND_STREAM_BANDWIDTH, 4, true },
		{ { 0.1, 250, 900, 1e9 }, 1900000, 4, BOUND_STREAM_BANDWIDTH, 1, true },
		{ { 0.1, 100, 1e6, 1e9 }, 1900000, 1, BOUND_STREAM_BANDWIDTH, 0, true },
		{ { 0.1, 2000, 500, 1e9 }, 1900000, 1, BOUND_DEVICE_BANDWIDTH, 1, false },
		{ { 0.1, 2000, 500, 1e9 }, 1900000, 4, BOUND_DEVICE_BANDWIDTH, 1, false },
		{ { 0.1, 2000, 5, 1e9 }, 4096, 1, BOUND_DEVICE_BANDWIDTH, 1, false },
	};
	static const uint32_t orders[][7] = { { 1, 2, 4, 8, 16, 24 }, { 24, 4, 1, 16, 2, 8 } };
	uint64_t seed = 2;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (int round = 0; round < 100; round++) {
			struct bench_verdict verdict =
				judge(&cases[i].device, cases[i].chunk, cases[i].split,
				      orders[round % 2], &seed);

			if (verdict.bound != cases[i].bound ||
			    verdict.saturation != cases[i].saturation ||
			    verdict.split_shortens != cases[i].split_shortens)
				fail_with("case %zu: %s %s %s", i, verdict.bound_text,
					  verdict.concurrency_text, verdict.split_text);
			bench_verdict_free(&verdict);
		}
}

TEST(a_device_at_its_limit_is_not_said_to_be_still_rising)
{
	const struct device device = { 0.1, 400, 500, 1e9 };
	uint64_t seed = 2;
	struct bench_verdict verdict = judge(&device, 1900000, 1, (uint32_t[]){ 1, 4, 0 }, &seed);

	assert_int_equal(verdict.bound, BOUND_DEVICE_BANDWIDTH);
	assert_non_null(strstr(verdict.concurrency_text, "added a little"));
	bench_verdict_free(&verdict);
}

static const char *file_of(const char *name, size_t bytes)
{
	file_fill(temp_path(name), scope_printf("%*s", (int)bytes, ""));
	return temp_path(name);
}

static void assert_refused(int status, const char *message, const char *const *argv)
{
	struct child *child = child_expect(child_start(argv), status);

	assert_contains(child_err(child), message);
	assert_string_equal(child_out(child), "");
}

#define REFUSED(status, message, ...) \
	assert_refused(status, message, TIDELINE("iobench", __VA_ARGS__))

TEST(wrong_calls_are_refused)
{
	REFUSED(2, "name the FILE", "--json");
	REFUSED(2, "name one FILE", "a", "--model", "b");
	REFUSED(2, "more than 0", "a", "--chunk", "0");
	REFUSED(2, "thousands separators", "a", "--chunk", "1,900,000");
	REFUSED(2, "--parallel takes", "a", "--parallel", "1,,2");
	REFUSED(2, "--parallel takes", "a", "--parallel", "0");
	REFUSED(2, "--n takes", "a", "--n", "-1");
	REFUSED(2, "not both", "a", "--n", "5", "--level-time", "1s");
	REFUSED(2, "at most 4096", "a", "--split", "200");
	REFUSED(2, "threads or io_uring", "a", "--engine", "aio");
}

TEST(unfit_files_are_refused_before_anything_is_read)
{
	const char *small = file_of("small", 16 * PAGE), *sparse = file_of("sparse", 0);

	assert_int_equal(truncate(sparse, 64 * MIB), 0);
	assert_int_equal(mkfifo(temp_path("pipe"), 0600), 0);
	REFUSED(1, "No such file", temp_path("missing"));
	REFUSED(1, "is a directory", "/");
	REFUSED(1, "not a regular file", temp_path("pipe"));
	REFUSED(1, "is empty", file_of("empty", 0));
	REFUSED(1, "sparse", sparse);
	REFUSED(1, "65,537 bytes is larger than", small, "--chunk", "4k,65537");
	REFUSED(1, "lower --split", small, "--chunk", "4k", "--split", "2");
	REFUSED(1, "24 buffered readers", small, "--chunk", "4k", "--buffered");
	REFUSED(1, "raise --max-memory", small, "--chunk", "4k", "--parallel", "16", "--max-memory",
		"63k");
}

TEST(a_chunk_may_be_the_whole_unaligned_file)
{
	const cJSON *result = parse_json(
		output_of(TIDELINE("iobench", "--model", file_of("odd\033[0m\xff", 100001),
				   "--chunk", "100001", "--parallel", "1", "--n", "9", "--json")));
	const cJSON *level = json_at(result, "levels")->child;

	assert_int_equal(int_at(result, "schema"), 1);
	assert_int_equal(int_at(level, "n"), 9);
	assert_true(cJSON_IsNull(json_at(level, "p90_ms")));
	assert_float_equal(real_at(level, "agg_MBps") * real_at(level, "wall_s"), 0.900009, 1e-5);
	assert_contains(json_shown(json_at(result, "notes")), "Too few samples for p90");
	assert_contains(text_at(result, "verdict"), "no verdict");
}

TEST(text_shows_every_level_and_no_control_characters)
{
	const char *text = output_of(TIDELINE("iobench", file_of("a\033b", MIB), "--chunk",
					      "4k,9000", "--parallel", "1,3", "--n", "12"));

	assert_null(strchr(text, '\033'));
	assert_contains(text, "     4,096     1        3      12 ");
	assert_contains(text, "     9,000     1        1      12 ");
	assert_contains(text, "\n9,000-byte reads: ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_cover_the_data_once_before_any_repeats),
		cmocka_unit_test(offsets_are_neither_sequential_nor_strided),
		cmocka_unit_test(a_held_offset_is_not_handed_out_again),
		cmocka_unit_test(percentiles_are_exact_or_unknown),
		cmocka_unit_test(verdicts_name_the_limit_of_a_modelled_device),
		cmocka_unit_test(a_device_at_its_limit_is_not_said_to_be_still_rising),
		SCOPED_TEST(wrong_calls_are_refused),
		SCOPED_TEST(unfit_files_are_refused_before_anything_is_read),
		SCOPED_TEST(a_chunk_may_be_the_whole_unaligned_file),
		SCOPED_TEST(text_shows_every_level_and_no_control_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

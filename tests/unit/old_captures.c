/*
 * Captures of examples/leaky.c that release 0.1.0 wrote, which every later build must read. They
 * are never recorded again: a new version of the format gets files of its own.
 */
#include "tests/support/child.h"
#include "tests/support/results.h"

#define RECORDED "tests/fixtures/v1-record.tide"
#define ROLLED	 "tests/fixtures/v1-rolled.tide" /* the second file of `serve --dir` */

/* What leaky.c leaves behind. */
static void assert_leaks(const cJSON *report)
{
	const cJSON *heap = pool_named(report, "heap"), *tensors = pool_named(report, "tensors");
	const cJSON *frame = cJSON_GetArrayItem(json_at(site_of(heap, "open_session"), "stack"), 1);

	assert_true(bool_at(report, "complete"));
	assert_nothing_lost(report);
	assert_string_equal(text_at(report, "host"), "example");

	assert_int_equal(int_at(heap, "live_bytes"), 12075092);
	assert_int_equal(int_at(heap, "allocs"), 408);
	assert_live(heap, "load_vocabulary", 256, 256 * 32768L);
	assert_live(heap, "open_session", 150, 150 * 24576L);
	assert_false(bool_at(site_of(heap, "load_vocabulary"), "growing"));
	assert_true(bool_at(site_of(heap, "open_session"), "growing"));
	assert_string_equal(text_at(frame, "function"), "open_session");
	assert_contains(text_at(frame, "file"), "examples/leaky.c");
	assert_int_equal(int_at(frame, "line"), 54);

	assert_live(tensors, "new_tensor", 15, 15 * 262144L);
	assert_int_equal(int_at(tensors, "reserved_bytes"), 64 << 20);
	assert_int_equal(int_at(tensors, "allocs"), 150);
	assert_int_equal(int_at(tensors, "frees"), 135);
	assert_int_equal(
		int_at(find_with(json_at(tensors, "owners"), "name", "request"), "live_blocks"),
		15);
}

TEST(a_recording_of_version_1_gives_the_same_report)
{
	const cJSON *report = report_of(RECORDED);
	const cJSON *requests = find_with(json_at(report, "ranges"), "name", "request");
	const cJSON *own = find_with(json_at(report, "io"), "owner", "process");
	const cJSON *all = find_with(json_at(report, "io"), "owner", "all");

	assert_leaks(report);
	assert_int_equal(int_at(report, "events"), 1589);
	assert_int_equal(int_at(report, "duration_ns"), 4408903216);
	assert_int_equal(int_at(pool_named(report, "heap"), "peak_ns"), 4384776726);
	assert_int_equal(int_at(requests, "count"), 150);
	assert_int_equal(int_at(requests, "total_ns"), 2340005471);
	assert_int_equal(int_at(find_with(json_at(report, "marks"), "name", "cancelled"), "count"),
			 15);
	/* One is added up from requests, the other from packed histograms. */
	for (const cJSON *row = own; row; row = row == own ? all : NULL) {
		assert_string_equal(text_at(row, "device"), "loop0");
		assert_int_equal(int_at(row, "count"), 150);
		assert_int_equal(int_at(row, "bytes"), 150 * 65536L);
		assert_int_equal(int_at(row, "latency_ns.min"), 28533);
		assert_int_equal(int_at(row, "latency_ns.mean"), 51310);
		assert_int_equal(int_at(row, "latency_ns.p50"), 36352);
		assert_int_equal(int_at(row, "latency_ns.max"), 1553663);
	}
}

TEST(a_rolled_file_of_version_1_has_the_blocks_from_before_it)
{
	const cJSON *report = report_of(ROLLED);

	assert_leaks(report);
	assert_int_equal(int_at(report, "events"), 1027);
	assert_int_equal(int_at(site_of(pool_named(report, "heap"), "open_session"), "oldest_ns"),
			 2947652469);
	assert_int_equal(int_at(find_with(json_at(report, "ranges"), "name", "request"), "count"),
			 72);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_recording_of_version_1_gives_the_same_report),
		SCOPED_TEST(a_rolled_file_of_version_1_has_the_blocks_from_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

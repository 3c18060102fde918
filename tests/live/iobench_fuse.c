/* iobench against a FUSE server of known kind, which also tells what was really read. */
#include <errno.h>
#include <signal.h>

#include "base/units.h"
#include "tests/support/child.h"
#include "tests/support/results.h"
#include "tests/support/slow_storage.h"

#define STORAGE(...)	      slow_storage_mount(&(struct slow_storage_options){ __VA_ARGS__ })
#define IOBENCH(storage, ...) TIDELINE("iobench", slow_storage_file(storage), "--json", __VA_ARGS__)

static const char *const engines[] = { "threads", "io_uring" };

/* The delays are tens of milliseconds, and the kinds lie far apart, so load cannot blur them. */
static void assert_verdict(struct slow_storage *storage, const char *bound, bool split_shortens)
{
	const cJSON *result = parse_json(
		output_of(IOBENCH(storage, "--chunk", "128k", "--parallel", "1,8", "--n", "16")));
	const cJSON *verdict = json_at(result, "verdicts")->child;

	assert_contains(text_at(result, "verdict"), scope_printf("bound by %s", bound));
	assert_string_equal(text_at(verdict, "bound_by"), bound);
	assert_int_equal(bool_at(verdict, "split_shortens"), split_shortens);
	assert_true(cJSON_IsNull(json_at(json_at(result, "levels")->child, "device_bytes")));
}

TEST(a_fixed_delay_is_latency)
{
	assert_verdict(STORAGE(.size = GIB, .fixed_ns = 25 * NS_PER_MS), "latency", false);
}

TEST(a_limit_on_each_read_is_single_stream_bandwidth)
{
	assert_verdict(STORAGE(.size = GIB, .ns_per_byte = 300), "single-stream bandwidth", true);
}

TEST(a_limit_on_all_reads_is_device_bandwidth)
{
	assert_verdict(STORAGE(.size = GIB, .ns_per_byte = 250, .shared = true), "device bandwidth",
		       false);
}

static int compare_reads(const void *a, const void *b)
{
	return COMPARE(((const struct slow_read *)a)->offset,
		       ((const struct slow_read *)b)->offset);
}

/* Twenty reads of a file of twenty chunks. Returns what was served, in order of offset. */
static const struct slow_read *read_whole_file(const char *engine, size_t *count)
{
	struct slow_storage *storage = STORAGE(.size = 2000 * KIB, .short_reads = 8192);
	struct slow_read *reads;
	uint64_t bytes = 0;

	output_of(IOBENCH(storage, "--engine", engine, "--chunk", "100k", "--parallel", "4", "--n",
			  "20"));
	/* The first read only asks whether direct I/O works. */
	reads = slow_storage_reads(storage) + 1;
	*count = arrlenu(slow_storage_reads(storage)) - 1;
	qsort(reads, *count, sizeof(*reads), compare_reads);
	for (size_t i = 0; i < *count; i++)
		bytes += reads[i].length;
	assert_int_equal(bytes, 2000 * KIB);
	return reads;
}

TEST(short_reads_are_continued_and_no_byte_is_read_twice)
{
	size_t count;
	const struct slow_read *reads = read_whole_file("threads", &count);

	for (size_t i = 1; i < count; i++)
		assert_int_equal(reads[i].offset, reads[i - 1].offset + reads[i - 1].length);
	/* Here the kernel continues some itself, and on FUSE from the old offset: only sums hold.
	 */
	read_whole_file("io_uring", &count);
}

TEST(pieces_and_readers_are_in_flight_together)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct slow_storage *storage = STORAGE(.size = GIB, .fixed_ns = 100 * NS_PER_MS);

		output_of(IOBENCH(storage, "--engine", engines[i], "--chunk", "64k", "--parallel",
				  "2", "--split", "2", "--n", "4"));
		assert_int_equal(slow_storage_most_in_flight(storage), 4);
	}
}

static void assert_fails(struct slow_storage *storage, const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct child *child = child_start(IOBENCH(storage, "--engine", engines[i],
							  "--parallel", "4", "--split", "2"));

		assert_string_equal(child_out(child_expect(child, 1)), "");
		assert_string_equal(child_err(child),
				    scope_printf("tideline: error: cannot read '%s': %s\n",
						 slow_storage_file(storage), message));
	}
}

TEST(a_failed_read_ends_the_run_with_one_message)
{
	assert_fails(STORAGE(.size = GIB, .error = EIO), strerror(EIO));
	assert_fails(STORAGE(.size = GIB, .real_size = 4096), "it has become shorter");
}

TEST(an_interrupt_keeps_the_rows_and_gives_no_verdict)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct slow_storage *storage = STORAGE(.size = GIB, .fixed_ns = 20 * NS_PER_MS);
		struct child *child = child_start(TIDELINE("iobench", slow_storage_file(storage),
							   "--engine", engines[i], "--chunk", "4k",
							   "--parallel", "8,1", "--n", "100"));

		child_await_out(child, "       8     100 ");
		child_signal(child, SIGINT);
		assert_contains(child_out(child_expect(child, 0)), "the run was interrupted");
		assert_in_range(arrlen(slow_storage_reads(storage)), 101, 200);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_fixed_delay_is_latency),
		SCOPED_TEST(a_limit_on_each_read_is_single_stream_bandwidth),
		SCOPED_TEST(a_limit_on_all_reads_is_device_bandwidth),
		SCOPED_TEST(short_reads_are_continued_and_no_byte_is_read_twice),
		SCOPED_TEST(pieces_and_readers_are_in_flight_together),
		SCOPED_TEST(a_failed_read_ends_the_run_with_one_message),
		SCOPED_TEST(an_interrupt_keeps_the_rows_and_gives_no_verdict),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

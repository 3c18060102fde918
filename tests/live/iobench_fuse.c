/* iobench against a FUSE server of known kind, which also tells what was really read. */
#include <errno.h>
#include <signal.h>

#include "base/units.h"
#include "tests/support/child.h"
#include "tests/support/results.h"
#include "tests/support/slow_file.h"

#define IOBENCH(file, ...) TIDELINE("iobench", (file)->path, "--json", __VA_ARGS__)

static const char *const engines[] = { "threads", "io_uring" };

/* The delays are tens of milliseconds, and the kinds lie far apart, so load cannot blur them. */
static void assert_verdict(const struct slow_file *file, const char *bound, bool split_shortens)
{
	const cJSON *result = parse_json(
		output_of(IOBENCH(file, "--chunk", "128k", "--parallel", "1,8", "--n", "16")));
	const cJSON *verdict = json_at(result, "verdicts")->child;

	assert_contains(text_at(result, "verdict"), scope_printf("bound by %s", bound));
	assert_string_equal(text_at(verdict, "bound_by"), bound);
	assert_int_equal(bool_at(verdict, "split_shortens"), split_shortens);
	assert_true(cJSON_IsNull(json_at(json_at(result, "levels")->child, "device_bytes")));
}

TEST(a_fixed_delay_is_latency)
{
	struct slow_file *file = slow_file_mount_concurrent(8);

	file->transfer_delay_us = 25000;
	assert_verdict(file, "latency", false);
}

TEST(a_limit_on_each_read_is_single_stream_bandwidth)
{
	struct slow_file *file = slow_file_mount_concurrent(8);

	file->ns_per_byte = 300;
	assert_verdict(file, "single-stream bandwidth", true);
}

TEST(a_limit_on_all_reads_is_device_bandwidth)
{
	struct slow_file *file = slow_file_mount();

	file->ns_per_byte = 250;
	assert_verdict(file, "device bandwidth", false);
}

TEST(short_reads_are_continued_and_no_byte_is_read_twice)
{
	struct slow_file *file = slow_file_mount_concurrent(4);
	/* One page more is read, to learn whether direct I/O works. */
	const uint64_t bytes = 4096 + 2000 * KIB;

	file->longest_read = 8192;
	output_of(IOBENCH(file, "--chunk", "100k", "--parallel", "4", "--n", "20"));
	assert_int_equal(file->bytes_read, bytes);
	for (size_t page = 1; page < ARRAY_SIZE(file->reads_from_page); page++)
		assert_in_range(file->reads_from_page[page], 0, 1);

	/* Here the kernel continues some itself, on FUSE from the old offset: only the sum holds.
	 */
	output_of(IOBENCH(file, "--chunk", "100k", "--parallel", "4", "--n", "20", "--engine",
			  "io_uring"));
	assert_int_equal(file->bytes_read, 2 * bytes);
}

TEST(pieces_and_readers_are_in_flight_together)
{
	struct slow_file *file = slow_file_mount_concurrent(8);

	file->transfer_delay_us = 100000;
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		file->most_in_flight = 0;
		output_of(IOBENCH(file, "--engine", engines[i], "--chunk", "64k", "--parallel", "2",
				  "--split", "2", "--n", "4"));
		assert_int_equal(file->most_in_flight, 4);
	}
}

static void assert_fails(const struct slow_file *file, const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct child *child = child_start(
			IOBENCH(file, "--engine", engines[i], "--parallel", "4", "--split", "2"));

		assert_string_equal(child_out(child_expect(child, 1)), "");
		assert_string_equal(child_err(child),
				    scope_printf("tideline: error: cannot read '%s': %s\n",
						 file->path, message));
	}
}

TEST(a_failed_read_ends_the_run_with_one_message)
{
	struct slow_file *file = slow_file_mount_concurrent(8);

	file->missing_bytes = SLOW_FILE_BYTES - 4096;
	assert_fails(file, "it has become shorter");
	file->failing = true;
	assert_fails(file, strerror(EIO));
}

TEST(an_interrupt_keeps_the_rows_and_gives_no_verdict)
{
	struct slow_file *file = slow_file_mount_concurrent(8);

	file->transfer_delay_us = 20000;
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct child *child;

		file->bytes_read = 0;
		child = child_start(TIDELINE("iobench", file->path, "--engine", engines[i],
					     "--chunk", "4k", "--parallel", "8,1", "--n", "100"));
		child_await_out(child, "       8     100 ");
		child_signal(child, SIGINT);
		assert_contains(child_out(child_expect(child, 0)), "the run was interrupted");
		assert_in_range(file->bytes_read / 4096, 101, 200);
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

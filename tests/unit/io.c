/* Block I/O from events to tables. */
#include <errno.h>

#include "base/units.h"
#include "io/io_display.h"
#include "output/io_json.h"
#include "tests/support/results.h"

struct printed {
	FILE *out;
	char *text;
	size_t size;
};

static void open_printed(struct printed *printed)
{
	printed->out = xchecked(open_memstream(&printed->text, &printed->size));
}

static const char *close_printed(struct printed *printed)
{
	fclose(printed->out);
	scope_defer(free, printed->text);
	return printed->text;
}

static void free_stats(void *stats)
{
	io_stats_free(stats);
}

static struct io_stats *stats_with_disk(const char *name)
{
	struct event disk = { .kind = EVENT_DISK, .disk = { 1, name } };
	struct io_stats *stats = io_stats_new();

	scope_defer(free_stats, stats);
	assert_int_equal(io_stats_apply(stats, &disk), 0);
	return stats;
}

static void add_read(struct io_stats *stats, uint32_t pid, uint64_t device_ns, bool failed)
{
	struct event event = {
		.kind = EVENT_IO,
		.pid = pid,
		.io = { .disk = 1,
			.op = IO_READ,
			.failed = failed,
			.bytes = 4096,
			.device_ns = device_ns },
	};

	assert_int_equal(io_stats_apply(stats, &event), 0);
}

/* Three writes of 10, 10 and 40 ns. */
static struct event interval_of_writes(bool kernel_only)
{
	static const uint64_t packed[] = { 60, 10, 40, 10, 2, 40, 1 };

	return (struct event){
		.kind = EVENT_IO_INTERVAL,
		.io_interval = { .disk = 1,
				 .op = IO_WRITE,
				 .kernel_only = kernel_only,
				 .bytes = 300,
				 .device_ns = { packed, ARRAY_SIZE(packed) } },
	};
}

static const char *report_text(const struct io_stats *stats)
{
	struct printed printed;

	open_printed(&printed);
	io_text_print_report(stats, printed.out);
	return close_printed(&printed);
}

TEST(a_process_the_kernel_and_the_device_have_a_row_each)
{
	struct event all = interval_of_writes(false), kernel = interval_of_writes(true);
	struct io_stats *stats = stats_with_disk("sda");
	cJSON *array = cJSON_CreateArray();
	const cJSON *own, *kernels, *everyones;
	struct printed printed;

	assert_int_equal(io_stats_apply(stats, &all), 0);
	assert_int_equal(io_stats_apply(stats, &all), 0);
	assert_int_equal(io_stats_apply(stats, &kernel), 0);
	add_read(stats, 7, 1000, false);
	add_read(stats, 7, 3000, true);
	io_json_append_rows(array, stats, 2 * NS_PER_SEC);
	open_printed(&printed);
	json_print_line(array, printed.out);
	own = parse_json(close_printed(&printed))->child;
	kernels = own->next;
	everyones = kernels->next;

	assert_int_equal(int_at(own, "pid"), 7);
	assert_int_equal(int_at(own, "errors"), 1);
	assert_int_equal(int_at(own, "bytes_per_s"), 4096);
	assert_int_equal(int_at(own, "latency_ns.mean"), 2000);
	assert_true(cJSON_IsNull(json_at(own, "queue_ns")));
	assert_int_equal(int_at(kernels, "pid"), 0);
	assert_int_equal(int_at(kernels, "count"), 3);
	assert_true(cJSON_IsNull(json_at(everyones, "pid")));
	assert_int_equal(int_at(everyones, "bytes"), 600);
	assert_string_equal(json_shown(json_at(everyones, "buckets")), "[[10,11,4],[40,41,2]]");
	assert_null(everyones->next);
}

TEST(malformed_events_change_nothing)
{
	static const uint64_t cut[] = { 60, 10 };
	struct io_stats *stats = stats_with_disk("sda");
	struct event events[] = {
		{ .kind = EVENT_DISK, .disk = { 1, "sdb" } },
		{ .kind = EVENT_IO, .pid = 1, .io = { .disk = 2 } },
		{ .kind = EVENT_IO, .pid = 1, .io = { .disk = 1, .op = IO_OPS } },
		interval_of_writes(false),
	};

	events[3].io_interval.queue_ns = (struct u64_list){ cut, ARRAY_SIZE(cut) };
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		assert_int_equal(io_stats_apply(stats, &events[i]), -EINVAL);
	assert_null(io_stats_rows(stats));
	assert_string_equal(io_stats_disk_name(stats, 1), "sda");
}

TEST(an_empty_report_does_not_read_as_healthy)
{
	assert_contains(report_text(stats_with_disk("sda")), "says nothing about");
}

TEST(a_report_is_short_leads_with_errors_and_keeps_names_harmless)
{
	struct event process = { .kind = EVENT_PROCESS, .pid = 5, .process.name = "db\033[2J" };
	struct io_stats *stats = stats_with_disk("sd\033a");
	const char *text;

	assert_int_equal(io_stats_apply(stats, &process), 0);
	for (uint32_t pid = 1; pid <= 100; pid++)
		add_read(stats, pid, pid * NS_PER_MS, pid == 5);
	text = report_text(stats);
	assert_null(strchr(text, '\033'));
	assert_contains(text, "[2J 5\n");
	assert_true(strstr(text, "[2J 5\n") < strstr(text, "pid 100\n"));
	assert_contains(text, "and 92 less busy");
}

/* What `tideline io` prints of 999 reads of 100 us and one of a minute. */
static const char *displayed(struct io_display_options options, int slow_requests)
{
	struct io_row row = { .device = "sda", .owner.name = "", .bytes = 1000 * KIB };
	struct block_gaps gaps = { .lost[LOSS_TABLE_FULL] = 4 };
	struct io_display *display;
	struct printed printed;

	for (int i = 0; i < 1000; i++)
		histogram_add(&row.device_ns, i ? 100 * NS_PER_US : 60 * NS_PER_SEC);
	options.totals = true;
	open_printed(&printed);
	display = io_display_new(&options, printed.out);
	io_display_add_row(display, &row);
	for (int i = 1; i <= slow_requests; i++)
		io_display_add_slow_request(display,
					    &(struct io_request){ .device = "sda",
								  .owner = { .pid = 9, .name = "" },
								  .device_ns = i });
	io_display_end_interval(display, 10 * NS_PER_SEC, &gaps);
	io_display_free(display);
	histogram_clear(&row.device_ns);
	return close_printed(&printed);
}

TEST(an_interval_shows_its_rates_its_losses_and_one_outlier)
{
	const char *text = displayed((struct io_display_options){}, 0);

	assert_contains(text, "sda read: 1,000 requests, 100 IOPS, 100 KiB/s, 0 errors");
	assert_contains(text, "mean depth 6.01");
	assert_contains(text, "Lost from this interval: 4");
	assert_contains(
		text,
		"65.5 us - 131 us             999 |########################################\n");
	assert_contains(text, " 1 |.\n");
	assert_contains(displayed((struct io_display_options){ .style.milliseconds = true }, 0),
			"0.000 ms - 1.049 ms           999 |#");
}

TEST(a_heat_map_puts_requests_under_their_marks)
{
	const char *text =
		displayed((struct io_display_options){ .format = IO_FORMAT_HEAT_MAP }, 0);
	const char *axis = strchr(text, '\n') + 1, *line = strchr(axis, '\n') + 1;

	assert_int_equal(line[strstr(axis, "|100us") - axis], '+');
	assert_contains(line, ".      1,000");
}

TEST(a_flood_of_slow_requests_keeps_the_slowest_and_their_number)
{
	const cJSON *line = parse_json(displayed(
		(struct io_display_options){ .format = IO_FORMAT_JSON, .slow = true }, 4500));

	assert_int_equal(int_at(line, "lost.total"), 4);
	assert_int_equal(int_at(line, "slow_count"), 4500);
	assert_int_equal(cJSON_GetArraySize(json_at(line, "slow")), 1000);
	assert_int_equal(int_at(json_at(line, "slow")->child, "latency_ns"), 4500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_process_the_kernel_and_the_device_have_a_row_each),
		SCOPED_TEST(malformed_events_change_nothing),
		SCOPED_TEST(an_empty_report_does_not_read_as_healthy),
		SCOPED_TEST(a_report_is_short_leads_with_errors_and_keeps_names_harmless),
		SCOPED_TEST(an_interval_shows_its_rates_its_losses_and_one_outlier),
		SCOPED_TEST(a_heat_map_puts_requests_under_their_marks),
		SCOPED_TEST(a_flood_of_slow_requests_keeps_the_slowest_and_their_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* `export --requests`: captures of several hosts and the requests, on one wall clock. */
#include "events/capture_writer.h"
#include "tests/support/request_trace.h"
#include "tests/support/request_workbook.h"

#define A	     "chatcmpl-a--0"
#define B	     "chatcmpl-b--0"
#define OTHER_WORKER "192.0.2.2 IntegratedWorker pid=70"

struct host {
	const char *name;
	const char *addresses;
	uint32_t pid;
	uint32_t inner_pid;
	int64_t start_us;
};

/* Three seconds of one process, whose one disk request ends 1.14 s into the fixtures' time. */
static const char *capture_of(struct host host)
{
	const char *path = temp_path(scope_printf("%s.tide", host.name));
	uint64_t read_ns = MAX(AT(1140000) - host.start_us, 30000) * NS_PER_US;
	const struct event events[] = {
		{ .kind = EVENT_START,
		  .start = { host.start_us * NS_PER_US, host.name, "6.1", "test" } },
		{ .kind = EVENT_PROCESS,
		  .pid = host.pid,
		  .tid = host.pid,
		  .process = { .name = host.name,
			       .command_line = "",
			       .inner_pid = host.inner_pid,
			       .addresses = host.addresses } },
		{ .kind = EVENT_DISK, .disk = { 1, "nvme0n1" } },
		{ .kind = EVENT_IO,
		  .pid = host.pid,
		  .tid = host.pid,
		  .time_ns = read_ns,
		  .io = { .disk = 1, .op = IO_READ, .bytes = 4096, .device_ns = 30 * NS_PER_MS } },
		{ .kind = EVENT_STOP, .time_ns = 3 * NS_PER_SEC },
	};
	struct capture_writer *writer;

	assert_int_equal(capture_writer_open(path, true, &writer), 0);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		capture_writer_add(writer, &events[i]);
	assert_int_equal(capture_writer_close(writer), 0);
	return path;
}

#define start_exporting(...)                                                                      \
	child_start(TIDELINE("export", __VA_ARGS__, "--requests", inputs(), "--format", "chrome", \
			     "-o", "-"))

static struct conversion exported(struct child *child)
{
	child_expect(child, 0);
	return (struct conversion){ timeline_parse(child_out(child)),
				    .warnings = child_err(child) };
}

/* The name of the process that has the worker's slice for a request's first step. */
static const char *worker_process(const struct timeline *timeline, const char *short_name)
{
	const cJSON **steps = slices_in(timeline, "worker");

	array_for_each(step, steps) {
		if (has_text(*step, "args.requests", short_name))
			return process_of(timeline, *step);
	}
	fail_with("no worker ran %s", short_name);
}

static void add_two_workers_with_one_pid(void)
{
	add_input("a.csv", STEPS_HEADER STEPS_OF(WORKER, A));
	add_input("b.csv", STEPS_HEADER STEPS_OF(OTHER_WORKER, B));
}

TEST(a_slow_step_lines_up_with_the_disk_request_of_its_process)
{
	const cJSON *read, *step;
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0));
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
	made = exported(
		start_exporting(capture_of((struct host){ "alpha", "", 70, 70, AT(500000) })));
	step = slices_in(&made.timeline, "worker")[1];
	read = find_with(json_at(made.timeline.root, "traceEvents"), "cat", "io");
	assert_int_equal(made.timeline.zero_us, AT(500000));
	assert_int_equal(int_at(step, "pid"), int_at(read, "pid"));
	assert_span(&made.timeline, step, AT(1101000), AT(1149000));
	assert_int_equal(slice_start_us(&made.timeline, read), AT(1110000));
	assert_span(&made.timeline, slice_of(&made.timeline, A, "router"), AT(1000000),
		    AT(1210000));
	assert_string_equal(made.warnings, "");
}

TEST(workers_in_containers_are_told_apart_by_address)
{
	struct conversion made;

	add_two_workers_with_one_pid();
	made = exported(start_exporting(
		capture_of((struct host){ "beta", "127.0.0.1 192.0.2.2", 5000, 70, AT(0) }),
		capture_of(
			(struct host){ "alpha", "192.0.2.1 192.0.2.20", 5000, 70, AT(700000) })));
	assert_contains(worker_process(&made.timeline, "req_mpl-a--0"), "alpha");
	assert_contains(worker_process(&made.timeline, "req_mpl-b--0"), "beta");

	made = exported(start_exporting(temp_path("beta.tide")));
	assert_contains(worker_process(&made.timeline, "req_mpl-a--0"), "Instance");
	assert_contains(worker_process(&made.timeline, "req_mpl-b--0"), "beta");
}

TEST(workers_that_cannot_be_told_apart_stay_with_their_instances)
{
	struct conversion made;

	add_two_workers_with_one_pid();
	made = exported(start_exporting(capture_of((struct host){ "alpha", "", 70, 70, AT(0) })));
	assert_contains(worker_process(&made.timeline, "req_mpl-a--0"), "Instance");
	assert_contains(worker_process(&made.timeline, "req_mpl-b--0"), "Instance");
	assert_contains(made.warnings, "shares its pid");
}

TEST(a_capture_of_another_time_is_warned_of)
{
	struct conversion made;

	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
	made = exported(start_exporting(
		capture_of((struct host){ "alpha", "192.0.2.1", 70, 70, AT(7201021000) })));
	assert_contains(worker_process(&made.timeline, "req_mpl-a--0"), "Instance");
	assert_contains(made.warnings, "starts 2.00 h after them");
}

TEST(workbooks_alone_cannot_be_put_on_the_wall_clock)
{
	workbook_write(input_path("a--0_statistic.xlsx"), "a--0\n" WORKER " detail|t0-p-b1 78",
		       INLINE_STRINGS);
	assert_contains(child_err(child_expect(start_exporting(capture_of((struct host){
						       "alpha", "", 70, 70, AT(0) })),
					       1)),
			"workbooks alone hold no times");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_slow_step_lines_up_with_the_disk_request_of_its_process),
		SCOPED_TEST(workers_in_containers_are_told_apart_by_address),
		SCOPED_TEST(workers_that_cannot_be_told_apart_stay_with_their_instances),
		SCOPED_TEST(a_capture_of_another_time_is_warned_of),
		SCOPED_TEST(workbooks_alone_cannot_be_put_on_the_wall_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

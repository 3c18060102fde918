/* Memory, ranges and block requests of one process, in the report and on one clock. */
#include "tests/support/traced.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "tests/support/loop_device.h"

#define REQUEST_BYTES 8192
#define BLOCK_BYTES   3000000

static const cJSON *report, *events;
static const char *capture;
static struct loop_device device;
static pid_t pid;

static int attached(void **state __attribute__((unused)))
{
	struct traced traced;

	device = loop_device_new(4 * MIB);
	traced = traced_attach(WORKLOAD("timeline", device.path), NULL);
	pid = child_pid(traced.target);
	capture = traced.capture;
	workload_step(traced.target);
	/* Not the target's. */
	for (int i = 0; i < 7; i++)
		assert_int_equal(block_device_read(device.fd, MIB, 4096), 4096);
	report = traced_finish(traced);
	events = trace_events_of(capture);
	return 0;
}

/* owner 0: the row of the whole device. */
static const cJSON *io_row(const char *op, pid_t owner)
{
	const cJSON *rows = json_at(report, "io"), *row;

	cJSON_ArrayForEach(row, rows) {
		const cJSON *row_pid = json_at(row, "pid");

		if (has_text(row, "device", device.name) && has_text(row, "op", op) &&
		    (owner ? row_pid->valueint == owner : cJSON_IsNull(row_pid)))
			return row;
	}
	fail_with("no %s row of %d on %s in %.600s", op, owner, device.name, json_shown(rows));
}

static bool is_slice(const cJSON *event, const char *category)
{
	return has_text(event, "cat", category) && has_text(event, "ph", "X");
}

static double end_of(const cJSON *slice)
{
	return real_at(slice, "ts") + real_at(slice, "dur");
}

TEST(the_report_tells_the_targets_requests_from_the_devices)
{
	const cJSON *reads = io_row("read", pid);

	assert_nothing_lost(report);
	assert_int_equal(int_at(reads, "count"), 20);
	assert_int_equal(int_at(reads, "bytes"), 20 * REQUEST_BYTES);
	assert_int_equal(int_at(reads, "errors"), 0);
	assert_in_range(int_at(reads, "latency_ns.p50"), MAX(1, int_at(reads, "latency_ns.min")),
			int_at(reads, "latency_ns.max"));
	assert_int_equal(int_at(io_row("write", pid), "count"), 5);
	/* udev may read a new device too. */
	assert_true(int_at(io_row("read", 0), "count") >= 27);
	assert_int_equal(int_at(io_row("write", 0), "count"), 5);
}

TEST(requests_lie_inside_the_range_and_on_either_side_of_the_mark)
{
	const cJSON *range = find_with(events, "name", "load"), *event;
	double mark = real_at(find_with(events, "name", "all read"), "ts");
	int before = 0, after = 0;

	cJSON_ArrayForEach(event, events) {
		if (!is_slice(event, "io"))
			continue;
		assert_true(real_at(event, "ts") > real_at(range, "ts"));
		assert_true(real_at(event, "ts") < end_of(range));
		before += real_at(event, "ts") < mark;
		after += real_at(event, "ts") > mark;
	}
	assert_int_equal(before, 20);
	assert_int_equal(after, 5);
}

static bool counts(const cJSON *event, double value)
{
	const cJSON *series;

	if (!has_text(event, "cat", "memory") || !has_text(event, "ph", "C"))
		return false;
	cJSON_ArrayForEach(series, json_at(event, "args"))
		if (series->valuedouble == value)
			return true;
	return false;
}

TEST(the_counter_peaks_inside_the_range)
{
	const cJSON *range = find_with(events, "name", "load"), *event;

	cJSON_ArrayForEach(event, events)
		if (counts(event, BLOCK_BYTES))
			break;
	assert_non_null(event);
	assert_int_equal(int_at(event, "pid"), pid);
	assert_true(real_at(event, "ts") > real_at(range, "ts"));
	assert_true(real_at(event, "ts") < end_of(range));
}

static bool is_named(const char *metadata, const cJSON *subject, bool by_thread)
{
	const cJSON *event;

	cJSON_ArrayForEach(event, events)
		if (has_text(event, "name", metadata) &&
		    int_at(event, "pid") == int_at(subject, "pid") &&
		    (!by_thread || int_at(event, "tid") == int_at(subject, "tid")))
			return true;
	return false;
}

TEST(every_track_has_a_name)
{
	const cJSON *event;

	cJSON_ArrayForEach(event, events) {
		assert_true(is_named("process_name", event, false));
		if (has_text(event, "ph", "X"))
			assert_true(is_named("thread_name", event, true));
	}
}

static const cJSON *heap_at(double microseconds)
{
	const char *moment = scope_printf("%.0fus", microseconds);

	return pool_named(
		parse_json(output_of(TIDELINE("report", capture, "--json", "--at", moment))),
		"heap");
}

TEST(at_shows_the_moment_that_the_trace_points_to)
{
	double mark = real_at(find_with(events, "name", "all read"), "ts");

	assert_live(heap_at(real_at(find_with(events, "name", "load"), "ts") - 2), "hold", 0, 0);
	assert_live(heap_at(mark), "hold", 1, BLOCK_BYTES);
	assert_live(pool_named(report, "heap"), "hold", 0, 0);
	assert_int_equal(int_at(pool_named(report, "heap"), "peak_bytes"), BLOCK_BYTES);
}

TEST(the_demo_shows_both_leaks_and_every_kind_of_track)
{
	struct loop_device disk = loop_device_new(32 * MIB);
	const char *folder = loop_device_mount(&disk);
	const char *printed = output_of(ARGS("examples/demo.sh", build_path("."), folder));
	const cJSON *found = report_of(scope_printf("%s/demo.tide", folder));
	const cJSON *heap = pool_named(found, "heap"), *tensors = pool_named(found, "tensors");
	const cJSON *trace = parse_json(file_contents(scope_printf("%s/demo.json", folder), NULL));

	assert_nothing_lost(found);
	assert_live(heap, "open_session", 150, 150 * 24 * KIB);
	assert_true(bool_at(site_of(heap, "open_session"), "growing"));
	assert_false(bool_at(site_of(heap, "load_vocabulary"), "growing"));
	assert_live(tensors, "new_tensor", 15, 15 * 256 * KIB);
	assert_int_equal(int_at(tensors, "reserved_bytes"), 64 * MIB);

	assert_contains(printed, "open_session");
	assert_contains(printed, "read weights");
	assert_contains(printed, disk.name);
	assert_non_null(find_with(json_at(trace, "traceEvents"), "cat", "memory"));
	assert_non_null(find_with(json_at(trace, "traceEvents"), "cat", "mstx"));
	assert_non_null(find_with(json_at(trace, "traceEvents"), "cat", "io"));
}

/* Rates are of the capture's length, so no request within it may be missing. */
TEST(the_capture_has_no_stretch_in_which_requests_go_unseen)
{
	struct loop_device disk = loop_device_new(MIB);
	struct child *target = workload_start(WORKLOAD("leaker", "1"));
	const char *path = temp_path("short.tide");
	struct child *tracer = child_start(TIDELINE("record", "-o", path, "--duration", "100ms",
						    "-p", child_pid_text(target)));
	uint64_t *times_ns = NULL, start_ns, end_ns;
	const cJSON *whole;
	int64_t within = 0;

	while (child_is_running(tracer)) {
		arrput(times_ns, clock_read_ns(CLOCK_REALTIME));
		assert_int_equal(block_device_read(disk.fd, 0, 4096), 4096);
		usleep(2000);
	}
	whole = report_of(path);
	start_ns = int_at(whole, "start_unix_ns");
	end_ns = start_ns + int_at(whole, "duration_ns");
	for (ptrdiff_t i = 1; i < arrlen(times_ns); i++)
		within += times_ns[i - 1] >= start_ns && times_ns[i] <= end_ns;
	arrfree(times_ns);
	assert_true(int_at(find_with(json_at(whole, "io"), "device", disk.name), "count") >=
		    within);
}

int main(void)
{
	const struct CMUnitTest of_one_run[] = {
		SCOPED_TEST(the_report_tells_the_targets_requests_from_the_devices),
		SCOPED_TEST(requests_lie_inside_the_range_and_on_either_side_of_the_mark),
		SCOPED_TEST(the_counter_peaks_inside_the_range),
		SCOPED_TEST(every_track_has_a_name),
		SCOPED_TEST(at_shows_the_moment_that_the_trace_points_to),
	};
	const struct CMUnitTest others[] = {
		SCOPED_TEST(the_demo_shows_both_leaks_and_every_kind_of_track),
		SCOPED_TEST(the_capture_has_no_stretch_in_which_requests_go_unseen),
	};

	return run_group(of_one_run, attached) + run_group(others, NULL);
}

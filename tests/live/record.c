/* How a recording starts and ends, and what it leaves behind. */
#include "tests/support/traced.h"

#include <errno.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_leaked(const cJSON *report, int64_t blocks)
{
	assert_live(pool_named(report, "heap"), "leak", blocks, 100 * blocks);
}

static void assert_unharmed(struct child *workload)
{
	workload_step(workload);
	child_expect(workload, 0);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_return_code(stat(path, &status), errno);
	return status;
}

TEST(sigint_ends_with_a_summary_and_a_private_capture)
{
	struct traced traced = traced_attach(WORKLOAD("leaker", "10"), NULL);
	const cJSON *report;

	workload_step(traced.target);
	report = traced_interrupt(traced);
	assert_true(bool_at(report, "complete"));
	assert_leaked(report, 10);
	assert_int_equal(int_at(pool_named(report, "heap"), "pid"), child_pid(traced.target));
	assert_contains(child_err(traced.tracer), "leaker.c:");
	assert_string_equal(child_out(traced.tracer), "");
	assert_int_equal(status_of(traced.capture).st_mode & 0777, 0600);
	output_of(TIDELINE("export", traced.capture, "-o", temp_path("trace.json")));
	assert_int_equal(status_of(temp_path("trace.json")).st_mode & 0777, 0600);
	assert_unharmed(traced.target);
}

TEST(sigterm_ends_the_tracing_of_a_command_but_not_the_command)
{
	struct traced traced = traced_launch(WORKLOAD("leaker", "10"), NULL);
	const cJSON *report;

	workload_step(traced.target);
	child_signal(traced.tracer, SIGTERM);
	child_await_err(traced.tracer, "leaker.c:");
	workload_step(traced.target);
	assert_true(child_is_running(traced.tracer));
	report = traced_finish(traced);
	assert_true(bool_at(report, "complete"));
	assert_leaked(report, 10);
}

TEST(the_duration_ends_it_and_force_replaces_a_file)
{
	struct child *target = workload_start(WORKLOAD("leaker", "10")), *refused;
	const char *capture = temp_path("taken.tide"), *pid = child_pid_text(target);
	const cJSON *report;

	file_fill(capture, "precious");
	refused = child_start(TIDELINE("record", "-o", capture, "-p", pid));
	assert_refusal(refused, 1, "taken.tide", "--force");
	assert_string_equal(file_contents(capture, NULL), "precious");

	output_of(TIDELINE("record", "-o", capture, "--force", "--duration", "300ms", "-p", pid));
	report = report_of(capture);
	assert_true(bool_at(report, "complete"));
	assert_true(int_at(report, "duration_ns") >= 300000000);
	assert_int_equal(status_of(capture).st_mode & 0777, 0600);
	assert_unharmed(target);
}

TEST(a_command_keeps_its_input_output_and_exit_status)
{
	struct traced traced = traced_launch(WORKLOAD("leaker", "10", "fail"), NULL);

	child_send(traced.target, "\n\n");
	child_expect(traced.tracer, 7);
	assert_string_equal(child_out(traced.tracer), "ready\nready\nready\n");
	assert_leaked(report_of(traced.capture), 20);
}

/* A flush may come halfway through the blocks, or before their names. */
static void await_flush(const char *capture, int64_t blocks)
{
	for (int tries = 0; tries < 100; tries++) {
		struct child *reader = child_start(TIDELINE("report", capture));

		if (child_wait(reader) == 0 && strstr(child_out(reader), "leaker.c:") &&
		    sum_sites(pool_named(report_of(capture), "heap"), "leak").live_blocks >= blocks)
			return;
		usleep(200000);
	}
	fail_with("nothing reached the capture while the recording ran");
}

TEST(a_killed_tracer_leaves_its_command_running_and_its_capture_readable)
{
	struct traced traced = traced_launch(WORKLOAD("leaker", "10"), NULL);
	const cJSON *report;

	workload_step(traced.target);
	await_flush(traced.capture, 10);
	child_signal(traced.tracer, SIGKILL);
	while (child_is_running(traced.tracer))
		usleep(1000);
	workload_step(traced.target);

	report = report_of(traced.capture);
	assert_false(bool_at(report, "complete"));
	assert_leaked(report, 10);
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

TEST(a_full_disk_ends_it_with_an_error_and_a_readable_capture)
{
	struct child *target = workload_start(WORKLOAD("leaker", "1000")), *tracer;
	const char *disk = temp_path("disk"), *capture = temp_path("disk/full.tide");
	const cJSON *report;

	assert_return_code(mkdir(disk, 0700), errno);
	assert_return_code(enter_private_mounts(), errno);
	assert_return_code(mount("small", disk, "tmpfs", 0, "size=16k"), errno);
	scope_defer(unmount, (void *)disk);
	tracer = child_start(TIDELINE("record", "-o", capture, "-p", child_pid_text(target)));
	child_await_err(tracer, "tideline: tracing");
	workload_step(target);
	await_flush(capture, 1000);
	for (int steps = 0; steps < 1000 && child_is_running(tracer); steps++) {
		workload_step(target);
		usleep(10000);
	}

	assert_contains(child_err(child_expect(tracer, 1)), strerror(ENOSPC));
	report = report_of(capture);
	assert_false(bool_at(report, "complete"));
	assert_true(int_at(pool_named(report, "heap"), "live_blocks") >= 1000);
	assert_unharmed(target);
}

TEST(under_sudo_the_invoker_runs_the_command_and_owns_the_capture)
{
	const char *program = temp_path("leaker"), *capture = temp_path("mine.tide");

	output_of(ARGS("cp", build_path("tests/workloads/leaker"), program));
	assert_return_code(chmod(program, 0755), errno);
	assert_contains(output_of(ARGS("env", "SUDO_USER=nobody", "SUDO_UID=65534",
				       "SUDO_GID=65534", build_path("tideline"), "record", "-o",
				       capture, "--", program, "1", "whoami")),
			"user 65534, group 65534");
	assert_int_equal(status_of(capture).st_uid, NOBODY);
	assert_int_equal(status_of(capture).st_gid, NOBODY);
}

TEST(what_overflows_the_ring_is_counted)
{
	struct traced traced =
		traced_attach(WORKLOAD("leaker", "5000"), ARGS("--ring-size", "64k"));
	const cJSON *report, *heap;
	int64_t missing;

	child_signal(traced.tracer, SIGSTOP);
	child_await_stop(traced.tracer);
	workload_step(traced.target);
	child_signal(traced.tracer, SIGCONT);
	report = traced_interrupt(traced);
	heap = pool_named(report, "heap");
	missing = 5000 - int_at(heap, "allocs");
	assert_in_range(missing, 1, 4999);
	assert_int_equal(int_at(report, "lost.ring_full"), missing);
	assert_true(int_at(heap, "lost") >= missing);
	assert_contains(child_err(traced.tracer), "--ring-size");
}

static bool leak_is_seen(const char *capture)
{
	const cJSON *heap;

	/* Until its first chunk is written, a capture has nothing to report. */
	if (child_wait(child_start(TIDELINE("report", capture))) != 0)
		return false;
	heap = find_with(json_at(report_of(capture), "pools"), "name", "heap");
	return heap && sum_sites(heap, "leak").live_blocks > 0;
}

/* For a workload whose first step disturbs the probes. Returns how many blocks it then leaked. */
static int64_t leak_until_seen(struct traced traced)
{
	int64_t steps = 0;

	workload_step(traced.target);
	do {
		assert_true(++steps < 200);
		workload_step(traced.target);
		usleep(200000);
	} while (!leak_is_seen(traced.capture));
	return 10 * steps;
}

/* A process that was attached to is never held, so it may outrun the setting of new probes. */
static bool has_gap(const cJSON *pool)
{
	return cJSON_GetArraySize(json_at(pool, "windows")) > 1;
}

static void assert_never_blind_after_main_exits(const char *const *options)
{
	struct traced traced = traced_attach(WORKLOAD("leaker", "10", "orphan"), options);
	int64_t blocks = leak_until_seen(traced);
	const cJSON *report = traced_finish(traced), *heap = pool_named(report, "heap");

	assert_in_range(sum_sites(heap, "leak").live_blocks, 1, blocks);
	if (has_gap(heap))
		return;
	assert_live(heap, "leak_before_change", 1, 12345);
	assert_leaked(report, blocks);
}

TEST(other_threads_are_followed_when_the_main_one_exits)
{
	assert_never_blind_after_main_exits(NULL);
}

TEST(perf_events_do_not_go_silently_blind_when_the_main_thread_exits)
{
	assert_never_blind_after_main_exits(ARGS("--attach", "perf"));
}

TEST(tracing_goes_on_after_exec_and_any_gap_shows)
{
	struct traced traced = traced_attach(WORKLOAD("leaker", "10", "exec"), NULL);
	int64_t blocks = leak_until_seen(traced);
	const cJSON *heap = pool_named(traced_finish(traced), "heap");

	assert_live(heap, "leak_before_change", 0, 0);
	assert_in_range(sum_sites(heap, "leak").live_blocks, has_gap(heap) ? 1 : blocks, blocks);
}

TEST(exec_by_a_launched_command_forgets_the_old_blocks_and_misses_no_new_one)
{
	struct traced traced = traced_launch(WORKLOAD("leaker", "10", "exec"), NULL);
	const cJSON *report;

	child_send(traced.target, "\n\n");
	report = traced_finish(traced);
	assert_leaked(report, 10);
	assert_int_equal(int_at(pool_named(report, "heap"), "live_bytes"), 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(sigint_ends_with_a_summary_and_a_private_capture),
		SCOPED_TEST(sigterm_ends_the_tracing_of_a_command_but_not_the_command),
		SCOPED_TEST(the_duration_ends_it_and_force_replaces_a_file),
		SCOPED_TEST(a_command_keeps_its_input_output_and_exit_status),
		SCOPED_TEST(a_killed_tracer_leaves_its_command_running_and_its_capture_readable),
		SCOPED_TEST(a_full_disk_ends_it_with_an_error_and_a_readable_capture),
		SCOPED_TEST(under_sudo_the_invoker_runs_the_command_and_owns_the_capture),
		SCOPED_TEST(what_overflows_the_ring_is_counted),
		SCOPED_TEST(other_threads_are_followed_when_the_main_one_exits),
		SCOPED_TEST(perf_events_do_not_go_silently_blind_when_the_main_thread_exits),
		SCOPED_TEST(tracing_goes_on_after_exec_and_any_gap_shows),
		SCOPED_TEST(
			exec_by_a_launched_command_forgets_the_old_blocks_and_misses_no_new_one),
	};

	return run_group(tests, NULL);
}

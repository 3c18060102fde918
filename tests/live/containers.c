/* Targets in cgroups, namespaces and images of their own, and a tideline with few privileges. */
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/sandbox.h"
#include "tests/support/served.h"
#include "tests/support/traced.h"
#include "trace/attach.h"

#define ID	 "5ca1ab1e00112233445566778899aabbccddeeff00112233445566778899aabb"
#define TWIN_ID	 "5ca1ab1effeeddccbbaa99887766554433221100ffeeddccbbaa998877665544"
#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define MULTI	 (CAP(BPF) | CAP(PERFMON) | CAP(SYS_PTRACE))
#define PERF	 (CAP(SYS_ADMIN) | CAP(SYS_PTRACE))
#define RECORD(...)                                                                        \
	TIDELINE("record", "--max-overhead", "off", "--force", "-o", temp_path("capture"), \
		 __VA_ARGS__)

static const char *leaker_image(void)
{
	return image_new(build_path("tests/workloads/leaker"));
}

static struct child *start_leaker(struct sandbox sandbox, const char *count)
{
	struct child *leaker = sandbox_start(sandbox, sandbox.root ? ARGS("/app", count)
								   : WORKLOAD("leaker", count));

	child_await_out(leaker, "ready");
	return leaker;
}

static struct child *start_tracer(struct sandbox sandbox, const char *const *argv)
{
	struct child *tracer = sandbox_start(sandbox, argv);

	child_await_err(tracer, "tideline: tracing");
	return tracer;
}

/* Once it is past its exec, behind which the probes would have to catch up. */
static struct child *move_in(struct child *leaker, const char *cgroup, struct child *tracer)
{
	file_fill(scope_printf("%s/cgroup.procs", cgroup), child_pid_text(leaker));
	child_await_err(tracer, scope_printf("(%d)", child_pid(leaker)));
	return leaker;
}

static void leak_and_exit(struct child *leaker)
{
	workload_step(leaker);
	child_expect(leaker, 0);
}

static const cJSON *report_when_done(struct child *tracer)
{
	child_expect(tracer, 0);
	return report_of(temp_path("capture"));
}

static const cJSON *heap_of(const cJSON *report, pid_t pid)
{
	const cJSON *pool;

	cJSON_ArrayForEach(pool, json_at(report, "pools"))
		if (int_at(pool, "pid") == pid && has_text(pool, "name", "heap"))
			return pool;
	fail_with("no heap of %d in %s", pid, json_shown(json_at(report, "processes")));
}

static void assert_leaked(const cJSON *report, pid_t pid, int64_t blocks)
{
	assert_live(heap_of(report, pid), "leak", blocks, blocks * 100);
	assert_int_equal(sum_sites(heap_of(report, pid), "leak").allocs, blocks);
	assert_int_equal(int_at(heap_of(report, pid), "live_blocks"), blocks);
	assert_int_equal(int_at(heap_of(report, pid), "lost"), 0);
}

static void assert_process_count(const cJSON *report, int count)
{
	assert_int_equal(cJSON_GetArraySize(json_at(report, "processes")), count);
}

TEST(a_container_is_traced_from_the_host_without_its_monitor)
{
	struct sandbox container = { cgroup_new(NULL, "libpod-" ID ".scope"),
				     image_mount(leaker_image()), .new_pid_namespace = true };
	struct child *leaker = start_leaker(container, "30"), *tracer;
	pid_t pid = sandbox_pid(leaker);
	const cJSON *report;

	start_leaker((struct sandbox){ .cgroup = cgroup_new(NULL, "libpod-conmon-" ID ".scope") },
		     "1");
	start_leaker((struct sandbox){ .cgroup = cgroup_new(NULL, "docker-" TWIN_ID ".scope") },
		     "1");
	assert_refusal(child_start(RECORD("--container", "5ca1ab1e")), 1, TWIN_ID,
		       "more of the id");
	tracer = start_tracer((struct sandbox){ 0 }, RECORD("--container", "5ca1ab1e0011"));
	leak_and_exit(leaker);
	report = report_when_done(tracer);
	assert_process_count(report, 1);
	assert_leaked(report, pid, 30);
}

static void follow_cgroup(const char *controller)
{
	const char *parent = cgroup_new(controller, "service");
	struct child *first = start_leaker((struct sandbox){ .cgroup = parent }, "10"), *second;
	struct child *tracer = start_tracer((struct sandbox){ 0 }, RECORD("--cgroup", parent));
	const cJSON *report;

	start_leaker((struct sandbox){ .cgroup = cgroup_new(controller, "service2") }, "1");
	second = move_in(start_leaker((struct sandbox){ 0 }, "20"),
			 cgroup_new(controller, "service/worker"), tracer);
	leak_and_exit(first);
	leak_and_exit(second);
	report = report_when_done(tracer);
	assert_process_count(report, 2);
	assert_leaked(report, child_pid(first), 10);
	assert_leaked(report, child_pid(second), 20);
}

TEST(a_cgroup_of_v2_is_followed_as_processes_come)
{
	follow_cgroup(NULL);
}

TEST(a_cgroup_of_v1_is_followed_as_processes_come)
{
	follow_cgroup("pids");
}

/* Containers of one image: their libc is one file to the kernel, and two to stat(). */
static void count_overlays(const char *method)
{
	const char *image = leaker_image();
	struct child *first = start_leaker((struct sandbox){ .root = image_mount(image) }, "10");
	struct child *second = start_leaker((struct sandbox){ .root = image_mount(image) }, "20");
	struct child *tracer =
		start_tracer((struct sandbox){ 0 },
			     RECORD("--attach", method, "-p",
				    scope_printf("%d,%d", child_pid(first), child_pid(second))));
	const cJSON *report;

	workload_step(second);
	leak_and_exit(first);
	leak_and_exit(second);
	report = report_when_done(tracer);
	assert_leaked(report, child_pid(first), 10);
	assert_leaked(report, child_pid(second), 40);
}

TEST(two_overlays_of_one_layer_count_once)
{
	count_overlays("auto");
}

TEST(two_overlays_of_one_layer_count_once_with_perf_events)
{
	count_overlays("perf");
}

/* A level that Debian's and Ubuntu's kernels add. */
static bool is_paranoid(void)
{
	return atoi(output_of(ARGS("cat", PARANOID))) > 2;
}

static uint64_t least_capabilities(void)
{
	return attach_has_uprobe_multi() && !is_paranoid() ? MULTI : PERF;
}

static struct sandbox new_pod(void)
{
	const char *pause = temp_path("pause");
	struct child *child;

	assert_return_code(symlink(build_path("tests/workloads/leaker"), pause), errno);
	child = sandbox_start((struct sandbox){ .new_pid_namespace = true },
			      ARGS("/bin/sh", "-c", "exec \"$0\" 0", pause));
	child_await_out(child, "ready");
	return (struct sandbox){ .pid_namespace_of = sandbox_pid(child) };
}

static pid_t pid_in_pod(const struct child *child)
{
	const char *status = output_of(
		ARGS("grep", "NSpid", scope_printf("/proc/%d/status", sandbox_pid(child))));

	return atoi(strrchr(status, '\t'));
}

TEST(a_sidecar_with_the_least_capabilities_follows_restarts)
{
	const char *image = leaker_image();
	struct sandbox app = new_pod(), sidecar = app;
	struct served served;

	app.as_nobody = true;
	sidecar.capabilities = least_capabilities();
	served = served_await(sandbox_start(sidecar, SERVE("--pod", "--max-overhead", "off")));
	for (int run = 1; run <= 2; run++) {
		struct child *leaker;
		pid_t pid;

		app.root = image_mount(image);
		leaker = start_leaker(app, scope_printf("%d", 25 * run));
		pid = pid_in_pod(leaker);
		AWAIT_METRIC(served, 1, "tideline_pool_traced",
			     scope_printf("pid=\"%d\",process=\"app\"", pid));
		workload_step(leaker);
		AWAIT_METRIC(served, 25 * run, "tideline_site_live_blocks", "leak (leaker.c:");
		assert_leaked(parse_json(http_get(served.port, "/report.json")), pid, 25L * run);
		child_expect(leaker, 0);
		AWAIT_METRIC(served, 0, "tideline_targets");
	}
	assert_null(strstr(child_err(served.child), "error"));
}

TEST(the_hosts_namespace_is_no_pod)
{
	if (!strstr(output_of(ARGS("readlink", "/proc/self/ns/pid")), "4026531836"))
		skip_because("the tests run in a PID namespace");
	assert_refusal(child_start(RECORD("--pod")), 1, "every process", "shareProcessNamespace");
}

TEST(perf_events_need_only_their_documented_capabilities)
{
	struct child *leaker = start_leaker(
		(struct sandbox){ .root = image_mount(leaker_image()), .as_nobody = true }, "10");
	struct child *tracer =
		start_tracer((struct sandbox){ .capabilities = PERF },
			     RECORD("--attach", "perf", "-p", child_pid_text(leaker)));

	leak_and_exit(leaker);
	assert_leaked(report_when_done(tracer), child_pid(leaker), 10);
}

static void assert_named(struct child *target, uint64_t capabilities, const char *missing)
{
	struct child *tracer =
		sandbox_start((struct sandbox){ .capabilities = capabilities },
			      RECORD("--duration", "1ms", "-p", child_pid_text(target)));

	assert_contains(child_err(child_expect(tracer, 1)), missing);
}

TEST(a_missing_capability_is_named)
{
	struct child *leaker = start_leaker((struct sandbox){ .as_nobody = true }, "1");

	assert_named(leaker, MULTI & ~CAP(BPF), "lacks CAP_BPF");
	assert_named(leaker, MULTI & ~CAP(PERFMON), "lacks CAP_PERFMON");
	assert_named(leaker, least_capabilities() & ~CAP(SYS_PTRACE), "CAP_SYS_PTRACE");
}

/* Kernels differ in whether CAP_PERFMON is enough. */
TEST(perf_events_without_sys_admin_work_or_name_it)
{
	struct child *leaker = start_leaker((struct sandbox){ 0 }, "1");
	struct child *tracer = sandbox_start(
		(struct sandbox){ .capabilities = MULTI },
		RECORD("--attach", "perf", "--duration", "1ms", "-p", child_pid_text(leaker)));

	if (child_wait(tracer))
		assert_contains(child_err(tracer), "CAP_SYS_ADMIN");
	else
		assert_non_null(heap_of(report_of(temp_path("capture")), child_pid(leaker)));
}

/* The link leads to the very inode that is mapped, so only the root keeps it out of reach. */
TEST(a_link_does_not_lead_out_of_the_targets_root)
{
	const char *image = leaker_image(), *root = image_mount(image);
	const char *app = scope_printf("%s/app", root);
	struct child *leaker, *tracer;
	const cJSON *report;

	if (least_capabilities() != MULTI)
		skip_because("with CAP_SYS_ADMIN, mapped files are not opened by name");
	leaker = start_leaker((struct sandbox){ .root = root }, "10");
	assert_return_code(unlink(app) ?: symlink(scope_printf("%s/app", image), app), errno);
	tracer = start_tracer((struct sandbox){ .capabilities = MULTI },
			      RECORD("-p", child_pid_text(leaker)));
	leak_and_exit(leaker);
	report = report_when_done(tracer);
	assert_int_equal(int_at(heap_of(report, child_pid(leaker)), "live_blocks"), 10);
	assert_int_equal(sum_sites(heap_of(report, child_pid(leaker)), "leak").sites, 0);
	assert_contains(json_shown(json_at(report, "notices")), "CAP_CHECKPOINT_RESTORE");
}

static void trace_private_copy(bool deleted, uint64_t more_capabilities)
{
	const char *root = image_mount(leaker_image()), *app = scope_printf("%s/app", root);
	struct child *leaker, *tracer;

	assert_return_code(chown(app, NOBODY, NOBODY) ?: chmod(app, 0700), errno);
	leaker = start_leaker((struct sandbox){ .root = root, .as_nobody = true }, "10");
	if (deleted)
		assert_return_code(unlink(app), errno);
	tracer = start_tracer(
		(struct sandbox){ .capabilities = least_capabilities() | more_capabilities },
		RECORD("-p", child_pid_text(leaker)));
	leak_and_exit(leaker);
	assert_leaked(report_when_done(tracer), child_pid(leaker), 10);
}

TEST(another_users_files_take_one_more_capability_and_deleted_ones_two)
{
	trace_private_copy(false, CAP(DAC_READ_SEARCH));
	trace_private_copy(true, CAP(DAC_READ_SEARCH) | CAP(CHECKPOINT_RESTORE));
}

TEST(block_io_alone_needs_no_access_to_processes)
{
	if (is_paranoid())
		skip_because("this kernel allows perf events only with CAP_SYS_ADMIN");
	child_expect(sandbox_start((struct sandbox){ .capabilities = CAP(BPF) | CAP(PERFMON) |
								     CAP(SYS_RESOURCE) },
				   SERVE("--duration", "1ms")),
		     0);
}

static size_t count_descriptors(struct served served)
{
	return arrlenu(files_matching(scope_printf("/proc/%d/fd/*", child_pid(served.child))));
}

TEST(containers_that_ended_leave_nothing_open_and_share_their_stacks)
{
	const char *image = leaker_image(), *cgroup = cgroup_new(NULL, "service");
	struct served served = served_start("--cgroup", cgroup, "--max-overhead", "off");
	size_t idle = count_descriptors(served);
	const char *stack = "stack=";

	for (int run = 0; run < 3; run++) {
		struct child *leaker =
			start_leaker((struct sandbox){ .root = image_mount(image) }, "5");
		const char *page;

		workload_step(move_in(leaker, cgroup, served.child));
		page = AWAIT_METRIC(served, 5, "tideline_site_live_blocks", stack);
		stack = strstr(page, "stack=");
		stack = scope_printf("%.*s", (int)strcspn(stack, "}"), stack);
		child_expect(leaker, 0);
		AWAIT_METRIC(served, 0, "tideline_targets");
	}
	for (int tries = 0; tries < 300 && count_descriptors(served) > idle; tries++)
		usleep(100000);
	assert_in_range(count_descriptors(served), 1, idle);
	served_stop(served);
}

static int private_mounts(void **state __attribute__((unused)))
{
	if (in_guest())
		file_fill(PARANOID, "2");
	return enter_private_mounts();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(two_overlays_of_one_layer_count_once),
		SCOPED_TEST(a_sidecar_with_the_least_capabilities_follows_restarts),
		SCOPED_TEST(perf_events_without_sys_admin_work_or_name_it),
		SCOPED_TEST(block_io_alone_needs_no_access_to_processes),
	};
	/* No kernel makes a difference to these, and each start of tideline is slow in a guest. */
	const struct CMUnitTest host_tests[] = {
		SCOPED_TEST(a_container_is_traced_from_the_host_without_its_monitor),
		SCOPED_TEST(a_cgroup_of_v2_is_followed_as_processes_come),
		SCOPED_TEST(a_cgroup_of_v1_is_followed_as_processes_come),
		SCOPED_TEST(the_hosts_namespace_is_no_pod),
		SCOPED_TEST(a_missing_capability_is_named),
		SCOPED_TEST(a_link_does_not_lead_out_of_the_targets_root),
		SCOPED_TEST(another_users_files_take_one_more_capability_and_deleted_ones_two),
		SCOPED_TEST(containers_that_ended_leave_nothing_open_and_share_their_stacks),
		SCOPED_TEST(two_overlays_of_one_layer_count_once_with_perf_events),
		SCOPED_TEST(perf_events_need_only_their_documented_capabilities),
	};

	return run_group(tests, private_mounts) + (in_guest() ? 0 : run_group(host_tests, NULL));
}

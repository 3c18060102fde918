/* A target runs as it would untraced, whatever it does and however the tracer ends. */
#include "tests/support/traced.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/mapping.h"

#define OWN_POOL \
	"--alloc", "pool_get:size=2,pool=objects", "--free", "pool_put:address=2,pool=objects"

TEST(a_pool_may_throw_jump_and_switch_stacks)
{
	struct traced traced = traced_attach(WORKLOAD("own_pool"), ARGS(OWN_POOL));
	const cJSON *report = traced_finish(traced), *objects = pool_named(report, "objects");

	assert_contains(child_out(traced.target), "caught\ncaught\ncaught\nresumed\n");
	assert_int_equal(sum_sites(objects, "returns_its_objects").allocs, 100);
	assert_int_equal(sum_sites(objects, "retries_from_deeper").allocs, 1);
	assert_live(objects, "leaks_one", 1, 48);
	assert_live(objects, "jumps", 1, 16);
	assert_int_equal(int_at(objects, "live_blocks"), 2);
	/* The slab is the heap's, and is shown apart from the objects in it. */
	assert_live(pool_named(report, "heap"), "returns_its_objects", 1, 1 << 20);
}

TEST(a_function_that_is_not_there_is_named)
{
	struct traced traced = traced_attach(WORKLOAD("nested_pool"), ARGS("--free", "outer_putt"));

	traced_finish(traced);
	assert_contains(child_err(traced.tracer), "warning: outer_putt");
	assert_contains(child_err(traced.tracer), "outer_putt was not traced");
}

static bool has_links_to(const struct child *tracer, const char *path)
{
	return strstr(output_of(ARGS("sh", "-c", "cat /proc/$0/fdinfo/* 2>/dev/null; true",
				     child_pid_text(tracer))),
		      path);
}

TEST(an_unloaded_library_loses_its_probes)
{
	struct traced traced = traced_launch(
		WORKLOAD("reloader", build_path("tests/workloads/libfake_hal.so")), NULL);

	if (!has_links_to(traced.tracer, "libc.so"))
		skip_because("this kernel does not list the files of its probes");
	assert_true(has_links_to(traced.tracer, "libfake_hal.so"));
	workload_step(traced.target);
	assert_false(has_links_to(traced.tracer, "libfake_hal.so"));
	workload_step(traced.target);
	assert_true(has_links_to(traced.tracer, "libfake_hal.so"));
	traced_finish(traced);
}

static int ignore_children(void)
{
	return signal(SIGCHLD, SIG_IGN) == SIG_ERR ? -1 : 0;
}

TEST(the_commands_status_survives_an_ignored_sigchld)
{
	child_expect(child_start_after(ignore_children,
				       TIDELINE("record", "-o", "/dev/null", "--duration", "1ms",
						"--", "sh", "-c", "sleep 1; exit 7")),
		     7);
}

/* The shell must see the job stop, and `fg` must get it going again. */
TEST(a_command_can_be_suspended_and_resumed)
{
	const char *job =
		scope_printf("%s record -o /dev/null -- sh -c 'kill -TSTP 0; echo resumed'",
			     build_path("tideline"));
	const char *said;

	if (in_guest())
		skip_because("the guest has no terminals");
	said = output_of(ARGS("script", "-qec",
			      scope_printf("bash -mc \"%s; echo stopped; fg\"", job), "/dev/null"));
	assert_contains(said, "stopped");
	assert_contains(strstr(said, "stopped"), "resumed\r");
}

TEST(an_unknown_malloc_may_switch_stacks)
{
	const cJSON *report = traced_finish(traced_attach(WORKLOAD("yielding_malloc"), NULL));

	assert_live(pool_named(report, "heap"), "leaks", 1, 40);
}

/* While another tracer has return probes on the same functions, which the kernel then applies. */
TEST(counts_are_the_same_without_return_probes)
{
	struct traced other = traced_attach(WORKLOAD("heap_calls"), NULL);
	struct child *target = workload_start(WORKLOAD("heap_calls"));
	const cJSON *without = pool_named(
		traced_finish(traced_attach_to(target, ARGS("--no-return-probes"))), "heap");
	const cJSON *with = pool_named(traced_finish(other), "heap");

	assert_true(int_at(with, "allocs") > 10);
	assert_int_equal(int_at(without, "lost"), 0);
	assert_int_equal(int_at(without, "allocs"), int_at(with, "allocs"));
	assert_int_equal(int_at(without, "live_bytes"), int_at(with, "live_bytes"));
}

TEST(a_stack_passes_through_a_pending_return_probe)
{
	struct traced traced =
		traced_attach(WORKLOAD("nested_pool"), ARGS("--alloc", "outer_get:nothrow"));
	const cJSON *report = traced_finish(traced);

	assert_live(pool_named(report, "custom"), "asks", 50, 500);
	assert_false(bool_at(site_of(pool_named(report, "heap"), "asks"), "truncated"));
	assert_live(pool_named(report, "heap"), "asks", 50, 1000);
}

TEST(a_seccomp_allow_list_does_not_kill_it)
{
	assert_live(pool_named(traced_finish(traced_attach(WORKLOAD("confined"), NULL)), "heap"),
		    "leaks", 100, 4000);
}

struct comparison {
	const char *in_file; /* part of its path */
	int memory_fd;
	int changed;
};

static void compare_with_file(void *context, const struct mapping *mapping)
{
	struct comparison *comparison = context;
	size_t size = mapping->end - mapping->start, file_size;
	char *file, *memory;

	if (!mapping->executable || !mapping->inode || !strstr(mapping->path, comparison->in_file))
		return;
	file = file_contents(mapping->path, &file_size);
	size = MIN(size, file_size - mapping->offset);
	memory = xcalloc(1, size);
	assert_int_equal(pread(comparison->memory_fd, memory, size, mapping->start), size);
	comparison->changed += memcmp(memory, file + mapping->offset, size) != 0;
	free(memory);
}

static bool has_breakpoints(const struct child *target, const char *in_file)
{
	struct comparison comparison = {
		in_file,
		.memory_fd = open(scope_printf("/proc/%d/mem", child_pid(target)), O_RDONLY)
	};

	assert_int_equal(mapping_each(child_pid(target), compare_with_file, &comparison), 0);
	close(comparison.memory_fd);
	return comparison.changed;
}

/* The tracer is stopped, which makes the moment in which it has yet to notice last. */
TEST(a_library_that_is_rewritten_in_place_gets_no_stale_breakpoints)
{
	const char *library = temp_path("rewritten.so");
	struct traced traced;
	struct child *writer;

	output_of(ARGS("cp", build_path("tests/workloads/libfake_hal.so"), library));
	traced = traced_attach(WORKLOAD("reloader", library), NULL);
	assert_true(has_breakpoints(traced.target, library));
	child_signal(traced.tracer, SIGSTOP);
	child_await_stop(traced.tracer);
	workload_step(traced.target);
	writer = child_start(ARGS("sh", "-c", "echo opening; cat $0 >$1",
				  build_path("tests/workloads/libplugin_first.so"), library));
	child_await_out(writer, "opening");
	usleep(100000);
	assert_true(child_is_running(writer));
	child_signal(traced.tracer, SIGCONT);
	child_expect(writer, 0);
	workload_step(traced.target);
	assert_false(has_breakpoints(traced.target, library));
	traced_finish(traced);
}

TEST(a_file_system_can_be_unmounted_once_its_process_has_exited)
{
	const char *disk = temp_path("disk"), *program = temp_path("disk/leaker");
	struct child *stays = workload_start(WORKLOAD("leaker", "1")), *leaves, *tracer;
	int tries = 0;

	assert_return_code(mkdir(disk, 0700), errno);
	assert_return_code(enter_private_mounts(), errno);
	assert_return_code(mount("programs", disk, "tmpfs", 0, NULL), errno);
	output_of(ARGS("cp", build_path("tests/workloads/leaker"), program));
	leaves = workload_start(ARGS(program, "1"));
	tracer = child_start(TIDELINE("record", "-o", temp_path("both.tide"), "-p",
				      scope_printf("%d,%d", child_pid(stays), child_pid(leaves))));
	child_await_err(tracer, "tideline: tracing");
	workload_step(leaves);
	child_expect(leaves, 0);
	/* Files that are merely idle are kept for 5 s. */
	while (umount(disk) && ++tries < (in_guest() ? 4000 : 400))
		usleep(10000);
	assert_int_equal(umount2(disk, MNT_DETACH), -1);
	child_expect(stays, 0);
	assert_contains(child_err(child_expect(tracer, 0)), "leaker.c:");
}

/* Adds the ids that a process's descriptors name under `label`, as "prog_id:". */
static void collect_ids(const struct child *tracer, const char *label, uint32_t **ids)
{
	const char *info = output_of(ARGS("sh", "-c", "cat /proc/$0/fdinfo/* 2>/dev/null; true",
					  child_pid_text(tracer)));

	while ((info = strstr(info, label)))
		arrput(*ids, strtoul(info += strlen(label), NULL, 10));
}

static void assert_all_gone(uint32_t *ids, int (*open_by_id)(uint32_t id))
{
	uint64_t deadline_ns = clock_now_ns() + 60 * NS_PER_SEC;

	assert_true(arrlen(ids) > 0);
	array_for_each(id, ids) {
		for (int fd; (fd = open_by_id(*id)) >= 0; usleep(10000)) {
			close(fd);
			assert_true(clock_now_ns() < deadline_ns);
		}
	}
	arrfree(ids);
}

/* KILL_CYCLES=200 makes it a soak. */
TEST(killing_the_tracer_at_any_moment_leaves_nothing_behind)
{
	long cycles = strtol(getenv("KILL_CYCLES") ?: in_guest() ? "1" : "10", NULL, 10);
	struct child *target = workload_start(WORKLOAD("busy", in_guest() ? "1" : "3"));
	uint32_t *programs = NULL, *maps = NULL;
	uint64_t seed = 5;

	for (long cycle = 0; cycle < cycles; cycle++) {
		struct child *tracer = child_start(TIDELINE("record", "-o", "/dev/null", "--attach",
							    cycle % 10 == 5 ? "perf" : "auto", "-p",
							    child_pid_text(target)));

		/* Half of them die while they are still attaching. */
		if (cycle % 2 == 0)
			child_await_err(tracer, "tideline: tracing");
		if (cycle == 0)
			assert_true(has_breakpoints(target, ""));
		usleep(test_random(&seed) % 300000);
		collect_ids(tracer, "prog_id:", &programs);
		collect_ids(tracer, "map_id:", &maps);
		child_signal(tracer, SIGKILL);
		child_expect(tracer, 128 + SIGKILL);
		assert_false(has_breakpoints(target, ""));
	}
	assert_all_gone(programs, bpf_prog_get_fd_by_id);
	assert_all_gone(maps, bpf_map_get_fd_by_id);
	workload_step(target);
	child_expect(target, 0);
}

TEST(a_busy_heap_is_traced_in_windows_and_left_unprobed_between_them)
{
	struct traced traced =
		traced_attach(WORKLOAD("busy", "1", "1000"), ARGS("--max-overhead", "1%"));
	const cJSON *report, *heap;

	child_await_err(traced.tracer, "--max-overhead off");
	for (int tries = 0; has_breakpoints(traced.target, "libc.so"); tries++) {
		assert_true(tries < 100);
		usleep(200000);
	}
	report = traced_interrupt(traced);
	heap = pool_named(report, "heap");
	assert_int_equal(cJSON_GetArraySize(json_at(heap, "windows")), 1);
	assert_int_equal(sum_sites(heap, "leaks").live_blocks, sum_sites(heap, "leaks").allocs);
	assert_in_range(sum_sites(heap, "borrows").live_blocks, 0, 64);
	assert_true(cJSON_IsNull(json_at(pool_named(report, "mmap"), "windows")));
}

TEST(at_its_memory_cap_the_tracer_begins_a_new_window)
{
	struct traced traced;

	if (in_guest())
		skip_because("a million traced calls take minutes there");
	traced = traced_attach(WORKLOAD("busy", "1", "1"),
			       ARGS("--max-overhead", "off", "--max-memory", "32MiB"));
	child_await_err(traced.tracer, "memory cap");
	sleep(1);
	assert_true(cJSON_GetArraySize(
			    json_at(pool_named(traced_interrupt(traced), "heap"), "windows")) >= 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_pool_may_throw_jump_and_switch_stacks),
		SCOPED_TEST(a_function_that_is_not_there_is_named),
		SCOPED_TEST(the_commands_status_survives_an_ignored_sigchld),
		SCOPED_TEST(a_command_can_be_suspended_and_resumed),
		SCOPED_TEST(an_unloaded_library_loses_its_probes),
		SCOPED_TEST(a_library_that_is_rewritten_in_place_gets_no_stale_breakpoints),
		SCOPED_TEST(a_file_system_can_be_unmounted_once_its_process_has_exited),
		SCOPED_TEST(an_unknown_malloc_may_switch_stacks),
		SCOPED_TEST(counts_are_the_same_without_return_probes),
		SCOPED_TEST(a_stack_passes_through_a_pending_return_probe),
		SCOPED_TEST(a_seccomp_allow_list_does_not_kill_it),
		SCOPED_TEST(killing_the_tracer_at_any_moment_leaves_nothing_behind),
		SCOPED_TEST(a_busy_heap_is_traced_in_windows_and_left_unprobed_between_them),
		SCOPED_TEST(at_its_memory_cap_the_tracer_begins_a_new_window),
	};

	return run_group(tests, NULL);
}

/* What stands in the way of tracing: `check` lists it, and `record` refuses in one line. */
#include "tests/support/traced.h"

#include <sys/mount.h>
#include <unistd.h>

/* The kernel's limit on process ids, which none reaches. */
#define NO_SUCH_PID "4194304"

static int hide_btf(void)
{
	return enter_private_mounts() ?: mount("empty", "/sys/kernel/btf", "tmpfs", 0, NULL);
}

static const char *allocating_target(void)
{
	return child_pid_text(workload_start(WORKLOAD("mstx_calls")));
}

/* Static and stripped. */
static const char *target_without_allocator(void)
{
	return child_pid_text(workload_start(ARGS("busybox", "sh", "-c", "echo ready; read line")));
}

static void assert_record_refuses(int (*prepare)(void), const char *pid, const char *cause,
				  const char *remedy)
{
	const char *capture = temp_path("refused.tide");

	assert_refusal(child_start_after(prepare, TIDELINE("record", "-o", capture, "-p", pid)), 1,
		       cause, remedy);
	assert_int_equal(access(capture, F_OK), -1);
}

static void assert_check_fails(int (*prepare)(void), const char *const *argv, const char *remedy)
{
	struct child *check = child_expect(child_start_after(prepare, argv), 1);

	assert_contains(scope_printf("%s%s", child_out(check), child_err(check)), remedy);
}

TEST(check_passes_for_root)
{
	const char *output = output_of(TIDELINE("check"));

	assert_contains(output, "privileges");
	assert_contains(output, "BTF");
}

TEST(check_lists_what_it_would_probe)
{
	const char *output = output_of(TIDELINE("check", "-p", allocating_target()));

	assert_contains(output, "libc.so");
	assert_contains(output, "malloc");
	assert_contains(output, "libms_tools_ext.so");
}

TEST(a_missing_process_is_named)
{
	assert_record_refuses(NULL, NO_SUCH_PID, NO_SUCH_PID, "ps");
	assert_check_fails(NULL, TIDELINE("check", "-p", NO_SUCH_PID), NO_SUCH_PID);
}

TEST(missing_privileges_are_explained)
{
	assert_record_refuses(become_nobody, allocating_target(), "root", "sudo");
	assert_check_fails(become_nobody, TIDELINE("check"), "sudo");
}

TEST(missing_btf_is_explained)
{
	assert_record_refuses(hide_btf, allocating_target(), "no BTF", "CONFIG_DEBUG_INFO_BTF");
	assert_check_fails(hide_btf, TIDELINE("check"), "CONFIG_DEBUG_INFO_BTF");
}

TEST(a_target_without_an_allocator_is_explained)
{
	const char *pid = target_without_allocator();

	assert_record_refuses(NULL, pid, "no allocator", "symbol");
	assert_check_fails(NULL, TIDELINE("check", "-p", pid), "no allocator");
}

TEST(a_missing_command_is_named)
{
	struct child *tracer = child_start(
		TIDELINE("record", "-o", temp_path("none.tide"), "--", "no-such-command"));

	assert_int_not_equal(child_wait(tracer), 0);
	assert_contains(child_err(tracer), "no-such-command");
	assert_int_equal(access(temp_path("none.tide"), F_OK), -1);
}

TEST(wrong_calls_exit_with_2)
{
	child_expect(child_start(TIDELINE("record")), 2);
	child_expect(child_start(TIDELINE("record", "-p", "x")), 2);
	child_expect(child_start(TIDELINE("record", "-p", NO_SUCH_PID, "--duration", "soon")), 2);
	child_expect(child_start(TIDELINE("record", "-p", NO_SUCH_PID, "--attach", "glue")), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(check_passes_for_root),
		SCOPED_TEST(check_lists_what_it_would_probe),
		SCOPED_TEST(a_missing_process_is_named),
		SCOPED_TEST(missing_privileges_are_explained),
		SCOPED_TEST(missing_btf_is_explained),
		SCOPED_TEST(a_target_without_an_allocator_is_explained),
		SCOPED_TEST(a_missing_command_is_named),
		SCOPED_TEST(wrong_calls_exit_with_2),
	};

	return run_group(tests, NULL);
}

/* A report says when another tool keeps MSTX's calls from the hook. */
#include "bpf/hook_call.h"
#include "tests/support/traced.h"

#define PROFILER build_path("tests/workloads/libfake_profiler.so")

static bool has_notice(struct traced traced)
{
	return strstr(json_shown(traced_finish(traced)), "Another tool has MSTX");
}

static void assert_told(bool is_told, const char *variable, const char *library)
{
	const char *const *command =
		ARGS("env", "FAKE_PROFILER_MEMORY=1", scope_printf("%s=%s", variable, library),
		     build_path("tideline"), "env", build_path("tests/workloads/client_atb"));

	assert_int_equal(has_notice(traced_attach(command, NULL)), is_told);
	assert_int_equal(has_notice(traced_launch(command, NULL)), is_told);
}

TEST(a_preloaded_memory_tool_is_named)
{
	assert_told(true, "LD_PRELOAD", PROFILER);
}

TEST(a_named_tool_is_known_by_its_contents)
{
	output_of(ARGS("cp", PROFILER, temp_path(HOOK_FILE_NAME)));
	assert_told(true, "MSTX_INJECTION_PATH", temp_path(HOOK_FILE_NAME));
	assert_told(false, "MSTX_INJECTION_PATH", build_path(HOOK_FILE_NAME));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_preloaded_memory_tool_is_named),
		SCOPED_TEST(a_named_tool_is_known_by_its_contents),
	};

	return run_group(tests, NULL);
}

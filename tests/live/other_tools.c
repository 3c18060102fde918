/* A late attach says when another tool keeps MSTX's calls from the hook. */
#include "bpf/hook_call.h"
#include "tests/support/traced.h"

#define PROFILER build_path("tests/workloads/libfake_profiler.so")

static bool is_told(const char *variable, const char *library)
{
	const cJSON *report = traced_finish(traced_attach(
		ARGS("env", "FAKE_PROFILER_MEMORY=1", scope_printf("%s=%s", variable, library),
		     build_path("tideline"), "env", build_path("tests/workloads/client_atb")),
		NULL));

	return strstr(json_shown(report), "Another tool has MSTX");
}

TEST(a_preloaded_memory_tool_is_named)
{
	assert_true(is_told("LD_PRELOAD", PROFILER));
}

TEST(a_named_tool_is_known_by_its_contents)
{
	output_of(ARGS("cp", PROFILER, temp_path(HOOK_FILE_NAME)));
	assert_true(is_told("MSTX_INJECTION_PATH", temp_path(HOOK_FILE_NAME)));
	assert_false(is_told("MSTX_INJECTION_PATH", build_path(HOOK_FILE_NAME)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_preloaded_memory_tool_is_named),
		SCOPED_TEST(a_named_tool_is_known_by_its_contents),
	};

	return run_group(tests, NULL);
}

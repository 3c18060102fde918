/* `tideline env`, and the built hook library in programs that it starts. */

#include "bpf/hook_call.h"
#include "tests/support/child.h"

/* Whatever the tests themselves were started with is dropped. */
#define WITH(...)                                                                              \
	ARGS("env", "-u", "LD_PRELOAD", "-u", "PYTHONPATH", "-u", "MSTX_INJECTION_PATH", "-u", \
	     "NVTX_INJECTION64_PATH", __VA_ARGS__)
#define ENV	 build_path("tideline"), "env"
#define ATB	 build_path("tests/workloads/client_atb")
#define PROFILER build_path("tests/workloads/libfake_profiler.so")

static const char *set(const char *name, const char *value)
{
	return scope_printf("%s=%s", name, value);
}

static const char *real(const char *path)
{
	char *resolved = xchecked(realpath(path, NULL));

	scope_defer(free, resolved);
	return resolved;
}

TEST(the_users_preloads_stay_and_the_gate_opens)
{
	const char *hook = real(build_path(HOOK_FILE_NAME));

	assert_string_equal(output_of(WITH("LD_PRELOAD=libm.so.6 libc.so.6:", ENV, ENV, "--",
					   "printenv", "LD_PRELOAD", "MSTX_INJECTION_PATH")),
			    scope_printf("libm.so.6:libc.so.6:%s\n%s\n", hook, hook));
}

TEST(eval_gives_back_any_value)
{
	const char *odd = "/a b/'\"$(false)`\\\n:";
	const char *script = "eval \"$(\"$0\" env)\"; printf %s \"$PYTHONPATH\"";

	assert_string_equal(
		output_of(WITH(set("PYTHONPATH", odd), "sh", "-c", script, build_path("tideline"))),
		scope_printf("%s:%s", odd, real(build_path("python"))));
}

TEST(env_files_are_quoted_as_their_readers_expect)
{
	struct child *broken = child_start(WITH("PYTHONPATH=a\nb", ENV, "--format", "docker"));

	assert_contains(output_of(WITH("PYTHONPATH=a \"$b", ENV, "--format", "systemd")),
			"\nPYTHONPATH=\"a \\\"\\$b:/");
	assert_contains(output_of(WITH("PYTHONPATH=a \"$b", ENV, "--format", "docker")),
			"\nPYTHONPATH=a \"$b:/");
	assert_string_equal(child_out(child_expect(broken, 1)), "");
	assert_contains(child_err(child_expect(child_start(ARGS(ENV, "-f", "csh")), 2)), "docker");
}

TEST(a_command_keeps_its_options_and_its_status)
{
	child_expect(child_start(ARGS(ENV, "sh", "-c", "exit 7")), 7);
	child_expect(child_start(ARGS(ENV, "--", temp_path("missing"))), 127);
}

TEST(the_library_is_found_when_installed_and_missed_when_absent)
{
	const char *program = temp_path("bin/tideline"), *folder = temp_path("lib/tideline");

	output_of(ARGS("mkdir", "-p", temp_path("bin"), folder));
	output_of(ARGS("cp", build_path("tideline"), program));
	assert_contains(child_err(child_expect(child_start(ARGS(program, "env")), 1)),
			HOOK_FILE_NAME);
	output_of(ARGS("cp", build_path(HOOK_FILE_NAME), folder));
	assert_contains(output_of(ARGS(program, "env")), "/lib/tideline/" HOOK_FILE_NAME);
}

TEST(the_clients_are_served_and_unharmed)
{
	assert_string_equal(output_of(WITH(ATB)), "ready\nrefused\n");
	assert_string_equal(output_of(WITH(ENV, ATB)), "ready\nserved\n");
	output_of(WITH(ENV, build_path("tests/workloads/client_torch_npu")));
	output_of(WITH(ENV, build_path("tests/workloads/client_mindspore")));
	output_of(WITH(ENV, build_path("tests/workloads/client_nvtx")));
	/* Built with ASan, which is particular about preloads. */
	output_of(WITH(ENV, build_path("tests/unit/hook_env"), "--exit"));
}

#define PROFILED "ready\nprofiler: start graph\nprofiler: end\nprofiler: mark done\n"

TEST(a_profiler_before_or_after_the_hook_still_gets_its_calls)
{
	const char *after = scope_printf("%s:%s", build_path(HOOK_FILE_NAME), PROFILER);

	assert_string_equal(output_of(WITH(set("LD_PRELOAD", PROFILER), ENV, ATB)),
			    PROFILED "served\n");
	assert_string_equal(output_of(WITH(set("LD_PRELOAD", after), ATB)), PROFILED "served\n");
}

TEST(a_second_copy_of_the_hook_is_not_chained)
{
	output_of(ARGS("cp", build_path(HOOK_FILE_NAME), temp_path("")));
	assert_string_equal(output_of(WITH(set("LD_PRELOAD", temp_path(HOOK_FILE_NAME)), ENV, ATB)),
			    "ready\nserved\n");
}

TEST(a_memory_tool_or_a_named_tool_has_mstx_to_itself)
{
	struct child *named = child_start(WITH(set("MSTX_INJECTION_PATH", PROFILER), ENV, ATB));

	assert_string_equal(child_out(child_expect(named, 0)), PROFILED "refused\n");
	assert_contains(child_err(named), "MSTX_INJECTION_PATH names another tool");
	assert_string_equal(
		output_of(WITH("FAKE_PROFILER_MEMORY=1", set("LD_PRELOAD", PROFILER), ENV, ATB)),
		"profiler: heap\n" PROFILED "refused\n");
}

TEST(another_tool_is_known_by_its_contents_and_not_by_its_name)
{
	const char *copy = temp_path(HOOK_FILE_NAME), *named = set("MSTX_INJECTION_PATH", copy);

	output_of(ARGS("cp", PROFILER, copy));
	assert_contains(child_err(child_expect(child_start(WITH(named, ENV)), 0)), "another tool");
	output_of(ARGS("cp", build_path(HOOK_FILE_NAME), copy));
	assert_string_equal(child_err(child_expect(child_start(WITH(named, ENV)), 0)), "");
}

TEST(the_library_loads_into_old_systems)
{
	const char *needs =
		output_of(ARGS("readelf", "--version-info", build_path(HOOK_FILE_NAME)));

	assert_contains(needs, "GLIBC_2.");
	for (const char *at = needs; (at = strstr(at, "GLIBC_2.")); at++)
		assert_in_range(strtol(at + strlen("GLIBC_2."), NULL, 10), 0, 17);
}

TEST(the_python_module_works_with_and_without_the_hook)
{
	const char *script =
		"import asyncio, tideline\n"
		"@tideline.range('plain')\n"
		"def plain(x): return x + 1\n"
		"@tideline.range('waits')\n"
		"async def waits(): return plain(1)\n"
		"tideline.step()\n"
		"with tideline.step(), tideline.range('\\udc80'): tideline.mark('a\\0b')\n"
		"print(tideline.active(), asyncio.run(waits()), plain.__name__)\n";
	const char *path = set("PYTHONPATH", build_path("python"));

	assert_string_equal(output_of(WITH(ENV, "python3", "-Bc", script)), "True 2 plain\n");
	assert_string_equal(output_of(WITH(path, "python3", "-Bc", script)), "False 2 plain\n");
}

TEST(once_installed_the_python_module_needs_no_environment)
{
	const char *python = temp_path("venv/bin/python3");
	const char *script = "import tideline; tideline.step(); print(tideline.active())";

	output_of(ARGS("python3", "-m", "venv", "--without-pip", temp_path("venv")));
	child_expect(child_start(WITH(python, "-Bc", script)), 1);
	child_expect(child_start(WITH(ENV, python, "-Bm", "tideline")), 2);
	assert_contains(output_of(WITH(ENV, python, "-Bm", "tideline", "install")), "venv/lib");
	assert_string_equal(output_of(WITH(python, "-Bc", script)), "False\n");
	assert_string_equal(output_of(WITH(ENV, python, "-Bc", script)), "True\n");
}

TEST(a_python_range_is_open_only_while_its_code_runs)
{
	const char *script =
		"import asyncio, tideline, types\n"
		"tideline._hook = types.SimpleNamespace(\n"
		"    tideline_range_start=lambda name: print(end='(' + name.decode()),\n"
		"    tideline_range_end=lambda id: print(end=')'))\n"
		"@tideline.range('g')\n"
		"def numbers():\n"
		"    try: yield 1\n"
		"    except KeyError: yield 2\n"
		"@tideline.range('w')\n"
		"async def waits(): await asyncio.sleep(0)\n"
		"async def both(): await asyncio.gather(waits(), waits())\n"
		"each = numbers()\n"
		"print(next(each), each.throw(KeyError()), list(each))\n"
		"asyncio.run(both())\n"
		"tideline.step()\n";

	assert_string_equal(output_of(WITH(ENV, "python3", "-Bc", script)),
			    "(g)(g)(g)1 2 []\n(w)(w)(w)(w)(step start)");
}

int main(int argc, char **argv __attribute__((unused)))
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(the_users_preloads_stay_and_the_gate_opens),
		SCOPED_TEST(eval_gives_back_any_value),
		SCOPED_TEST(env_files_are_quoted_as_their_readers_expect),
		SCOPED_TEST(a_command_keeps_its_options_and_its_status),
		SCOPED_TEST(the_library_is_found_when_installed_and_missed_when_absent),
		SCOPED_TEST(the_clients_are_served_and_unharmed),
		SCOPED_TEST(a_profiler_before_or_after_the_hook_still_gets_its_calls),
		SCOPED_TEST(a_second_copy_of_the_hook_is_not_chained),
		SCOPED_TEST(a_memory_tool_or_a_named_tool_has_mstx_to_itself),
		SCOPED_TEST(another_tool_is_known_by_its_contents_and_not_by_its_name),
		SCOPED_TEST(the_library_loads_into_old_systems),
		SCOPED_TEST(the_python_module_works_with_and_without_the_hook),
		SCOPED_TEST(once_installed_the_python_module_needs_no_environment),
		SCOPED_TEST(a_python_range_is_open_only_while_its_code_runs),
	};

	return argc > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}

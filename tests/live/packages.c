/* Each way to install gives a tideline that finds leaks and its hook, away from the checkout. */
#include "tests/support/traced.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/version.h"
#include "bpf/hook_call.h"
#include "bpf/sampler_abi.h"

#define MAKE(...) output_of(ARGS("env", "-u", "MAKEFLAGS", "make", build_setting(), __VA_ARGS__))
#define ONE_FILE  build_path("static/tideline")

static void need_toolchain(void)
{
	if (in_guest())
		skip_because("the guest has no make");
}

/* Relative, as the Makefile's dependency files spell it. */
static const char *build_setting(void)
{
	const char *path = output_of(ARGS("realpath", "--relative-base=.", build_path(".")));

	return scope_printf("BUILD=%.*s", (int)strcspn(path, "\n"), path);
}

static const char *only_match(const char *pattern)
{
	const char *path;
	glob_t matches;

	assert_int_equal(glob(pattern, 0, NULL, &matches), 0);
	assert_int_equal(matches.gl_pathc, 1);
	path = scope_printf("%s", matches.gl_pathv[0]);
	globfree(&matches);
	return path;
}

/* Launches the workload as another user, who must be able to load all that goes into it. */
static void assert_main_job(const char *program)
{
	const char *script = "test -r \"$PYTHONPATH/tideline.py\" && "
			     "grep -q " HOOK_FILE_NAME " /proc/self/maps && "
			     "grep -q " SAMPLER_FILE_NAME " /proc/self/maps && exec \"$0\"";
	const char *workload = temp_path("stacks_cxx"), *capture = temp_path("job.tide");
	const cJSON *report, *pools, *pool;
	int64_t leaked = 0;

	output_of(ARGS("cp", build_path("tests/workloads/stacks_cxx"), workload));
	output_of(ARGS("env", "-C", "/", "-u", "PYTHONPATH", program, "record", "-o", capture,
		       "--sample", "1", "--user", "nobody", "--", "sh", "-c", script, workload));
	report = parse_json(output_of(ARGS(program, "report", "--json", capture)));
	pools = json_at(report, "pools");
	/* The shell and grep have heaps too. */
	cJSON_ArrayForEach(pool, pools)
		leaked += sum_sites(pool, "calls_new").live_bytes;
	assert_int_equal(leaked, sizeof(long));
}

TEST(an_install_works_and_uninstalls)
{
	const char *destination = scope_printf("DESTDIR=%s", temp_path("root"));

	need_toolchain();
	MAKE("install", destination, "PREFIX=/opt/tl");
	assert_main_job(temp_path("root/opt/tl/bin/tideline"));
	assert_contains(
		output_of(ARGS("man", "-M", temp_path("root/opt/tl/share/man"), "tideline")),
		"TIDELINE RECORD");
	assert_int_equal(
		access(temp_path("root/opt/tl/share/bash-completion/completions/tideline"), R_OK),
		0);
	MAKE("uninstall", destination, "PREFIX=/opt/tl");
	assert_string_equal(output_of(ARGS("find", temp_path("root"), "-type", "f")), "");
}

TEST(the_deb_works_and_names_its_libraries)
{
	const char *package;

	need_toolchain();
	MAKE("deb");
	package = only_match(build_path("tideline_" TIDELINE_VERSION "_*.deb"));
	assert_contains(output_of(ARGS("dpkg-deb", "--field", package, "Depends")), "libbpf1");
	output_of(ARGS("dpkg-deb", "--extract", package, temp_path("root")));
	assert_main_job(temp_path("root/usr/bin/tideline"));
}

static int with_one_file(void **state __attribute__((unused)))
{
	if (!in_guest())
		MAKE("static");
	return 0;
}

/* The target is outside the root, and so reached as a container's would be. */
TEST(the_one_file_traces_from_a_root_with_only_busybox)
{
	const char *script =
		"cd \"$0\" && mkdir -p proc sys tmp && cp \"$1\" \"$(command -v busybox)\" . && "
		"mount -t proc proc proc && mount -t sysfs sysfs sys && "
		"exec chroot . /busybox sh -c \"/tideline record -o /c -p $2 && /tideline report --json /c\"";
	struct child *target, *tracer;

	need_toolchain();
	assert_int_equal(mkdir(temp_path("root"), 0755), 0);
	target = workload_start(WORKLOAD("stacks_cxx"));
	tracer = child_start_after(enter_private_mounts, ARGS("sh", "-c", script, temp_path("root"),
							      ONE_FILE, child_pid_text(target)));
	child_await_err(tracer, "tideline: tracing");
	child_expect(target, 0);
	assert_live(pool_named(parse_json(child_out(child_expect(tracer, 0))), "heap"), "calls_new",
		    1, sizeof(long));
}

static const char *place_with_mode(mode_t mode)
{
	const char *place = temp_path("place");

	need_toolchain();
	/* As /tmp is. */
	assert_int_equal(chmod(temp_path("."), 01777), 0);
	assert_int_equal(mkdir(place, 0), 0);
	assert_int_equal(chmod(place, mode), 0);
	return place;
}

static struct child *version_from(const char *place)
{
	return child_start(
		ARGS("env", scope_printf("TIDELINE_UNPACK_DIR=%s", place), ONE_FILE, "--version"));
}

TEST(the_one_file_serves_another_user_whatever_the_umask_and_mends_itself)
{
	const char *place = place_with_mode(0755), *wrapper = temp_path("wrapper");

	file_fill(wrapper,
		  scope_printf("#!/bin/sh\numask 077\nTIDELINE_UNPACK_DIR=%s exec %s \"$@\"\n",
			       place, ONE_FILE));
	assert_int_equal(chmod(wrapper, 0755), 0);
	output_of(ARGS(wrapper, "--version"));
	assert_int_equal(unlink(only_match(temp_path("place/*/" HOOK_FILE_NAME))), 0);
	assert_int_equal(truncate(only_match(temp_path("place/*/libc.so.6")), 1), 0);
	assert_main_job(wrapper);
	assert_string_equal(output_of(ARGS("find", place, "-perm", "/022")), "");
}

TEST(the_one_file_refuses_what_another_user_could_change)
{
	const char *place = place_with_mode(0777), *folder;

	assert_refusal(version_from(place), 1, "another user", "TIDELINE_UNPACK_DIR");
	assert_int_equal(chmod(place, 01777), 0);
	assert_string_equal(child_out(child_expect(version_from(place), 0)),
			    "tideline " TIDELINE_VERSION "\n");

	folder = only_match(temp_path("place/*"));
	assert_int_equal(chown(folder, NOBODY, NOBODY), 0);
	assert_refusal(version_from(place), 1, "not yours", "TIDELINE_UNPACK_DIR");
	assert_int_equal(chown(folder, 0, 0), 0);
	assert_int_equal(rename(folder, temp_path("elsewhere")), 0);
	assert_int_equal(symlink(temp_path("elsewhere"), folder), 0);
	assert_refusal(version_from(place), 1, "not yours", "TIDELINE_UNPACK_DIR");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(an_install_works_and_uninstalls),
		SCOPED_TEST(the_deb_works_and_names_its_libraries),
		SCOPED_TEST(the_one_file_traces_from_a_root_with_only_busybox),
		SCOPED_TEST(the_one_file_serves_another_user_whatever_the_umask_and_mends_itself),
		SCOPED_TEST(the_one_file_refuses_what_another_user_could_change),
	};

	return run_group(tests, with_one_file);
}

/* The preloaded sampler under real allocators: exact at --sample 1, and within its error above. */
#include "tests/support/traced.h"

#include <math.h>
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/served.h"

#define EVERY_BLOCK	  ARGS("--sample", "1")
#define UNDER_ENV(period) build_path("tideline"), "env", "--sample", period, "--"
#define SAMPLED		  build_path("tests/workloads/sampled")
#define PLAIN_LEAK	  "-O2", "-g", "-D_GNU_SOURCE", "-I.", "tests/sources/plain_leak.c"
#define JEMALLOC	  "libjemalloc.so.2"
#define TCMALLOC	  "libtcmalloc_minimal.so.4"
#define MIMALLOC	  "libmimalloc.so.2"

static void need_host(void)
{
	if (in_guest())
		skip_because("the guest has no compilers or other allocators");
}

static void forget_preload(void *unused __attribute__((unused)))
{
	unsetenv("LD_PRELOAD");
}

/* For all that the test starts, tideline too. */
static void preload(const char *library)
{
	need_host();
	setenv("LD_PRELOAD", library, true);
	scope_defer(forget_preload, NULL);
}

static const cJSON *launched(const char *const *argv, const char *const *options)
{
	const cJSON *report = traced_finish(traced_launch(argv, options));

	assert_nothing_lost(report);
	return report;
}

static const cJSON *assert_every_call_counts(const char *argument)
{
	const cJSON *report = launched(WORKLOAD("allocator_calls", argument), EVERY_BLOCK);
	const cJSON *heap = pool_named(report, "heap");

	assert_int_equal(int_at(heap, "sample_bytes"), 1);
	assert_int_equal(int_at(heap, "live_bytes_error"), 0);
	assert_live(heap, "leaks_by_c", 6, 1011111);
	assert_live(heap, "leaks_by_new", 8, 1111 + 1792 + (1 << 20));
	assert_live(heap, "balances", 0, 0);
	assert_int_equal(sum_sites(heap, "balances").allocs, 4 * 11);
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);
	assert_null(strstr(json_shown(json_at(report, "notices")), "sampler"));
	assert_null(strstr(json_shown(heap), "libtideline_sampler"));
	return heap;
}

/* At twice the 95% bound, a sound estimate fails less than once in 10,000 runs. */
static void assert_estimate(const cJSON *heap, const char *function, int64_t bytes, int64_t size)
{
	const cJSON *site = site_of(heap, function);
	int64_t error = int_at(site, "live_bytes_error");

	assert_int_equal(frame_index(site, function), 0);
	assert_in_range(llabs(int_at(site, "live_bytes") - bytes), 0, 2 * error);
	assert_in_range(llabs(int_at(site, "live_blocks") * size - bytes), 0, 3 * error);
	assert_in_range(error, 1, bytes / 2);
}

static void assert_estimates_hold(void)
{
	const cJSON *heap =
		pool_named(launched(ARGS(SAMPLED, "mix"), ARGS("--sample", "4k")), "heap");
	int64_t rounds = 4 * (in_guest() ? 2 : 100);

	assert_int_equal(int_at(heap, "sample_bytes"), 4096);
	assert_estimate(heap, "keeps_small", rounds * 1000 * 40, 40);
	assert_estimate(heap, "keeps_medium", rounds * 20 * 3000, 3000);
	assert_live(heap, "keeps_large", rounds, rounds * 200000);
	assert_live(heap, "churns", 0, 0);
	assert_in_range(sum_sites(heap, "churns").allocs, rounds * 1500, rounds * 3000);
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);
}

TEST(glibc)
{
	assert_every_call_counts(NULL);
	assert_estimates_hold();
}

TEST(jemalloc)
{
	preload(JEMALLOC);
	assert_live(assert_every_call_counts(NULL), "leaks_by_mallocx", 1, 4000);
	assert_estimates_hold();
}

TEST(tcmalloc)
{
	preload(TCMALLOC);
	assert_every_call_counts(NULL);
	assert_estimates_hold();
}

TEST(mimalloc)
{
	preload(MIMALLOC);
	assert_every_call_counts("without-throwing");
	assert_estimates_hold();
}

TEST(failures_keep_their_blocks_and_errno)
{
	const cJSON *heap = pool_named(launched(ARGS(SAMPLED, "quirks"), EVERY_BLOCK), "heap");

	assert_live(heap, "fails_to_resize", 1, 500);
	assert_live(heap, "leaves_nothing", 0, 0);
	assert_int_equal(sum_sites(heap, "leaves_nothing").allocs, 4);
}

TEST(cxx_that_a_c_program_loads_still_throws)
{
	struct traced traced = traced_launch(
		WORKLOAD("plugin_host", build_path("tests/workloads/libplugin_new.so")),
		EVERY_BLOCK);

	workload_step(traced.target);
	assert_live(pool_named(traced_finish(traced), "heap"), "plugin_news", 2, 4096 + 30);
	assert_contains(child_out(traced.target), "handled and caught\n");
}

TEST(children_are_sampled_through_fork_and_exec)
{
	const cJSON *report = launched(WORKLOAD("family"), EVERY_BLOCK), *pool;
	int64_t in_parent = 0, in_fork = 0, in_spawned = 0;

	cJSON_ArrayForEach(pool, json_at(report, "pools")) {
		in_parent += sum_sites(pool, "in_parent").live_bytes;
		in_fork += sum_sites(pool, "in_fork").live_bytes;
		in_spawned += sum_sites(pool, "in_spawned").live_bytes;
		assert_true(cJSON_IsNull(json_at(pool, "windows")));
	}
	assert_int_equal(in_parent, 200);
	assert_int_equal(in_fork, 200);
	assert_int_equal(in_spawned, 300);
}

TEST(a_later_attach_finds_the_earlier_blocks)
{
	struct traced traced = traced_attach(ARGS(UNDER_ENV("1"), SAMPLED, "twice"), NULL);
	const cJSON *heap, *inherited;

	workload_step(traced.target);
	heap = pool_named(traced_interrupt(traced), "heap");
	assert_contains(child_err(traced.tracer), "through its sampler");
	inherited = cJSON_GetArrayItem(json_at(heap, "sites"), 0);
	assert_true(bool_at(inherited, "inherited"));
	assert_int_equal(int_at(inherited, "live_bytes"), 10000 * 100);
	assert_live(heap, "keeps_medium", 20, 60000);
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);

	heap = pool_named(traced_interrupt(traced_attach_to(traced.target, NULL)), "heap");
	assert_int_equal(int_at(heap, "live_bytes"), 10000 * 100 + 60000);
}

TEST(a_sampled_process_can_still_be_traced_exactly)
{
	const cJSON *report = traced_finish(
		traced_attach(ARGS(UNDER_ENV("4k"), build_path("tests/workloads/allocator_calls")),
			      ARGS("--sample", "off", "--level", "heap")));
	const cJSON *heap = pool_named(report, "heap");

	assert_true(cJSON_IsNull(json_at(heap, "sample_bytes")));
	assert_live(heap, "leaks_by_c", 6, 1011111);
	assert_int_equal(sum_sites(heap, "balances").allocs, 4 * 11);
	assert_null(strstr(json_shown(heap), "libtideline_sampler"));
}

TEST(a_process_without_the_sampler_is_refused)
{
	const char *pid = child_pid_text(workload_start(ARGS(SAMPLED, "quirks")));
	struct child *check;

	assert_refusal(child_start(TIDELINE("record", "-o", temp_path("c"), "--sample", "512k",
					    "-p", pid)),
		       1, "has not loaded the sampler", "tideline env --sample");
	check = child_expect(child_start(TIDELINE("check", "--sample", "512k", "-p", pid)), 1);
	assert_contains(child_out(check), "MISSING  sampler");
	assert_contains(child_err(child_expect(
				child_start(TIDELINE("record", "--sample", "2g", "-p", pid)), 2)),
			"from 1 to 1g");
}

TEST(serve_samples_a_busy_process_without_windows_and_may_be_killed)
{
	struct child *target = workload_start(
		ARGS(UNDER_ENV("512k"), build_path("tests/workloads/busy"), "1", "10"));
	struct served served = served_start("-p", child_pid_text(target));
	const char *page;

	workload_step(target);
	do
		page = http_get(served.port, "/metrics");
	while (!(METRIC(page, "tideline_site_live_bytes", "leaks") > 0));
	assert_true(METRIC(page, "tideline_pool_sample_bytes") == 512 << 10);
	assert_true(METRIC(page, "tideline_pool_live_error_bytes") > 1 << 20);
	assert_true(METRIC(page, "tideline_site_live_error_bytes", "leaks") > 1 << 20);
	assert_true(METRIC(page, "tideline_pool_traced", "heap") == 1);
	assert_contains(output_of(TIDELINE("check", "-p", child_pid_text(target))),
			"sampler: one block in about 512 KiB");

	child_signal(served.child, SIGKILL);
	child_wait(served.child);
	workload_step(target);
	child_expect(target, 0);
}

static const char *built(const char *const *command)
{
	need_host();
	output_of(command);
	return temp_path("program");
}

#define BUILT(...) built(ARGS(__VA_ARGS__, "-o", temp_path("program")))

static void assert_heap_unseen(const char *const *argv, const char *reason)
{
	const cJSON *report = launched(argv, ARGS("--sample", "1", "--user", "nobody"));

	assert_null(find_with(json_at(report, "pools"), "name", "heap"));
	assert_contains(json_shown(json_at(report, "notices")), reason);
}

TEST(a_heap_that_cannot_be_sampled_is_not_shown_as_empty)
{
	const char *program = BUILT("cc", "-static", PLAIN_LEAK);

	assert_heap_unseen(ARGS(program), "static or set-id");
	assert_heap_unseen(ARGS("env", program), "static or set-id");
	assert_contains(child_out(child_expect(
				child_start(TIDELINE("check", "--sample", "1", "--", program)), 1)),
			"static or set-id");

	BUILT("cc", PLAIN_LEAK, "-l:libjemalloc.a", "-lm", "-lstdc++");
	assert_heap_unseen(ARGS(program), "does not reach the sampler");

	BUILT("cc", "-fsanitize=address", PLAIN_LEAK);
	assert_heap_unseen(
		ARGS("sh", "-c", "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 exec $0", program),
		"a sanitizer's");

	BUILT("cc", PLAIN_LEAK);
	assert_heap_unseen(ARGS("sh", "-c", "LD_PRELOAD=$1:$LD_PRELOAD exec $0", program, JEMALLOC),
			   "does not reach the sampler");
	assert_int_equal(chmod(program, 04755), 0);
	assert_heap_unseen(ARGS(program), "static or set-id");
}

TEST(an_allocator_under_other_names_is_pointed_out)
{
	const char *program =
		BUILT("cc", "-Dmalloc=je_malloc", "-Dcalloc=je_calloc", "-Drealloc=je_realloc",
		      "-Dfree=je_free", PLAIN_LEAK, "tests/sources/prefixed_allocator.c");

	assert_contains(json_shown(json_at(launched(ARGS(program), EVERY_BLOCK), "notices")),
			"under other names");
	BUILT("cc", "-Dmalloc=mi_malloc", PLAIN_LEAK, "-l:libmimalloc.so.2");
	assert_contains(json_shown(json_at(launched(ARGS(program), EVERY_BLOCK), "notices")),
			"under other names");
}

TEST(a_block_has_one_chance_however_many_wrappers_it_passes)
{
	preload(BUILT("cc", "-shared", "-fPIC", "-O2", "-fno-builtin",
		      "tests/sources/nested_allocator.c"));
	assert_estimates_hold();
}

TEST(a_plugin_of_a_c_program_keeps_its_own_new)
{
	const char *plugin = BUILT("c++", "-shared", "-fPIC", "-I.", "-Wl,-Bsymbolic-functions",
				   "tests/sources/own_new.cc");
	struct child *host = workload_start(
		ARGS(UNDER_ENV("1"), build_path("tests/workloads/plugin_host"), plugin));

	workload_step(host);
	child_expect(host, 0);
}

/* The library is named without its folder, so only the host's own search path finds it. */
static const char *notices_after_loading(const char *binding, const char *library)
{
	struct traced traced =
		traced_launch(ARGS("env", scope_printf("PLUGIN_BINDING=%s", binding),
				   build_path("tests/workloads/plugin_host"), library),
			      EVERY_BLOCK);

	workload_step(traced.target);
	return json_shown(json_at(traced_finish(traced), "notices"));
}

TEST(a_library_that_is_bound_past_the_sampler_is_pointed_out)
{
	const char *first = "libplugin_first.so";

	assert_null(strstr(notices_after_loading("usual", first), "sampler"));
	assert_contains(notices_after_loading("deep", first), "RTLD_DEEPBIND or dlmopen");
	assert_contains(notices_after_loading("apart", first), "RTLD_DEEPBIND or dlmopen");
}

TEST(an_allocator_that_is_loaded_late_is_pointed_out)
{
	const char *plugin =
		BUILT("cc", "-shared", "-fPIC", "-I.", "tests/workloads/libplugin_first.c",
		      "-Wl,--no-as-needed", scope_printf("-l:%s", TCMALLOC));

	assert_contains(notices_after_loading("usual", plugin), "because of libtcmalloc");
}

TEST(musl)
{
	assert_live(pool_named(launched(ARGS(BUILT("musl-gcc", PLAIN_LEAK)), EVERY_BLOCK), "heap"),
		    "leaks", 100, 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(glibc),
		SCOPED_TEST(jemalloc),
		SCOPED_TEST(tcmalloc),
		SCOPED_TEST(mimalloc),
		SCOPED_TEST(musl),
		SCOPED_TEST(a_block_has_one_chance_however_many_wrappers_it_passes),
		SCOPED_TEST(failures_keep_their_blocks_and_errno),
		SCOPED_TEST(cxx_that_a_c_program_loads_still_throws),
		SCOPED_TEST(a_plugin_of_a_c_program_keeps_its_own_new),
		SCOPED_TEST(a_library_that_is_bound_past_the_sampler_is_pointed_out),
		SCOPED_TEST(an_allocator_that_is_loaded_late_is_pointed_out),
		SCOPED_TEST(children_are_sampled_through_fork_and_exec),
		SCOPED_TEST(a_later_attach_finds_the_earlier_blocks),
		SCOPED_TEST(a_sampled_process_can_still_be_traced_exactly),
		SCOPED_TEST(a_process_without_the_sampler_is_refused),
		SCOPED_TEST(serve_samples_a_busy_process_without_windows_and_may_be_killed),
		SCOPED_TEST(a_heap_that_cannot_be_sampled_is_not_shown_as_empty),
		SCOPED_TEST(an_allocator_under_other_names_is_pointed_out),
	};

	return run_group(tests, NULL);
}

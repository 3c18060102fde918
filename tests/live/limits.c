/* The stated limits on what a target may say: at each it is whole, and past it cut or counted. */
#include "tests/support/traced.h"

#include <unistd.h>

#include "events/python_frames.h"
#include "tests/support/served.h"
#include "tests/support/sizes.h"

#define PYTHON(what) ARGS("/usr/bin/python3", "-B", "tests/workloads/python_limits.py", what)
#define POOLS	     ARGS("--level", "pools")

static void assert_mark_lengths(const cJSON *report, size_t limit)
{
	static const size_t sent[] = { 1023, 1024, 2047, 2048, 100000 };
	const cJSON *marks = json_at(report, "marks"), *mark;

	assert_int_equal(cJSON_GetArraySize(marks), ARRAY_SIZE(sent));
	cJSON_ArrayForEach(mark, marks) {
		const char *name = text_at(mark, "name");

		assert_int_equal(strlen(name), MIN(sent[*name - 'a'], limit));
	}
}

TEST(a_batch_of_65536_regions_is_whole_and_marks_are_cut_at_2047_bytes)
{
	const cJSON *report = traced_finish(traced_attach(WORKLOAD("mstx_limits", "65536"), POOLS));

	assert_nothing_lost(report);
	assert_live(pool_named(report, "many"), NULL, 65536, 65536L * 16);
	assert_mark_lengths(report, 2047);
}

TEST(the_rest_of_a_larger_batch_is_counted)
{
	const cJSON *report = traced_finish(traced_attach(WORKLOAD("mstx_limits", "70000"), POOLS));

	assert_int_equal(int_at(pool_named(report, "many"), "live_blocks"), 65536);
	assert_int_equal(int_at(pool_named(report, "many"), "lost"), 70000 - 65536);
	assert_int_equal(int_at(report, "lost.too_large"), 70000 - 65536);
}

TEST(through_the_hook_a_batch_has_no_limit_and_marks_are_cut_at_1023_bytes)
{
	const cJSON *report = traced_finish(traced_launch(WORKLOAD("mstx_limits", "70000"), POOLS));

	assert_nothing_lost(report);
	assert_int_equal(int_at(pool_named(report, "many"), "live_blocks"), 70000);
	assert_mark_lengths(report, 1023);
}

/* Only heap blocks can be forgotten. */
TEST(a_memory_cap_that_cannot_be_kept_ends_it_with_a_whole_capture)
{
	struct child *target = workload_start(
		TIDELINE("env", build_path("tests/workloads/mstx_limits"), "400000"));
	struct traced traced;

	workload_step(target);
	traced = traced_attach_to(target, ARGS("--max-memory", "32MiB"));
	assert_contains(child_err(child_expect(traced.tracer, 1)), "raise --max-memory");
	assert_true(bool_at(report_of(traced.capture), "complete"));
	child_expect(target, 0);
}

TEST(a_sixth_pool_of_ones_own_is_refused)
{
#define FIVE_POOLS                                                                      \
	"--alloc", "a:pool=1", "--alloc", "b:pool=2", "--alloc", "c:pool=3", "--alloc", \
		"d:pool=4", "--alloc", "e:pool=5"
	output_of(TIDELINE("record", "-o", "/dev/null", FIVE_POOLS, "--", "true"));
	assert_contains(child_err(child_expect(child_start(TIDELINE("record", FIVE_POOLS, "--alloc",
								    "f:pool=6", "--", "true")),
					       2)),
			"pools");
}

static const cJSON *traced_python(const char *const *argv)
{
	require_program(argv[0]);
	return traced_finish(traced_attach(argv, NULL));
}

/* The innermost Python frame of the one block of this size, or NULL. */
static const cJSON *python_frame(const cJSON *report, int64_t size)
{
	const cJSON *site;

	cJSON_ArrayForEach(site, json_at(pool_named(report, "heap"), "sites"))
		if (int_at(site, "live_bytes") == size)
			return find_with(json_at(site, "stack"), "module", PYTHON_MODULE);
	fail_with("no site holds %ld bytes", size);
}

TEST(long_python_names_are_cut_and_a_huge_line_table_gives_no_line)
{
	const cJSON *report = traced_python(PYTHON("texts"));

	assert_int_equal(strlen(text_at(python_frame(report, 70001), "function")), 512);
	assert_int_equal(strlen(text_at(python_frame(report, 70002), "function")), 512);
	assert_int_equal(strlen(text_at(python_frame(report, 70003), "file")), 2048);
	assert_int_equal(strlen(text_at(python_frame(report, 70004), "file")), 2048);
	assert_int_equal(int_at(python_frame(report, 70005), "line"), 10002);
	assert_true(cJSON_IsNull(json_at(python_frame(report, 70006), "line")));
}

TEST(python_code_past_128_mib_is_said_to_be_unnamed)
{
	const cJSON *report = traced_python(PYTHON("codes"));

	assert_contains(json_shown(json_at(report, "notices")), "128 MiB");
	assert_true(int_at(pool_named(report, "heap"), "live_bytes") >= 2000L * 70007);
}

TEST(a_python_thread_behind_4000_others_gets_no_wrong_frames)
{
	const cJSON *report = traced_python(PYTHON("threads"));
	const cJSON *oldest = python_frame(report, 70008);

	assert_string_equal(text_at(python_frame(report, 70009), "function"), "f");
	assert_true(!oldest || has_text(oldest, "function", "f"));
}

TEST(a_late_attach_says_that_the_hooks_table_was_full)
{
	struct child *target = workload_start(
		TIDELINE("env", build_path("tests/workloads/mstx_limits"), "16778216"));
	const cJSON *report;

	workload_step(target);
	report = traced_finish(traced_attach_to(target, ARGS("--max-memory", "8GiB")));
	assert_in_range(int_at(pool_named(report, "many"), "live_blocks"), 16000000, 16778215);
	assert_contains(json_shown(json_at(report, "notices")), "had no room");
}

TEST(serve_lists_10000_sites_and_turns_clients_away_while_pages_are_unread)
{
	struct child *stacks = workload_start(WORKLOAD("many_stacks", "20000"));
	struct served served = served_start("-p", child_pid_text(stacks), "--max-overhead", "off");
	const cJSON *heap;

	workload_step(stacks);
	AWAIT_METRIC(served, 20001, "tideline_pool_live_blocks", "heap");
	heap = pool_named(parse_json(http_get(served.port, "/report.json")), "heap");
	assert_int_equal(sum_sites(heap, NULL).sites, 10000);
	assert_int_equal(int_at(heap, "live_blocks"), 20001);

	for (int idle = 0; idle < 12; idle++)
		http_send(served.port, "GET", "/report.json");
	assert_contains(http_receive(http_send(served.port, "GET", "/report.json"), NULL), " 503 ");
	http_get(served.port, "/healthz");
	/* The idle ones are dropped after 30 s. */
	sleep(33);
	http_get(served.port, "/report.json");
	served_stop(served);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_batch_of_65536_regions_is_whole_and_marks_are_cut_at_2047_bytes),
		SCOPED_TEST(the_rest_of_a_larger_batch_is_counted),
		SCOPED_TEST(through_the_hook_a_batch_has_no_limit_and_marks_are_cut_at_1023_bytes),
		SCOPED_TEST(a_memory_cap_that_cannot_be_kept_ends_it_with_a_whole_capture),
		SCOPED_TEST(a_sixth_pool_of_ones_own_is_refused),
		SCOPED_TEST(long_python_names_are_cut_and_a_huge_line_table_gives_no_line),
	};
	const struct CMUnitTest without_a_small_size[] = {
		SCOPED_TEST(python_code_past_128_mib_is_said_to_be_unnamed),
		SCOPED_TEST(a_python_thread_behind_4000_others_gets_no_wrong_frames),
		SCOPED_TEST(a_late_attach_says_that_the_hooks_table_was_full),
		SCOPED_TEST(serve_lists_10000_sites_and_turns_clients_away_while_pages_are_unread),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return run_group(tests, NULL) +
	       (at_full_size() ? run_group(without_a_small_size, NULL) : 0);
}

/* Several processes at once: children, lists of PIDs, and names. */
#include "tests/support/traced.h"

#include <unistd.h>

/* The heap of the one process in which function allocated. */
static const cJSON *heap_with(const cJSON *report, const char *function)
{
	const cJSON *pool, *found = NULL;

	cJSON_ArrayForEach(pool, json_at(report, "pools")) {
		if (has_text(pool, "name", "heap") && sum_sites(pool, function).sites) {
			assert_null(found);
			found = pool;
		}
	}
	if (!found)
		fail_with("no heap has %s", function);
	return found;
}

static void assert_each_has_its_own(const cJSON *report)
{
	const cJSON *parent = heap_with(report, "in_parent"),
		    *forked = heap_with(report, "in_fork");

	assert_live(parent, "in_parent", 2, 200);
	assert_int_equal(int_at(forked, "live_bytes"), 200);
	assert_int_equal(int_at(forked, "unmatched_frees"), 1);
	assert_int_not_equal(int_at(forked, "pid"), int_at(parent, "pid"));
	assert_int_equal(int_at(heap_with(report, "in_spawned"), "live_bytes"), 300);
	assert_nothing_lost(report);
}

TEST(a_launched_tree_is_seen_from_each_first_call)
{
	assert_each_has_its_own(traced_finish(traced_launch(WORKLOAD("family"), NULL)));
}

/* Nothing holds these children, so they wait until the tracer says that it has them. */
TEST(children_of_a_running_process_are_followed)
{
	struct traced traced = traced_attach(WORKLOAD("family"), ARGS("--verbose"));

	for (int child = 0; child < 2; child++) {
		workload_step(traced.target);
		child_await_err(traced.tracer, child ? "heap of spawned" : "heap of forked");
		usleep(100000);
	}
	assert_each_has_its_own(traced_finish(traced));
}

TEST(a_daemon_is_followed_through_its_double_fork)
{
	assert_live(heap_with(traced_finish(traced_attach(WORKLOAD("family", "daemon"), NULL)),
			      "in_fork"),
		    "in_fork", 1, 200);
}

TEST(an_exec_by_another_thread_is_followed)
{
	assert_live(
		heap_with(traced_finish(traced_launch(WORKLOAD("family", "exec-in-thread"), NULL)),
			  "in_spawned"),
		"in_spawned", 1, 300);
}

TEST(children_can_be_left_out)
{
	const cJSON *report =
			    traced_finish(traced_launch(WORKLOAD("family"), ARGS("--no-children"))),
		    *pool;

	cJSON_ArrayForEach(pool, json_at(report, "pools"))
		assert_int_equal(int_at(pool, "pid"),
				 int_at(heap_with(report, "in_parent"), "pid"));
}

static void assert_both_are_traced(struct child *first, struct child *second, const char *option,
				   const char *value)
{
	const char *capture = temp_path("both.tide");
	struct child *tracer = child_start(TIDELINE("record", "-o", capture, option, value));
	const cJSON *pool;
	int heaps = 0;

	child_await_err(tracer, "and 1 more");
	child_expect(first, 0);
	child_expect(second, 0);
	child_expect(tracer, 0);
	cJSON_ArrayForEach(pool, json_at(report_of(capture), "pools")) {
		if (has_text(pool, "name", "heap")) {
			assert_live(pool, "in_spawned", 1, 300);
			heaps++;
		}
	}
	assert_int_equal(heaps, 2);
}

TEST(a_list_of_pids)
{
	struct child *first = workload_start(WORKLOAD("family", "spawned"));
	struct child *second = workload_start(WORKLOAD("family", "spawned"));

	assert_both_are_traced(first, second, "-p",
			       scope_printf("%d,%d", child_pid(first), child_pid(second)));
}

TEST(a_name_matches_the_command_line_but_never_the_tracer)
{
	const char *tag = scope_printf("tag-%d-of-this-test", getpid());

	assert_refusal(child_start(TIDELINE("record", "--name", tag)), 1, tag, "pgrep");
	assert_both_are_traced(workload_start(WORKLOAD("family", "spawned", tag)),
			       workload_start(WORKLOAD("family", "spawned", tag)), "--name", tag);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_launched_tree_is_seen_from_each_first_call),
		SCOPED_TEST(children_of_a_running_process_are_followed),
		SCOPED_TEST(a_daemon_is_followed_through_its_double_fork),
		SCOPED_TEST(an_exec_by_another_thread_is_followed),
		SCOPED_TEST(children_can_be_left_out),
		SCOPED_TEST(a_list_of_pids),
		SCOPED_TEST(a_name_matches_the_command_line_but_never_the_tracer),
	};

	return run_group(tests, NULL);
}

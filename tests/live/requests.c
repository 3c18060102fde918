/* A real capture and a worker file meet on the wall clock. */
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/request_trace.h"
#include "tests/support/traced.h"

/* Keeps the allocations apart from their neighbours in the counter's samples. */
#define PAUSE_US 200000

static const char *now_in_seconds(void)
{
	return scope_printf("%.6f", clock_read_ns(CLOCK_REALTIME) / 1e9);
}

TEST(a_pool_grows_during_the_step_that_allocated)
{
	struct traced traced = traced_attach(WORKLOAD("leaker", "1000"), NULL);
	const cJSON *step, *event, *grown = NULL;
	struct timeline timeline;
	const char *start;

	usleep(PAUSE_US);
	start = now_in_seconds();
	workload_step(traced.target);
	usleep(PAUSE_US);
	add_input(STEPS_CSV,
		  scope_printf(STEPS_HEADER
			       "192.0.2.1 W pid=%s/npu:0/a--0/1,%s,%s,False,1,1,[9]" TIMERS,
			       child_pid_text(traced.target), start, now_in_seconds()));
	usleep(PAUSE_US);
	traced_finish(traced);

	timeline = timeline_parse(
		output_of(TIDELINE("export", traced.capture, "--requests", inputs(), "-o", "-")));
	step = slices_in(&timeline, "worker")[0];
	cJSON_ArrayForEach(event, json_at(timeline.root, "traceEvents")) {
		if (!grown && has_text(event, "ph", "C") && has_text(event, "name", "heap") &&
		    json_at(event, "args")->child->valuedouble >= 1000 * 100)
			grown = event;
	}
	assert_non_null(grown);
	assert_int_equal(int_at(step, "pid"), int_at(grown, "pid"));
	assert_in_range(slice_start_us(&timeline, grown), slice_start_us(&timeline, step),
			slice_end_us(&timeline, step));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_pool_grows_during_the_step_that_allocated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

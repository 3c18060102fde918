/* Too much of anything gives right results or a stated loss, and never a silent false leak. */
#include "tests/support/traced.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "bpf/wire.h"
#include "tests/support/sizes.h"
#include "tests/workloads/workload.h"

#define FLOOD(kind, count) WORKLOAD("flood", kind, scope_printf("%ld", (long)(count)))
#define LEAK_BYTES	   40
/* Of tideline's own, with nothing live. Its rings are apart from that. */
#define BASE_MEMORY (64 * MIB)

/* A stack may be lost in a flood, but that changes no total. */
static void assert_only_stacks_lost(const cJSON *report)
{
	assert_int_equal(int_at(report, "lost.total"), int_at(report, "lost.stack"));
	assert_true(bool_at(report, "complete"));
}

static void assert_loss_is_stated(struct traced traced, const cJSON *report, const char *cause)
{
	const char *text = output_of(TIDELINE("report", traced.capture));

	assert_true(int_at(report, scope_printf("lost.%s", cause)) > 0);
	assert_true(int_at(pool_named(report, "heap"), "lost") > 0);
	assert_contains(text, "events were lost");
	assert_contains(child_err(child_expect(child_start(TIDELINE("export", traced.capture, "-f",
								    "folded", "-o", "-")),
					       0)),
			"lost");
}

static void stop_reader(struct traced traced)
{
	child_signal(traced.tracer, SIGSTOP);
	child_await_stop(traced.tracer);
}

static uint64_t anonymous_bytes(const struct child *child)
{
	const char *status =
		output_of(ARGS("cat", scope_printf("/proc/%d/status", child_pid(child))));

	assert_contains(status, "RssAnon:");
	return strtoull(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL, 10) * KIB;
}

TEST(a_ring_far_too_small_accounts_for_every_call)
{
	long pairs = scaled(sized(50000, 3000000));
	struct traced traced = traced_attach(FLOOD("pairs", pairs), ARGS("--ring-size", "64k"));
	const cJSON *report = traced_finish(traced), *heap = pool_named(report, "heap");
	int64_t seen = int_at(heap, "allocs") + int_at(heap, "frees") +
		       int_at(heap, "unmatched_frees") + int_at(heap, "lost");

	/* Starting each of the two threads allocates once. */
	assert_int_equal(seen, 2 * 2 * pairs + 2);
	if (int_at(heap, "lost") || int_at(heap, "live_blocks") != 2)
		assert_loss_is_stated(traced, report, "ring_full");
}

TEST(a_stopped_reader_loses_nothing_that_fits_the_ring)
{
	long blocks = scaled(sized(20000, 200000));
	struct traced traced = traced_attach(FLOOD("blocks", blocks), NULL);
	const cJSON *report;

	stop_reader(traced);
	workload_step(traced.target);
	child_expect(traced.target, 0);
	child_signal(traced.tracer, SIGCONT);
	report = traced_finish(traced);
	assert_only_stacks_lost(report);
	assert_live(pool_named(report, "heap"), NULL, blocks, blocks * LEAK_BYTES);
}

TEST(what_a_stopped_reader_lost_is_stated_from_that_moment_on)
{
	struct traced traced = traced_attach(FLOOD("pairs", sized(5000, 2000000)),
					     ARGS("--ring-size", at_full_size() ? "32m" : "64k"));
	const cJSON *report, *then;
	uint64_t done_ns;

	stop_reader(traced);
	workload_step(traced.target);
	done_ns = clock_read_ns(CLOCK_REALTIME);
	usleep(1200000); /* longer than a loss may be told late */
	child_signal(traced.tracer, SIGCONT);
	report = traced_finish(traced);
	assert_loss_is_stated(traced, report, "ring_full");

	then = parse_json(output_of(
		TIDELINE("report", traced.capture, "--json", "--at",
			 scope_printf("%luns", done_ns - int_at(report, "start_unix_ns")))));
	assert_int_equal(int_at(pool_named(then, "heap"), "lost"),
			 int_at(pool_named(report, "heap"), "lost"));
}

TEST(a_thousand_threads_are_exact_and_their_exits_repeat_no_free)
{
	long threads = scaled(1000);
	const cJSON *report = traced_finish(traced_launch(FLOOD("threads", threads), NULL));
	const cJSON *heap = pool_named(report, "heap");

	assert_only_stacks_lost(report);
	/* Each leaks once and borrows five times, and glibc allocates once to start it. */
	assert_int_equal(int_at(heap, "allocs"), 7 * threads);
	assert_in_range(int_at(heap, "live_blocks"), threads, 2 * threads);
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);
	assert_live(heap, "balanced", 0, 0);
	assert_in_range(sum_sites(heap, "leaks").live_blocks,
			threads - MIN(threads, int_at(heap, "lost_stacks")), threads);
}

TEST(threads_past_the_limit_are_counted_as_lost)
{
	struct traced traced;
	const cJSON *report;

	traced = traced_attach(FLOOD("threads", MAX_THREADS - 1), NULL);
	assert_only_stacks_lost(traced_finish(traced));
	/* A thousand more have room outside the table. */
	traced = traced_attach(FLOOD("threads", MAX_THREADS + 2000), NULL);
	report = traced_finish(traced);
	assert_loss_is_stated(traced, report, "table_full");
	assert_true(int_at(report, "lost.table_full") >= 500);
}

TEST(millions_of_live_blocks_are_exact_in_48_bytes_each)
{
	long blocks = scaled(sized(200000, 10000000));
	struct traced traced = traced_attach(FLOOD("blocks", blocks), NULL);
	const cJSON *report;

	workload_step(traced.target);
	assert_in_range(anonymous_bytes(traced.tracer), 0, BASE_MEMORY + 48 * blocks);
	report = traced_finish(traced);
	assert_only_stacks_lost(report);
	assert_live(pool_named(report, "heap"), NULL, blocks, blocks * LEAK_BYTES);
}

/* Checks that each child holds nothing but its one leak. Returns how many showed it. */
static long count_leaking_children(const cJSON *report)
{
	const cJSON *pool;
	long leaking = 0;

	cJSON_ArrayForEach(pool, json_at(report, "pools")) {
		int64_t blocks = int_at(pool, "live_blocks");

		if (!has_text(pool, "name", "heap"))
			continue;
		assert_in_range(blocks, 0, 1);
		assert_int_equal(int_at(pool, "live_bytes"), blocks * LEAK_BYTES);
		leaking += blocks;
	}
	return leaking;
}

TEST(a_launched_fork_storm_shows_every_child)
{
	long children = in_guest() ? 5 : sized(40, 3000);
	const cJSON *report = traced_finish(traced_launch(FLOOD("forks", children), NULL));

	assert_nothing_lost(report);
	assert_int_equal(count_leaking_children(report), children);
}

TEST(a_fork_storm_that_was_attached_to_says_what_it_missed)
{
	long children = scaled(sized(300, 20000));
	struct traced traced = traced_attach(FLOOD("forks", children), NULL);
	const cJSON *report = traced_finish(traced), *process;

	count_leaking_children(report);
	if (cJSON_GetArraySize(json_at(report, "processes")) <= children)
		assert_contains(json_shown(json_at(report, "notices")),
				"before they could be probed");
	cJSON_ArrayForEach(process, json_at(report, "processes"))
		assert_false(bool_at(process, "from_birth"));
}

TEST(processes_past_the_limit_are_left_out_with_a_notice)
{
	const cJSON *report =
		traced_finish(traced_launch(FLOOD("crowd", MAX_PROCESSES + 20), NULL));

	assert_int_equal(count_leaking_children(report), MAX_PROCESSES - 1);
	assert_contains(json_shown(json_at(report, "notices")), "Only 1024 processes");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_ring_far_too_small_accounts_for_every_call),
		SCOPED_TEST(a_stopped_reader_loses_nothing_that_fits_the_ring),
		SCOPED_TEST(what_a_stopped_reader_lost_is_stated_from_that_moment_on),
		SCOPED_TEST(a_thousand_threads_are_exact_and_their_exits_repeat_no_free),
		SCOPED_TEST(millions_of_live_blocks_are_exact_in_48_bytes_each),
		SCOPED_TEST(a_launched_fork_storm_shows_every_child),
		SCOPED_TEST(a_fork_storm_that_was_attached_to_says_what_it_missed),
	};
	const struct CMUnitTest without_a_small_size[] = {
		SCOPED_TEST(threads_past_the_limit_are_counted_as_lost),
		SCOPED_TEST(processes_past_the_limit_are_left_out_with_a_notice),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return run_group(tests, NULL) +
	       (at_full_size() ? run_group(without_a_small_size, NULL) : 0);
}

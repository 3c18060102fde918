/* The rings between the probes and the reader: shards, and a reader that falls behind. */
#include "tests/support/traced.h"
#include "tests/workloads/workload.h"

static void assert_relay_is_exact(const char *const *options)
{
	const cJSON *report = traced_finish(traced_attach(WORKLOAD("relay"), options));
	const cJSON *heap = pool_named(report, "heap");
	int64_t rounds = 32 * scaled(2000);

	assert_nothing_lost(report);
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);
	assert_int_equal(sum_sites(heap, "relay").allocs, rounds + rounds / 10);
	assert_live(heap, "relay", rounds / 10, rounds / 10 * 2000);
	assert_live(heap, "leak_amid_relay", rounds / 10, rounds / 10 * 2000);
}

TEST(a_free_never_passes_its_allocation_with_this_hosts_shards)
{
	assert_relay_is_exact(NULL);
}

TEST(a_free_never_passes_its_allocation_with_a_shard_for_each_cpu)
{
	assert_relay_is_exact(ARGS("--ring-shards", "32"));
}

TEST(shards_work_through_perf_events)
{
	assert_relay_is_exact(ARGS("--ring-shards", "2", "--attach", "perf"));
}

static void stop_reader(struct traced traced)
{
	child_signal(traced.tracer, SIGSTOP);
	child_await_stop(traced.tracer);
}

/* These blocks need four times a shard's 64 KiB, and a quarter of the ring. */
TEST(what_overflows_a_shard_goes_to_the_ring)
{
	struct traced traced = traced_attach(WORKLOAD("leaker", "5000"),
					     ARGS("--ring-size", "1m", "--ring-shards", "2"));
	const cJSON *report;

	stop_reader(traced);
	workload_step(traced.target);
	child_signal(traced.tracer, SIGCONT);
	report = traced_interrupt(traced);
	assert_int_equal(int_at(report, "lost.ring_full"), 0);
	assert_int_equal(int_at(pool_named(report, "heap"), "allocs"), 5000);
}

/* Each walk through new code sends the whole stack, and these would fill the ring for them. */
TEST(a_launched_command_waits_for_its_stacks_to_be_read)
{
	struct traced traced = traced_launch(WORKLOAD("leaker", "5000"), NULL);
	const cJSON *report;

	stop_reader(traced);
	child_send(traced.target, "\n");
	usleep(300000);
	child_signal(traced.tracer, SIGCONT);
	report = traced_finish(traced);
	assert_nothing_lost(report);
	assert_int_equal(sum_sites(pool_named(report, "heap"), "leak").allocs, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_free_never_passes_its_allocation_with_this_hosts_shards),
		SCOPED_TEST(a_free_never_passes_its_allocation_with_a_shard_for_each_cpu),
		SCOPED_TEST(shards_work_through_perf_events),
		SCOPED_TEST(what_overflows_a_shard_goes_to_the_ring),
		SCOPED_TEST(a_launched_command_waits_for_its_stacks_to_be_read),
	};

	return run_group(tests, NULL);
}

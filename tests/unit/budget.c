#include "tests/support/test.h"

#include "base/units.h"
#include "trace/budget.h"

#define TICK_NS (20 * NS_PER_MS)
#define SECONDS 600
#define TICKS	(SECONDS * NS_PER_SEC / TICK_NS)

struct run {
	int windows;
	double worst_share; /* of any 30 seconds */
	double mean_share;
};

/* Ten minutes of `threads` threads that each lose `load` of their time while probes are on. */
static struct run simulate(double load, int threads)
{
	static uint64_t spent_until[TICKS];
	const uint64_t span = BUDGET_SECONDS * NS_PER_SEC / TICK_NS;
	struct cost_lane lanes[COST_LANES] = { 0 };
	struct budget budget = { .share = 0.1, .reserve_ns = TICK_NS };
	struct run run = { .windows = 1 };
	bool open = true;

	for (uint64_t tick = 0; tick < TICKS; tick++) {
		for (int thread = 0; open && thread < threads; thread++)
			lanes[thread].spent_ns += load * TICK_NS;
		budget_update(&budget, lanes, 12345678901 + tick * TICK_NS);
		if (open) {
			open = !budget_is_spent(&budget);
		} else {
			open = budget_is_earned(&budget);
			run.windows += open;
		}
		spent_until[tick] = lanes[0].spent_ns;
		run.worst_share = MAX(
			run.worst_share,
			(double)(spent_until[tick] - (tick < span ? 0 : spent_until[tick - span])) /
				(span * TICK_NS));
	}
	run.mean_share = (double)lanes[0].spent_ns / (SECONDS * NS_PER_SEC);
	return run;
}

TEST(a_quiet_process_is_traced_throughout_however_many_threads_it_has)
{
	assert_int_equal(simulate(0.09, COST_LANES).windows, 1);
}

TEST(a_busy_one_keeps_to_its_share_and_uses_most_of_it)
{
	static const double loads[] = { 0.12, 0.3, 0.6, 0.95 };

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		struct run run = simulate(loads[i], 2);

		assert_true(run.worst_share <= 0.1);
		assert_true(run.mean_share > 0.06);
		assert_in_range(run.windows, 10, 25);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quiet_process_is_traced_throughout_however_many_threads_it_has),
		cmocka_unit_test(a_busy_one_keeps_to_its_share_and_uses_most_of_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

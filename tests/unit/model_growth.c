/* Which shapes of a site's history count as growing, over short and long runs and many seeds. */
#include "tests/support/test.h"

#include <math.h>

#include "analysis/growth.h"
#include "base/units.h"

#define TICKS 2000
#define RUNS  150
#define BLOCK 1000

struct run {
	uint64_t seed;
	double variant; /* from 0 to 1, the same through a run */
	double level;	/* in blocks, at the tick before */
};

/* The blocks that are live at `at`, which goes from 0 to 1. */
typedef double shape_fn(struct run *run, double at);

static double chance(struct run *run)
{
	return (test_random(&run->seed) >> 11) * 0x1p-53;
}

#define SHAPE(name)                                                 \
	static double name(struct run *run __attribute__((unused)), \
			   double at __attribute__((unused)))

SHAPE(steady_leak)
{
	return at * 1000;
}

SHAPE(few_blocks_leak)
{
	return 1 + at * (5 + run->variant * 10);
}

SHAPE(random_leak)
{
	return run->level + (chance(run) < 0.1);
}

SHAPE(bursty_leak)
{
	return 100 * floor(1 + at * (3.2 + run->variant * 12));
}

SHAPE(leak_from_midway)
{
	return MAX(at - 0.3 - run->variant * 0.4, 0) * 1000;
}

SHAPE(leak_from_midway_at_a_busy_site)
{
	return 50 + chance(run) * 10 + MAX(at - 0.3 - run->variant * 0.4, 0) * 1000;
}

SHAPE(slow_leak_after_a_large_start)
{
	return MIN(at * 10, 1) * 100000 + at * 200;
}

SHAPE(leak_after_a_spike)
{
	return at < 0.1 ? 50000 : at * 200;
}

SHAPE(leak_under_a_sawtooth)
{
	return at * 1000 + fmod(at * (6 + run->variant * 40), 1) * 100;
}

SHAPE(leak_and_a_short_rest)
{
	return MIN(at, 0.85) * 1000;
}

SHAPE(start_up)
{
	return MIN(at * 100, 1) * 1000;
}

SHAPE(late_start_up)
{
	return MIN(MAX(at - 0.1 - run->variant * 0.88, 0) * 100, 1) * 1000;
}

SHAPE(filled_cache)
{
	return MIN(at, 0.05 + run->variant * 0.6) * 1000;
}

SHAPE(cache_that_evicts)
{
	return MIN(at / (0.05 + run->variant * 0.5), 1) * 1000 + chance(run) * 20;
}

SHAPE(cache_that_fills_ever_slower)
{
	return 1000 * (1 - exp(-at / (0.02 + run->variant * 0.15)));
}

SHAPE(cache_with_a_straggler)
{
	return MIN(at, 0.4) * 1000 + (at > 0.9);
}

SHAPE(sawtooth)
{
	return 1 + fmod(at * (1.5 + run->variant * 20), 1) * 1000;
}

SHAPE(fine_sawtooth)
{
	return run->level >= 1000 ? 1 : run->level + 10 + run->variant * 50;
}

SHAPE(churning_queue)
{
	return 100 + chance(run) * 50;
}

SHAPE(wandering_queue)
{
	return MAX(run->level + (20 - run->level) * 0.1 + (chance(run) - 0.5) * 20, 1);
}

SHAPE(swell_and_drain)
{
	return 10 + 1000 * (0.5 - fabs(at - 0.5));
}

static struct growth judge(shape_fn *shape, uint64_t seed, uint64_t *life_ns, bool by_realloc)
{
	struct run run = { .seed = seed };
	const uint64_t start_ns = NS_PER_SEC;
	struct history history = { 0 };
	struct growth growth;
	uint64_t bytes = 0;

	run.variant = chance(&run);
	*life_ns = 0.2 * NS_PER_SEC * pow(20000, chance(&run));
	for (int tick = 0; tick < TICKS; tick++) {
		uint64_t now_ns = start_ns + *life_ns / TICKS * tick, next;

		run.level = shape(&run, (double)tick / TICKS);
		next = (uint64_t)run.level * BLOCK;
		if (next == bytes)
			continue;
		if (by_realloc && bytes)
			history_note(&history, now_ns, bytes, 0);
		history_note(&history, now_ns + 3000, by_realloc ? 0 : bytes, next);
		bytes = next;
	}
	growth = growth_judge(&history, bytes, start_ns, start_ns + *life_ns, 0);
	history_clear(&history);
	return growth;
}

static void expect(const char *name, shape_fn *shape, bool growing, int *failures)
{
	uint64_t life_ns;
	int wrong = 0;

	for (uint64_t seed = 0; seed < RUNS; seed++)
		wrong += (judge(shape, seed, &life_ns, false).trend == TREND_GROWING) != growing;
	if (wrong)
		print_error("%s is misjudged in %d of %d runs\n", name, wrong, RUNS);
	*failures += wrong;
}

#define EXPECT(shape, growing) expect(#shape, shape, growing, &failures)

TEST(leaks_are_growing)
{
	int failures = 0;

	EXPECT(steady_leak, true);
	EXPECT(few_blocks_leak, true);
	EXPECT(random_leak, true);
	EXPECT(bursty_leak, true);
	EXPECT(leak_from_midway, true);
	EXPECT(leak_from_midway_at_a_busy_site, true);
	EXPECT(slow_leak_after_a_large_start, true);
	EXPECT(leak_after_a_spike, true);
	EXPECT(leak_under_a_sawtooth, true);
	EXPECT(leak_and_a_short_rest, true);
	assert_int_equal(failures, 0);
}

TEST(what_merely_holds_memory_is_not)
{
	int failures = 0;

	EXPECT(start_up, false);
	EXPECT(late_start_up, false);
	EXPECT(filled_cache, false);
	EXPECT(cache_that_evicts, false);
	EXPECT(cache_that_fills_ever_slower, false);
	EXPECT(cache_with_a_straggler, false);
	EXPECT(sawtooth, false);
	EXPECT(fine_sawtooth, false);
	EXPECT(churning_queue, false);
	EXPECT(wandering_queue, false);
	EXPECT(swell_and_drain, false);
	assert_int_equal(failures, 0);
}

TEST(the_rate_is_the_true_one_also_for_one_block_that_realloc_grows)
{
	for (uint64_t seed = 0, life_ns; seed < RUNS; seed++) {
		struct growth growth = judge(steady_leak, seed, &life_ns, seed % 2);

		assert_int_equal(growth.trend, TREND_GROWING);
		assert_in_range(growth.bytes_per_s * life_ns / NS_PER_SEC, 970 * BLOCK,
				1030 * BLOCK);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_are_growing),
		cmocka_unit_test(what_merely_holds_memory_is_not),
		cmocka_unit_test(the_rate_is_the_true_one_also_for_one_block_that_realloc_grows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

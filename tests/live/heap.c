/* Exact counts for glibc's heap. Each group of tests examines one recording. */
#include "tests/support/traced.h"
#include "tests/workloads/workload.h"

#include "base/units.h"

static const cJSON *report, *heap;
static bool launched;

static int examine(struct traced traced)
{
	launched = traced.target == traced.tracer;
	report = traced_finish(traced);
	heap = pool_named(report, "heap");
	return 0;
}

static int calls_attached(void **state __attribute__((unused)))
{
	return examine(traced_attach(WORKLOAD("heap_calls"), NULL));
}

static int calls_launched(void **state __attribute__((unused)))
{
	return examine(traced_launch(WORKLOAD("heap_calls"), NULL));
}

static int calls_by_perf_events(void **state __attribute__((unused)))
{
	return examine(traced_attach(WORKLOAD("heap_calls"), ARGS("--attach", "perf")));
}

static int threads_attached(void **state __attribute__((unused)))
{
	return examine(traced_attach(WORKLOAD("heap_threads"), NULL));
}

static int threads_by_perf_events(void **state __attribute__((unused)))
{
	return examine(traced_attach(WORKLOAD("heap_threads"), ARGS("--attach", "perf")));
}

static const struct expected {
	const char *function;
	int allocs, live_blocks, live_bytes;
} calls[] = {
	{ "by_malloc", 1, 1, 101 },
	{ "by_malloc_of_nothing", 1, 1, 0 },
	{ "by_calloc", 1, 1, 7 * 29 },
	{ "by_realloc_of_null", 1, 1, 301 },
	{ "by_reallocarray_of_null", 1, 1, 11 * 13 },
	{ "by_posix_memalign", 1, 1, 401 },
	{ "by_posix_memalign_through_malloc", 1, 1, 402 },
	{ "by_aligned_alloc", 1, 1, 512 },
	{ "by_memalign", 1, 1, 601 },
	{ "by_memalign_through_malloc", 1, 1, 602 },
	{ "by_valloc", 1, 1, 701 },
	{ "by_pvalloc", 1, 1, 801 },
	{ "then_freed", 1, 0, 0 },
	{ "then_reallocated", 4, 0, 0 },
	{ "by_growing", 1, 1, 100000 },
	{ "by_shrinking", 1, 1, 50 },
	{ "by_reallocarray", 1, 1, 300 * 30 },
	{ "by_realloc_to_nothing", 0, 0, 0 },
	{ "then_remapped", 1, 0, 0 },
	{ "by_remapping", 1, 0, 0 },
	{ "survivor", 1, 1, 901 },
};

static void assert_allocs(const char *function, int64_t allocs)
{
	int64_t seen = sum_sites(heap, function).allocs;

	if (seen != allocs)
		fail_with("%s made %ld allocations, not %ld", function, seen, allocs);
}

TEST(nothing_is_lost)
{
	assert_nothing_lost(report);
	assert_true(bool_at(report, "complete"));
	assert_true(cJSON_IsNull(json_at(heap, "windows")));
}

TEST(each_function_counts_once_with_the_size_asked_for)
{
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		assert_allocs(calls[i].function, calls[i].allocs);
		assert_live(heap, calls[i].function, calls[i].live_blocks, calls[i].live_bytes);
	}
}

TEST(a_failed_call_changes_nothing)
{
	static const char *const failures[] = {
		"failing_malloc",
		"failing_calloc",
		"failing_memalign",
		"failing_realloc",
		"failing_reallocarray",
		"failing_posix_memalign",
		"misaligned_posix_memalign",
	};

	for (size_t i = 0; i < ARRAY_SIZE(failures); i++)
		assert_allocs(failures[i], 0);
	assert_live(heap, "survivor", 1, 901);
}

TEST(the_pool_holds_these_calls_and_no_others)
{
	struct expected total = { .allocs = launched ? 5 : 0 };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		total.allocs += calls[i].allocs;
		total.live_blocks += calls[i].live_blocks;
		total.live_bytes += calls[i].live_bytes;
	}
	assert_int_equal(int_at(heap, "allocs"), total.allocs);
	assert_int_equal(int_at(heap, "frees"), total.allocs - total.live_blocks);
	assert_int_equal(int_at(heap, "live_blocks"), total.live_blocks);
	assert_int_equal(int_at(heap, "live_bytes"), total.live_bytes);
	/* realloc gives up the 40 MiB block before the 80 MiB one exists. */
	assert_int_equal(int_at(heap, "peak_bytes"),
			 total.live_bytes - 901 + 80 * MIB + (launched ? 5 * 55 : 0));
}

TEST(blocks_from_before_main_are_seen_only_if_launched)
{
	assert_allocs("before_main", launched ? 5 : 0);
	assert_int_equal(int_at(heap, "unmatched_frees"), launched ? 0 : 5);
}

TEST(stacks_start_at_the_caller_of_the_outermost_function)
{
	assert_int_equal(frame_index(site_of(heap, "by_reallocarray"), "realloc"), -1);
	assert_int_equal(frame_index(site_of(heap, "by_realloc_of_null"), "realloc"), -1);
	assert_true(frame_index(site_of(heap, "by_realloc_of_null"), "main") > 0);
	assert_true(frame_index(site_of(heap, "by_posix_memalign_through_malloc"), "main") > 0);
}

TEST(threads_started_before_and_after_attaching_are_seen)
{
	assert_live(heap, "started_early", 100, 100 * 71);
	assert_live(heap, "started_late", 300, 300 * 72);
}

TEST(a_calloc_that_calls_malloc_counts_once)
{
	assert_allocs("leak_by_nested_calloc", 1);
	assert_live(heap, "leak_by_nested_calloc", 1, 330);
}

TEST(the_mmap_inside_malloc_takes_nothing_away_and_adds_nothing)
{
	const cJSON *mappings = pool_named(report, "mmap");

	assert_live(heap, "leak_small", 2 * scaled(100000), 2 * scaled(100000) * 4);
	assert_live(heap, "leak_large", 1, 64 * MIB);
	assert_int_equal(sum_sites(mappings, "leak_small").allocs, 0);
	assert_int_equal(sum_sites(mappings, "leak_large").allocs, 0);
}

TEST(threads_keep_their_own_sizes)
{
	for (int n = 0; n < 8; n++) {
		const char *function = scope_printf("leak_own_size_%d", n);

		assert_live(heap, function, scaled(2000), scaled(2000) * (100 + n));
	}
}

TEST(blocks_freed_across_threads_balance)
{
	assert_allocs("balanced", 30 * scaled(1000));
	assert_live(heap, "balanced", 0, 0);
}

TEST(an_address_that_realloc_gives_up_may_be_reused_at_once)
{
	int64_t rounds = 4 * scaled(2000);

	assert_allocs("move_blocks", 3 * rounds);
	assert_live(heap, "move_blocks", rounds, rounds * 2000);
	assert_live(heap, "leak_amid_moves", rounds, rounds * 2000);
}

TEST(only_the_leak_is_growing)
{
	const cJSON *pool =
		pool_named(traced_finish(traced_attach(WORKLOAD("growth"), NULL)), "heap");
	const cJSON *leak = site_of(pool, "leak_steadily");

	assert_live(pool, "leak_steadily", 100, 100 * 10000);
	assert_true(bool_at(leak, "growing"));
	assert_true(real_at(leak, "growth_bytes_per_s") > 0);
	assert_live(pool, "fill_cache", 64, 64 * 65536);
	assert_false(bool_at(site_of(pool, "fill_cache"), "growing"));
	assert_false(bool_at(site_of(pool, "churn"), "growing"));
	assert_false(bool_at(site_of(pool, "swell_and_drain"), "growing"));
}

int main(void)
{
	const struct CMUnitTest of_calls[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(each_function_counts_once_with_the_size_asked_for),
		SCOPED_TEST(a_failed_call_changes_nothing),
		SCOPED_TEST(the_pool_holds_these_calls_and_no_others),
		SCOPED_TEST(blocks_from_before_main_are_seen_only_if_launched),
		SCOPED_TEST(stacks_start_at_the_caller_of_the_outermost_function),
	};
	const struct CMUnitTest of_threads[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(threads_started_before_and_after_attaching_are_seen),
		SCOPED_TEST(a_calloc_that_calls_malloc_counts_once),
		SCOPED_TEST(the_mmap_inside_malloc_takes_nothing_away_and_adds_nothing),
		SCOPED_TEST(threads_keep_their_own_sizes),
		SCOPED_TEST(blocks_freed_across_threads_balance),
		SCOPED_TEST(an_address_that_realloc_gives_up_may_be_reused_at_once),
	};
	const struct CMUnitTest of_growth[] = { SCOPED_TEST(only_the_leak_is_growing) };
	int failures = 0;

	failures += run_group(of_calls, calls_attached);
	failures += run_group(of_calls, calls_launched);
	failures += run_group(of_calls, calls_by_perf_events);
	failures += run_group(of_threads, threads_attached);
	failures += run_group(of_threads, threads_by_perf_events);
	failures += run_group(of_growth, NULL);
	return failures;
}

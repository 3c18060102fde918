/* The sampler's draws and table, and the estimates that are made of its samples. All seeded. */
#include "tests/support/story.h"

#include <math.h>

#include "analysis/summary.h"
#include "base/units.h"
#include "hook/sampler_gap.h"
#include "hook/sampler_table.h"
#include "model/carry.h"

#define PERIOD (512 * KIB)

static double chance(uint64_t *seed)
{
	return (double)(test_random(seed) >> 11) * 0x1p-53;
}

TEST(gaps_are_exponential)
{
	const int draws = 200000;
	const double sizes[] = { 0.001, 0.1, 1, 5 };
	int below[ARRAY_SIZE(sizes)] = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 1000; i++) {
		uint64_t fraction = test_random(&seed) >> i % 64 | 1;

		assert_true(fabs(sampler_minus_log2(fraction) * 0x1p-40 +
				 log2(fraction * 0x1p-64)) < 1e-11);
	}
	for (int i = 0; i < draws; i++) {
		uint64_t gap = sampler_gap(&seed, PERIOD);

		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++)
			below[j] += gap < sizes[j] * PERIOD;
	}
	for (size_t j = 0; j < ARRAY_SIZE(sizes); j++) {
		double share = -expm1(-sizes[j]);

		assert_true(fabs(below[j] - share * draws) < 4 * sqrt(draws * share * (1 - share)));
	}
}

TEST(the_table_grows_and_gives_back_exactly_what_it_was_given)
{
	static struct sampler_state table;
	const uintptr_t count = 100000;
	size_t size;

	for (uintptr_t i = 1; i <= count; i++)
		assert_true(sampler_table_put(&table, (void *)(i * 48), i));
	assert_true(table.levels[2] && !table.levels[6]);
	assert_false(sampler_table_take(&table, NULL, &size));
	for (uintptr_t i = 1; i <= count; i++) {
		assert_false(sampler_table_take(&table, (void *)(i * 48 + 16), &size));
		assert_true(sampler_table_may_have((void *)(i * 48)));
		assert_true(sampler_table_take(&table, (void *)(i * 48), &size));
		assert_int_equal(size, i);
		assert_false(sampler_table_take(&table, (void *)(i * 48), &size));
	}
	for (int i = 0; i < SAMPLER_FILTER_SIZE; i++)
		assert_int_equal(sampler_filter[i], 0);
}

/* Of `count` blocks of one size, as the sampler would pick them. */
static struct estimate estimate_blocks(uint64_t *seed, uint64_t count, uint64_t size)
{
	struct estimate sum = { 0 };

	for (uint64_t i = sampler_gap(seed, PERIOD) / size; i < count;
	     i += 1 + sampler_gap(seed, PERIOD) / size) {
		struct estimate one = estimate_block(
			PERIOD, &(struct block){ 64, size, .time_ns = test_random(seed) >> 10 });

		sum = (struct estimate){ sum.bytes + one.bytes, sum.blocks + one.blocks,
					 sum.doubt + one.doubt };
	}
	return sum;
}

TEST(estimates_are_unbiased_and_their_errors_cover_the_truth)
{
	const uint64_t sizes[] = { 16, 4096, PERIOD / 2, PERIOD + 1, 3 * PERIOD };
	const double periods[] = { 1, 3, 10, 60 };
	const int runs = 1500;
	uint64_t seed = 2;

	for (size_t shape = 0; shape < ARRAY_SIZE(sizes) * ARRAY_SIZE(periods); shape++) {
		uint64_t size = sizes[shape % ARRAY_SIZE(sizes)];
		uint64_t count = ceil(periods[shape / ARRAY_SIZE(sizes)] * PERIOD / size);
		double truth = count * size, bytes = 0, blocks = 0, errors = 0;
		double deviation = sqrt(truth * PERIOD / runs);
		int covered = 0;

		for (int run = 0; run < runs; run++) {
			struct estimate sum = estimate_blocks(&seed, count, size);
			uint64_t error = estimate_error(PERIOD, sum.doubt);

			bytes += (double)sum.bytes / runs;
			blocks += (double)sum.blocks / runs;
			errors += (double)error / runs;
			covered += fabs(sum.bytes - truth) <= error;
		}
		assert_true(fabs(bytes - truth) < 4 * deviation);
		assert_true(fabs(blocks * size - truth) < 5 * deviation);
		assert_in_range(covered, 0.95 * runs, runs);
		/* Nor is it idly wide. */
		assert_true(errors < 2 * sqrt(truth * PERIOD) + 4 * PERIOD);
	}
}

static struct story *sampled_story(void)
{
	struct story *story = story_begin();

	story_tell(story, EVENT_WINDOW, .window = { HEAP, true, PERIOD });
	return story;
}

static const struct pool *heap_of(const struct model *model)
{
	return model->processes[0]->pools[0];
}

static void apply(void *model, const struct event *event)
{
	model_apply(model, event);
}

TEST(frees_undo_allocations_exactly_also_in_the_next_capture)
{
	struct story *story = sampled_story();
	uint32_t stack = story_stack(story, "make main");
	const struct pool *heap = heap_of(story->model);
	struct model *next = model_new();
	uint64_t seed = 3, live;

	for (uint64_t i = 1; i <= 500; i++)
		story_alloc(story, HEAP, stack, i << 24, test_random(&seed) % (1 << i % 23));
	live = heap->live_bytes;
	story_tell(story, EVENT_FREE, .free = { HEAP, true, 1 << 24 });
	story_tell(story, EVENT_FREE_UNDONE, .free = { HEAP, false, 1 << 24 });
	assert_int_equal(heap->live_bytes, live);

	model_apply(next,
		    &(struct event){ EVENT_ALLOCATOR, .allocator = { HEAP, LAYER_HEAP, "heap" } });
	model_apply(next, &(struct event){ EVENT_ALLOCATOR,
					   .allocator = { MMAP, LAYER_MAPPING, "mmap" } });
	carry_restate(story->model, &(struct event_sink){ apply, next });
	assert_int_equal(heap_of(next)->live_bytes, live);
	assert_int_equal(heap_of(next)->live_blocks, heap->live_blocks);
	assert_int_equal(pool_live_error(heap_of(next)), pool_live_error(heap));
	assert_int_equal(heap_of(next)->sites[0].allocated_doubt, heap->sites[0].allocated_doubt);
	model_free(next);

	for (uint64_t i = 1; i <= 500; i++)
		story_free(story, HEAP, i << 24);
	assert_int_equal(heap->live_bytes | heap->live_blocks | heap->live_doubt, 0);
	assert_int_equal(heap->allocs, heap->frees);
}

/* One site's samples over 100 s. It holds `level` at first, and they turn over `turns` times. */
static void tell_site(struct story *story, uint64_t *seed, double level, double turns,
		      double leaked)
{
	uint32_t stack = story_stack(story, "make main");
	uint64_t *live = NULL, address = (uint64_t)stack << 32;
	double unfilled = level;

	story->now_ns = NS_PER_SEC;
	while ((unfilled += log(chance(seed))) > 0) {
		arrput(live, address += 64);
		story_alloc(story, HEAP, stack, address, 64);
	}
	for (double at = 0;;) {
		double births = level * turns, rate = births + arrlen(live) * turns + leaked;
		double kind = chance(seed) * rate;

		at -= log(chance(seed)) / rate;
		if (at >= 1)
			break;
		story->now_ns = (1 + 100 * at) * NS_PER_SEC;
		if (kind < births + leaked) {
			story_alloc(story, HEAP, stack, address += 64, 64);
			if (kind < births)
				arrput(live, address);
		} else if (live) {
			size_t index = test_random(seed) % arrlenu(live);

			story_free(story, HEAP, live[index]);
			arrdelswap(live, index);
		}
	}
	story->now_ns = 101 * NS_PER_SEC;
	arrfree(live);
}

TEST(noise_is_not_taken_for_growth)
{
	struct story *story = sampled_story();
	struct summary *summary;
	uint64_t seed = 4;

	for (int site = 0; site < 1000; site++)
		tell_site(story, &seed, pow(150, chance(&seed)), 0.3 * pow(20, chance(&seed)), 0);
	summary = summary_new(story->model);
	array_for_each(site, summary->processes[0].pools[0].sites)
		assert_int_equal(site->growth.trend, TREND_LEVEL);
	assert_int_equal(summary_leaked_bytes(summary), 0);
	summary_free(summary);
}

TEST(leaks_beyond_the_noise_are_found)
{
	struct story *story = sampled_story();
	struct summary *summary;
	uint64_t seed = 5;

	for (int site = 0; site < 100; site++) {
		tell_site(story, &seed, 0, 0, 2 * GROWTH_LEAST_SAMPLES);
		tell_site(story, &seed, 20, 3, 200);
	}
	summary = summary_new(story->model);
	assert_in_range(summary->processes[0].pools[0].growing_sites, 190, 200);
	summary_free(summary);
}

/*
 * A heap of 1,000 samples when it is attached to. Over 100 s, about `replaced` are freed, and as
 * many and `leaked` more are made. With `cleans_up`, the rest are freed at the very end.
 */
static struct story *inheriting_story(uint64_t *seed, double replaced, double leaked,
				      bool cleans_up)
{
	struct story *story = sampled_story();
	uint32_t stack = story_stack(story, "refill main");
	uint64_t inherited = 1000, address = 1 << 20;
	double rate = 2 * replaced + leaked;

	for (uint64_t i = 1; i <= inherited; i++)
		story_tell(story, EVENT_INHERITED,
			   .alloc = { HEAP, .address = i * 64, .size = 64 });
	for (double at = 0; (at -= log(chance(seed)) / rate) < 1;) {
		story->now_ns = (1 + 100 * at) * NS_PER_SEC;
		if (chance(seed) * rate < replaced)
			story_free(story, HEAP, inherited-- * 64);
		else
			story_alloc(story, HEAP, stack, address += 64, 64);
	}
	story->now_ns = 101 * NS_PER_SEC;
	while (cleans_up && inherited)
		story_free(story, HEAP, inherited-- * 64);
	return story;
}

static int leaks_in_50(uint64_t *seed, double replaced, double leaked, bool cleans_up)
{
	int leaks = 0;

	for (int run = 0; run < 50; run++) {
		struct summary *summary =
			summary_new(inheriting_story(seed, replaced, leaked, cleans_up)->model);

		leaks += summary_leaked_bytes(summary) > 0;
		summary_free(summary);
	}
	return leaks;
}

TEST(blocks_that_replace_inherited_ones_are_no_leak)
{
	uint64_t seed = 6;

	assert_in_range(leaks_in_50(&seed, 30, 0, false), 0, 1);
	assert_int_equal(leaks_in_50(&seed, 100, 0, false), 0);
	assert_int_equal(leaks_in_50(&seed, 800, 0, false), 0);
	assert_in_range(leaks_in_50(&seed, 100, 300, false), 48, 50);
	assert_in_range(leaks_in_50(&seed, 0, 100, true), 48, 50);
	assert_contains(squeezed(story_text(inheriting_story(&seed, 200, 0, false))),
			"is replacing blocks from before the capture");
}

/* 100 samples of small blocks: 50 MiB, with an error of 10.8 MiB. */
static struct story *leaking_story(int samples)
{
	struct story *story = sampled_story();
	uint32_t stack = story_stack(story, "leak main");

	for (int i = 1; i <= samples; i++) {
		story->now_ns += 100 * NS_PER_MS;
		story_alloc(story, HEAP, stack, i << 8, 64);
	}
	return story;
}

static const char *exported(const char *capture, const char *format)
{
	const char *path = temp_path(format);
	struct child *child = child_expect(
		child_start(TIDELINE("export", capture, "--format", format, "-o", path)), 0);

	return scope_printf("%s%s", child_err(child), file_contents(path, NULL));
}

TEST(every_output_shows_the_error)
{
	struct story *story = leaking_story(100);
	const cJSON *heap = pool_named(story_json(story), "heap");
	const char *capture = story_capture(story);

	assert_int_equal(int_at(heap, "sample_bytes"), PERIOD);
	assert_in_range(int_at(heap, "live_blocks"), 100 * PERIOD / 64, 100 * PERIOD / 64 + 100);
	assert_int_equal(int_at(site_of(heap, "leak"), "live_bytes_error"),
			 int_at(heap, "live_bytes_error"));
	assert_contains(story_text(story), "holds 50.0 MiB +/- 10.8 MiB");
	assert_contains(exported(capture, "folded"), "50.0 MiB +/- 10.8 MiB is live");
	assert_contains(exported(capture, "pprof"), "50.0 MiB +/- 10.8 MiB is live");
	assert_contains(exported(capture, "chrome"), "sampling_error_bytes");
	assert_contains(exported(capture, "html"), "\"live_error\":113");
	child_expect(child_start(TIDELINE("export", capture, "--format", "memscope-csv", "-o",
					  temp_path("csv"))),
		     1);
}

TEST(the_leak_check_and_diff_go_by_what_lies_beyond_the_error)
{
	const char *capture = story_capture(leaking_story(100));

	child_expect(child_start(TIDELINE("report", capture, "--fail-on-leak=35m")), 3);
	child_expect(child_start(TIDELINE("report", capture, "--fail-on-leak=45m")), 0);
	assert_contains(
		squeezed(output_of(TIDELINE("diff", capture, story_capture(leaking_story(110))))),
		"Every pool holds as much as before");
	assert_contains(
		squeezed(output_of(TIDELINE("diff", capture, story_capture(leaking_story(200))))),
		"heap grew by 50.0 MiB +/- 18.0 MiB");
}

TEST(a_sampled_heap_ends_at_an_exec_until_the_next_sampler_starts)
{
	struct story *story = leaking_story(3);
	const struct process *process = story->model->processes[0];
	struct event exec = { EVENT_EXEC,
			      .process = { .name = "next", .command_line = "", .addresses = "" } };

	story_event(story, exec);
	assert_int_equal(arrlen(process->pools), 1);
	story_tell(story, EVENT_WINDOW, .window = { HEAP, true, 1 });
	story_tell(story, EVENT_INHERITED, .alloc = { HEAP, .address = 64, .size = 5 });
	assert_int_equal(arrlast(process->pools)->live_bytes, 5);
	assert_true(family_traced_throughout(arrlast(process->pools)->family));
	story_event(story, exec);
	assert_null(find_with(json_at(story_json(story), "pools"), "name", "heap"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gaps_are_exponential),
		cmocka_unit_test(the_table_grows_and_gives_back_exactly_what_it_was_given),
		cmocka_unit_test(estimates_are_unbiased_and_their_errors_cover_the_truth),
		SCOPED_TEST(frees_undo_allocations_exactly_also_in_the_next_capture),
		SCOPED_TEST(noise_is_not_taken_for_growth),
		SCOPED_TEST(leaks_beyond_the_noise_are_found),
		SCOPED_TEST(blocks_that_replace_inherited_ones_are_no_leak),
		SCOPED_TEST(every_output_shows_the_error),
		SCOPED_TEST(the_leak_check_and_diff_go_by_what_lies_beyond_the_error),
		SCOPED_TEST(a_sampled_heap_ends_at_an_exec_until_the_next_sampler_starts),
	};

	return run_group(tests, NULL);
}

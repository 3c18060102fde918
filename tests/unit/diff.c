/* `tideline diff`, on made-up captures. */
#include "tests/support/story.h"

#include "analysis/diff.h"

static struct story *run_with(uint32_t pid, uint64_t cache_bytes, const char *extra_function)
{
	struct story *story = story_begin();

	story_process(story, pid, "server");
	story_alloc(story, HEAP, story_stack(story, extra_function), 16, 5);
	if (pid % 2)
		story_stack(story, "moves every later line and address");
	story_alloc(story, HEAP, story_stack(story, "steady main"), 32, 1000);
	story_alloc(story, HEAP, story_stack(story, "cache main"), 48, cache_bytes);
	return story;
}

TEST(sites_are_matched_across_pids_addresses_and_lines)
{
	const char *before = story_capture(run_with(200, 100, "gone"));
	const char *after = story_capture(run_with(301, 4196, "added"));
	const cJSON *pool = pool_named(
		parse_json(output_of(TIDELINE("diff", before, after, "--json"))), "heap");

	assert_int_equal(int_at(pool, "delta_bytes"), 4096);
	assert_int_equal(cJSON_GetArraySize(json_at(pool, "sites")), 3);
	assert_int_equal(int_at(json_at(pool, "sites")->child, "before.live_bytes"), 100);
	assert_int_equal(int_at(site_of(pool, "cache"), "delta_bytes"), 4096);
	assert_int_equal(int_at(site_of(pool, "gone"), "delta_bytes"), -5);
	assert_int_equal(int_at(site_of(pool, "added"), "delta_blocks"), 1);
	assert_contains(squeezed(output_of(TIDELINE("diff", before, after))),
			"heap grew by 4.00 KiB; cache");
	assert_contains(output_of(TIDELINE("diff", before, before)),
			"Every pool holds as much as before");
}

TEST(a_pool_may_be_on_one_side_only)
{
	struct story *stories[2] = { story_begin(), story_begin() };
	struct census pair[2] = { { .model = stories[0]->model }, { .model = stories[1]->model } };
	struct diff *diff;

	story_alloc(stories[0], TORCH, story_stack(stories[0], "forward"), 16, 70);
	census_take(&pair[0]);
	census_take(&pair[1]);
	diff = diff_new(pair);
	assert_int_equal(diff_live_change(&diff->pools[0].total), -70);
	assert_false(diff->pools[0].total.sides[DIFF_AFTER].present);
	diff_free(diff);
	census_clear(&pair[0]);
	census_clear(&pair[1]);
}

/* In step N, addmm keeps 10 bytes and relu borrows 100 N. The last step never ends. */
static void train(struct story *story, uint64_t steps)
{
	uint32_t keeps = story_stack(story, "keeps"), borrows = story_stack(story, "borrows");

	for (uint64_t step = 1; step <= steps; step++) {
		story_open(story, "step start", step);
		story_mark(story, "memscope-aten-b: name=addmm");
		story_alloc(story, TORCH, keeps, step << 12, 10);
		story_mark(story, "memscope-aten-e: name=addmm");
		story_mark(story, "memscope-aten-b: name=relu");
		story_alloc(story, TORCH, borrows, 16, 100 * step);
		story_free(story, TORCH, 16);
		story_mark(story, "memscope-aten-e: name=relu");
	}
}

TEST(two_steps_differ_by_pool_site_and_operator)
{
	struct story *story = story_begin();
	const cJSON *pool, *operators;

	train(story, 10);
	story_process(story, 200, "died early");
	train(story, 5);
	pool = pool_named(parse_json(output_of(TIDELINE("diff", story_capture(story), "--steps",
							"3,9", "--json"))),
			  "torch");
	operators = json_at(pool, "operators");
	assert_int_equal(int_at(pool, "before.live_bytes"), 30);
	assert_int_equal(int_at(pool, "after.live_bytes"), 90);
	assert_int_equal(int_at(pool, "after.allocated_bytes"), 910);
	assert_int_equal(int_at(site_of(pool, "keeps"), "delta_blocks"), 6);
	assert_int_equal(int_at(find_with(operators, "name", "addmm"), "delta_bytes"), 60);
	assert_int_equal(int_at(find_with(operators, "name", "relu"), "delta_allocated_bytes"),
			 600);

	assert_refusal(child_start(TIDELINE("diff", story->path, "--steps", "3,10")), 1,
		       "no step 10", "1 to 9");
	assert_refusal(child_start(TIDELINE("diff", story->path, "--steps", "3,9", "--pid", "200")),
		       1, "no step 9", "1 to 4");
}

TEST(wrong_calls_are_refused)
{
	const char *capture = story_capture(story_begin());

	assert_refusal(child_start(TIDELINE("diff", capture, "--steps", "1,2")), 1, "no steps",
		       "step start");
	assert_refusal(child_start(TIDELINE("diff", capture, capture, "--pid", "7")), 1,
		       "no process 7", "report");
	child_expect(child_start(TIDELINE("diff", capture)), 2);
	child_expect(child_start(TIDELINE("diff", capture, "--steps", "3")), 2);
	child_expect(child_start(TIDELINE("diff", capture, "--steps", "0,x")), 2);
	child_expect(child_start(TIDELINE("diff", capture, capture, "--steps", "1,2")), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(sites_are_matched_across_pids_addresses_and_lines),
		SCOPED_TEST(a_pool_may_be_on_one_side_only),
		SCOPED_TEST(two_steps_differ_by_pool_site_and_operator),
		SCOPED_TEST(wrong_calls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

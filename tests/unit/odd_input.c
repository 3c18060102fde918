/* What the fuzzer has found in captures, marks and MSTX calls, each with its right result. */
#include "base/units.h"
#include "model/aten_mark.h"
#include "model/carry.h"
#include "tests/support/story.h"

TEST(an_address_past_64_bits_is_none)
{
	struct aten_mark mark;

	assert_int_equal(aten_mark_address("leaks-aten-ac:ptr=18446744073709551615"), UINT64_MAX);
	assert_int_equal(aten_mark_address("leaks-aten-ac:ptr=18446744073709551680"), 0);
	aten_mark_parse("leaks-aten-ac:ptr=64;tensor_size=184467440737095516170", &mark);
	assert_int_equal(mark.address, 64);
	assert_int_equal(mark.size, 0);
}

TEST(a_domain_without_a_name_gets_one)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, ""), stack = story_stack(story, "main");

	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, stack, 0, .address = 64, .size = 1 });
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, stack, DEVICE_UNKNOWN, .address = 128, .size = 2 });
	assert_string_equal(output_of(ARGS(build_path("tideline"), "export", story_capture(story),
					   "--pool", "(unnamed)", "-f", "folded", "-o", "-")),
			    "(unnamed) on device 0;main 1\n(unnamed);main 2\n");
}

/* Searching the open ranges for each end, or hashing half of each id, would take minutes. */
TEST(open_ranges_do_not_slow_the_end_of_others)
{
	struct story *story = story_begin();
	const struct activity *activity = &story->model->processes[0]->activity;
	const uint64_t count = 100000;

	story_open(story, "outer", 0);
	story_open(story, "inner", 0);
	for (uint64_t i = 1; i <= count; i++)
		story_open(story, "leaked", i << 32 | 1U << 31);
	for (uint64_t i = 0; i < count; i++)
		story_close(story, 0);
	assert_int_equal(activity->unmatched_ends, count - 2);
	assert_int_equal(activity->ranges[0].total_ns, count + 3);
	assert_int_equal(activity->ranges[1].total_ns, count + 1);
	assert_int_equal(activity->ranges[2].unfinished, count);
}

static struct story *sampled_story(uint32_t period, uint64_t now_ns)
{
	struct story *story = story_begin();

	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	story_tell(story, EVENT_WINDOW, .window = { HEAP, true, .sample_period = period });
	story->now_ns = now_ns;
	for (uint64_t i = 1; i <= 1000; i++)
		story_alloc(story, HEAP, STACK_UNKNOWN, 16 * i, 3);
	return story;
}

TEST(a_free_undoes_its_estimate_after_two_years_too)
{
	struct story *story = sampled_story(4096, 730 * 86400 * NS_PER_SEC);
	const struct pool *heap = story->model->processes[0]->pools[0];

	assert_in_range(heap->live_bytes, 4090000, 4110000);
	for (uint64_t i = 1; i <= 1000; i++)
		story_free(story, HEAP, 16 * i);
	assert_int_equal(heap->live_bytes, 0);
	assert_int_equal(heap->live_blocks, 0);
}

TEST(a_sampled_heap_takes_no_mapping)
{
	struct story *story = sampled_story(4096, NS_PER_SEC);
	const struct pool *heap = story->model->processes[0]->pools[0];
	uint64_t allocs = heap->allocs;

	story_tell(story, EVENT_MAP, .alloc = { HEAP, 0, DEVICE_HOST, 0, 1 << 20, 4096 });
	assert_int_equal(heap->allocs, allocs);
}

static void count_carried(void *count, const struct event *event)
{
	*(int *)count += event->kind == EVENT_CARRIED_BLOCK;
}

/* They stand for more blocks than any machine has room for. */
TEST(restating_a_sample_takes_room_for_its_own_blocks_only)
{
	int count = 0;

	carry_restate(sampled_story(1U << 31, NS_PER_SEC)->model,
		      &(struct event_sink){ count_carried, &count });
	assert_int_equal(count, 1000);
}

TEST(a_frame_keeps_no_more_names_than_a_recording_gives)
{
	struct story *story = story_begin();
	struct stack_line *lines;

	story_stack(story, "main");
	for (int i = 0; i < 1000; i++)
		story_tell(story, EVENT_SYMBOL, .symbol = { 1, i, "inlined", "app.c" });
	lines = stacks_frame_lines(story->model->stacks, 1);
	assert_int_equal(arrlen(lines), 512);
	arrfree(lines);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(an_address_past_64_bits_is_none),
		SCOPED_TEST(a_domain_without_a_name_gets_one),
		SCOPED_TEST(open_ranges_do_not_slow_the_end_of_others),
		SCOPED_TEST(a_free_undoes_its_estimate_after_two_years_too),
		SCOPED_TEST(a_sampled_heap_takes_no_mapping),
		SCOPED_TEST(a_frame_keeps_no_more_names_than_a_recording_gives),
		SCOPED_TEST(restating_a_sample_takes_room_for_its_own_blocks_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

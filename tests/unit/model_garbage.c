/* Whatever a well-formed capture says, every output of it is made, and the JSON is JSON. */
#include "tests/support/story.h"

#include "output/chronicle_chrome.h"
#include "output/diff_print.h"

#define SEEDS  40
#define EVENTS 600

static uint64_t below(uint64_t *seed, uint64_t limit)
{
	return test_random(seed) % limit;
}

/* Few, so that events meet, and extreme. Two of them add up without wrapping. */
static uint64_t number(uint64_t *seed)
{
	static const uint64_t numbers[] = { 0, 1, 2, 4096, 8192, 1ULL << 47, INT64_MAX };

	return numbers[below(seed, ARRAY_SIZE(numbers))];
}

static struct event garbage(uint64_t *seed)
{
	static const char *const texts[] = {
		"",
		"step start",
		"a",
		"memscope-aten-b:",
		"memscope-aten-b: name=x",
		"leaks-aten-e:",
		"memscope-aten-ac:ptr=4096",
		"leaks-aten-ac:;ptr=2;tensor_size=99999999999999999999;",
	};
	const char *text = texts[below(seed, ARRAY_SIZE(texts))];
	uint32_t allocator = 1 + below(seed, TORCH), id = below(seed, 3), flag = below(seed, 2);
	uint64_t a = number(seed), b = number(seed), c = number(seed);
	int32_t device = (int32_t)below(seed, 4) + DEVICE_UNKNOWN;
	struct event_process process = { .name = text, .command_line = text, .addresses = "" };
	struct event_alloc alloc = { allocator, id, device, (uint32_t)c, a, b };
	struct event_region region = { id, id, device, !below(seed, 5), a, b, c, number(seed) };
	const struct event events[] = {
		{ below(seed, 20) ? EVENT_ALLOC : EVENT_ALLOC_FAILED, .alloc = alloc },
		{ below(seed, 5) ? EVENT_MAP : EVENT_INHERITED, .alloc = alloc },
		{ flag ? EVENT_FREE : EVENT_FREE_UNDONE, .free = { allocator, id & 1, a } },
		{ EVENT_UNMAP, .unmap = { allocator, flag, a, b, c } },
		{ flag ? EVENT_HEAP_REGISTER : EVENT_REGION_REGISTER, .region = region },
		{ flag ? EVENT_HEAP_UNREGISTER : EVENT_REGION_UNREGISTER,
		  .release = { id, b & 1, .reference = a } },
		{ EVENT_MARK + below(seed, 3), .mark = { id / 2, flag, a & 3, b, text } },
		{ EVENT_RANGE_START, .mark = { .text = text } },
		{ EVENT_POOL_TOTALS, .pool_totals = { allocator, device, a, b } },
		{ EVENT_RSS, .rss = { a, b, 0 } },
		/* The rest are rare. */
		{ EVENT_WINDOW, .window = { allocator, .open = below(seed, 3) != 0 } },
		{ EVENT_WINDOW, .window = { allocator, flag, id ? (uint32_t)b : 0 } },
		{ flag ? EVENT_EXEC : EVENT_PROCESS, .process = process },
		{ EVENT_EXIT, .exit = { id, (uint32_t)a } },
	};

	return events[below(seed, ARRAY_SIZE(events) - (below(seed, 4) ? 4 : 0))];
}

static void export_and_diff(struct story *story, FILE *out)
{
	const char *const titles[] = { "a", "b" };
	struct chrome_writer *writer = chrome_writer_to_stream(out, STORY_START_NS);
	struct chronicle *chronicle = NULL;
	struct census pair[2];
	struct diff *diff;
	int *pids;

	assert_int_equal(chronicle_load(story->path, &chronicle), 0);
	assert_true(model_is_complete(chronicle->model));
	pids = chronicle_chrome_write(chronicle, true, writer);
	assert_int_equal(chrome_writer_close(writer), 0);
	pair[0] = (struct census){ .model = story->model, .pid = STORY_PID };
	pair[1] = (struct census){ .model = chronicle->model };
	census_take(&pair[0]);
	census_take(&pair[1]);
	diff = diff_new(pair);
	diff_print_text(diff, titles, &(struct report_options){ 0 }, out);
	diff_print_json(diff, titles, &(struct report_options){ 0 }, out);
	diff_free(diff);
	census_clear(&pair[0]);
	census_clear(&pair[1]);
	arrfree(pids);
	chronicle_free(chronicle);
}

TEST(senseless_events_break_no_output)
{
	FILE *out = xchecked(fopen("/dev/null", "w"));

	for (uint64_t run = 0, seed = 0; run < SEEDS; run++) {
		struct story *story = story_begin();

		story_domain(story, run % 2 ? "atb" : "ptaWorkspace");
		story_domain(story, "");
		story_stack(story, "f g");
		story_stack(story, "");
		for (int i = 0; i < EVENTS; i++) {
			story->pid = STORY_PID + !below(&seed, 8);
			story->tid = below(&seed, 3);
			story->now_ns =
				run % 4 ? story->now_ns + below(&seed, 1 << 30) : number(&seed) / 4;
			story_event(story, garbage(&seed));
		}
		assert_non_null(json_at(story_json(story), "pools")->child);
		assert_contains(story_text(story), "Block I/O");
		export_and_diff(story, out);
	}
	fclose(out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(senseless_events_break_no_output),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

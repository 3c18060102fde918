/* `tideline export --format chrome`, on made-up captures. */
#include "tests/support/story.h"

#include "base/units.h"
#include "output/chronicle.h"
#include "output/chronicle_chrome.h"
#include "tests/support/request_trace.h"

/* In this process, so that the sanitizers see it. Parsing checks that slices nest. */
static struct timeline trace_of(struct story *story)
{
	const char *path = temp_path("trace.json");
	struct chronicle *chronicle = NULL;
	struct chrome_writer *writer;
	int *pids;

	assert_int_equal(chronicle_load(story_capture(story), &chronicle), 0);
	assert_int_equal(chrome_writer_open(path, STORY_START_NS, &writer), 0);
	pids = chronicle_chrome_write(chronicle, false, writer);
	assert_int_equal(chrome_writer_close(writer), 0);
	arrfree(pids);
	chronicle_free(chronicle);
	return timeline_parse(file_contents(path, NULL));
}

static const cJSON *event_named(const struct timeline *trace, const char *name)
{
	const cJSON *event = find_with(json_at(trace->root, "traceEvents"), "name", name);

	if (!event)
		fail_with("the trace has no %s", name);
	return event;
}

struct samples {
	int count;
	double highest, last;
};

static struct samples samples_of(const struct timeline *trace, const char *name, const char *key)
{
	struct samples samples = { 0 };
	const cJSON *event;

	cJSON_ArrayForEach(event, json_at(trace->root, "traceEvents")) {
		if (!has_text(event, "ph", "C") || !has_text(event, "name", name) ||
		    !has_arg(event, key))
			continue;
		samples.count++;
		samples.last = real_at(json_at(event, "args"), key);
		samples.highest = MAX(samples.highest, samples.last);
	}
	return samples;
}

TEST(counters_are_thinned_with_their_peaks_kept)
{
	struct story *story = story_begin();
	struct timeline trace;

	story_tell(story, EVENT_RSS, .rss = { 3000, 200, 10 });
	story_tell(story, EVENT_POOL_TOTALS, .pool_totals = { TORCH, 1, 5, 6 });
	for (int i = 0; i < 100000; i++) {
		story_alloc(story, HEAP, 0, 16, i == 54321 ? GIB : 100);
		story_free(story, HEAP, 16);
		story->now_ns += 1000;
	}
	story_alloc(story, HEAP, 0, 16, 42);
	trace = trace_of(story);
	assert_in_range(samples_of(&trace, "heap", "live_bytes").count, 1000,
			SERIES_MAX_POINTS + 4);
	assert_int_equal(samples_of(&trace, "heap", "live_bytes").highest, GIB);
	assert_int_equal(samples_of(&trace, "heap", "live_bytes").last, 42);
	assert_int_equal(samples_of(&trace, "RSS", "total_bytes").last, 3210);
	assert_int_equal(samples_of(&trace, "torch on device 1", "reserved_bytes").last, 6);
}

TEST(ranges_that_cross_or_never_end_keep_their_times)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "net");
	struct timeline trace;

	story->now_ns = 1000000;
	story_open(story, "step start", 1);
	story->now_ns = 2000000;
	story_open(story, "a", 2);
	story->now_ns = 3000000;
	story_tell(story, EVENT_RANGE_START, .mark = { domain, true, 3, 0xabc, "b" });
	story_mark(story, "tick");
	story->now_ns = 4000000;
	story_close(story, 2);
	story->now_ns = 5000000;
	story->tid++;
	story_tell(story, EVENT_RANGE_END, .mark = { domain, true, 3, 0, "" });
	story->now_ns = 6000000;
	trace = trace_of(story);

	assert_int_equal(real_at(event_named(&trace, "a"), "dur"), 2000);
	assert_int_equal(int_at(event_named(&trace, "a"), "tid"), STORY_PID);
	assert_int_equal(int_at(event_named(&trace, "tick"), "tid"), STORY_PID);
	assert_int_equal(real_at(event_named(&trace, "b"), "ts"), 3000);
	assert_int_equal(real_at(event_named(&trace, "b"), "dur"), 2000);
	assert_string_equal(text_at(event_named(&trace, "b"), "cat"), "nvtx");
	assert_string_equal(text_at(event_named(&trace, "b"), "args.domain"), "net");
	assert_string_equal(text_at(event_named(&trace, "b"), "args.stream"), "0xabc");
	assert_int_equal(int_at(event_named(&trace, "b"), "args.end_tid"), STORY_PID + 1);
	assert_true(bool_at(event_named(&trace, "step start"), "args.unfinished"));
	assert_int_equal(real_at(event_named(&trace, "step 1"), "dur"), 5000);
}

TEST(a_flood_of_requests_keeps_the_slow_ones_and_a_rate)
{
	struct story *story = story_begin();
	const cJSON **requests;
	struct timeline trace;
	int slow = 0;

	story_tell(story, EVENT_DISK, .disk = { 1, "vda" });
	story->now_ns = NS_PER_SEC;
	for (int i = 0; i < 3 * CHRONICLE_MAX_REQUESTS; i++) {
		story_tell(
			story, EVENT_IO,
			.io = { 1, IO_READ, false, i, 4096, 0, i % 1000 ? 50000 : 90 * NS_PER_MS });
		story->now_ns += 9999;
	}
	trace = trace_of(story);
	requests = slices_in(&trace, "io");
	assert_int_equal(arrlen(requests), CHRONICLE_MAX_REQUESTS);
	array_for_each(request, requests)
		slow += real_at(*request, "dur") == 90000;
	assert_int_equal(slow, 3 * CHRONICLE_MAX_REQUESTS / 1000);
	assert_in_range(samples_of(&trace, "vda requests", "per_s").highest, 99000, 101000);
}

TEST(a_flood_of_marks_keeps_the_rare_one)
{
	struct story *story = story_begin();
	struct timeline trace;

	for (int i = 0; i < 3 * CHRONICLE_MAX_MARKS; i++)
		story_mark(story, i == 2 * CHRONICLE_MAX_MARKS ? "rare" : "common");
	trace = trace_of(story);
	event_named(&trace, "rare");
	assert_int_equal(int_at(json_at(trace.root, "otherData.captures")->child, "left_out.marks"),
			 2 * CHRONICLE_MAX_MARKS);
}

TEST(two_hosts_share_the_wall_clock_but_not_their_pids)
{
	struct story *later = story_begin_on("north", STORY_START_NS + 2 * NS_PER_SEC);
	struct story *earlier = story_begin_on("south", STORY_START_NS);
	struct timeline trace;

	later->now_ns = earlier->now_ns = NS_PER_MS;
	story_mark(later, "second");
	story_mark(earlier, "first");
	trace = timeline_parse(
		output_of(TIDELINE("export", story_capture(later), story_capture(earlier),
				   "--format", "chrome", "-o", "-")));
	assert_int_equal(trace.zero_us, STORY_START_NS / NS_PER_US);
	assert_int_equal(real_at(event_named(&trace, "first"), "ts"), 1000);
	assert_int_equal(real_at(event_named(&trace, "second"), "ts"), 2001000);
	assert_string_equal(process_of(&trace, event_named(&trace, "first")),
			    "app (pid 100) on south");
	assert_string_equal(process_of(&trace, event_named(&trace, "second")),
			    "app (pid 100) on north");
}

TEST(nothing_is_lost_to_a_wrong_call)
{
	const char *capture = story_capture(story_begin()), *out = temp_path("out.json");

	file_fill(out, "precious");
	assert_refusal(child_start(TIDELINE("export", capture, "-o", capture)), 1, "is an input",
		       "-o");
	child_expect(child_start(TIDELINE("export", capture, temp_path("missing"), "-o", out)), 1);
	child_expect(child_start(TIDELINE("export", capture, "--format", "bmp", "-o", out)), 2);
	child_expect(child_start(TIDELINE("export", capture)), 2);
	assert_string_equal(file_contents(out, NULL), "precious");
	assert_true(bool_at(report_of(capture), "complete"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(counters_are_thinned_with_their_peaks_kept),
		SCOPED_TEST(ranges_that_cross_or_never_end_keep_their_times),
		SCOPED_TEST(a_flood_of_requests_keeps_the_slow_ones_and_a_rate),
		SCOPED_TEST(a_flood_of_marks_keeps_the_rare_one),
		SCOPED_TEST(two_hosts_share_the_wall_clock_but_not_their_pids),
		SCOPED_TEST(nothing_is_lost_to_a_wrong_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Filters and suppressions: what a report keeps, and what it says of the rest. */
#include "tests/support/story.h"

#include "analysis/patterns.h"
#include "base/units.h"

#define REPORT(capture, ...) TIDELINE("report", capture, __VA_ARGS__)
#define JSON(capture, ...)   parse_json(output_of(REPORT(capture, "--json", __VA_ARGS__)))
#define TEXT(capture, ...)   squeezed(output_of(REPORT(capture, __VA_ARGS__)))
#define HEAP_BYTES	     (MIB + 100 * KIB + 200 * KIB)

/*
 * Process 100 loads 1 MiB. From 1 s on, every 10 ms, drip leaks 1 KiB and pour 1 or 3 KiB in turn;
 * it exits at 2 s. Process 200 has a block of 64 bytes, whose stack was lost, and a mark.
 */
static const char *two_processes(void)
{
	struct story *story = story_begin();
	uint32_t drip = story_stack(story, "drip serve main");
	uint32_t pour = story_stack(story, "pour cache::fill main");

	story_alloc(story, HEAP, story_stack(story, "load main"), 64, MIB);
	story_alloc(story, MMAP, story_stack(story, "map main"), 1 << 30, 2 * MIB);
	for (uint64_t i = 0; i < 100; i++) {
		story->now_ns = NS_PER_SEC + i * 10 * NS_PER_MS;
		story_alloc(story, HEAP, drip, (i + 2) << 20, KIB);
		story_alloc(story, HEAP, pour, ((i + 2) << 20) + 4096, i % 2 ? 3 * KIB : KIB);
	}
	story->now_ns = 2 * NS_PER_SEC;
	story_tell(story, EVENT_EXIT, .exit = { 0 });
	story_process(story, 200, "other");
	story_alloc(story, HEAP, 0, 64, 64);
	story_mark(story, "beacon");
	return story_capture(story);
}

static const char *suppressions(const char *text)
{
	file_fill(temp_path("known.supp"), text);
	return scope_printf("--suppressions=%s", temp_path("known.supp"));
}

/* The pool's total stays whole, and its sites and what is left out add up to it. */
static const cJSON *heap_with(const cJSON *report, int64_t blocks, int64_t bytes)
{
	const cJSON *heap = pool_named(report, "heap");

	assert_live(heap, NULL, blocks, bytes);
	assert_int_equal(int_at(heap, "live_bytes"), HEAP_BYTES);
	assert_int_equal(int_at(heap, "left_out.live_bytes"), HEAP_BYTES - bytes);
	assert_int_equal(int_at(heap, "left_out.live_blocks"), 201 - blocks);
	return heap;
}

static bool matches(const char *text, const char *name)
{
	struct pattern *patterns = NULL;
	bool matched;

	patterns_add(&patterns, text);
	matched = pattern_matches(patterns, name);
	patterns_free(patterns);
	return matched;
}

TEST(patterns_are_leak_sanitizers)
{
	assert_true(matches("fill", "cache::fill(int)"));
	assert_true(matches("^cache*int)$", "cache::fill(int)"));
	assert_false(matches("^fill", "cache::fill"));
	assert_false(matches("cache$", "cache::fill"));
	assert_true(matches("new[]", "operator new[](unsigned long)"));
	assert_true(matches("a\\b$c", "a\\b$c"));
	assert_false(matches("a?c", "abc"));
	assert_false(matches("*", NULL));
}

TEST(without_a_filter_nothing_is_said_of_one)
{
	const char *capture = two_processes();

	assert_true(cJSON_IsNull(json_at(report_of(capture), "filter")));
	assert_null(strcasestr(TEXT(capture, "--top=5"), "filter"));
	assert_null(strstr(TEXT(capture, "--top=5"), "LEFT OUT"));
}

TEST(pools_and_processes_are_chosen)
{
	const char *capture = two_processes();
	const cJSON *report = JSON(capture, "--pid=200", "--pool=heap");
	const char *text = TEXT(capture, "--pid=200", "--pool=heap");

	assert_int_equal(cJSON_GetArraySize(json_at(report, "pools")), 1);
	assert_int_equal(cJSON_GetArraySize(json_at(report, "processes")), 1);
	assert_int_equal(int_at(pool_named(report, "heap"), "live_bytes"), 64);
	assert_int_equal(int_at(report, "leaked_bytes"), 0);
	assert_int_equal(int_at(report, "filter.left_out_processes"), 1);
	assert_int_equal(int_at(find_with(json_at(report, "filter.left_out_pools"), "name", "heap"),
				"live_bytes"),
			 HEAP_BYTES);
	assert_contains(text, "Filtered By pid 200; pool heap. Left out: 1 of 2 processes.");
	assert_contains(text, "(pid 100), holds 2.00 MiB");
	assert_contains(text, "No site that passed the filter kept growing");
	assert_contains(text, "beacon");
	assert_null(strstr(TEXT(capture, "-p", "100"), "beacon"));
	assert_int_equal(int_at(JSON(capture, "-p", "100,200"), "filter.left_out_processes"), 0);
}

TEST(a_function_is_found_anywhere_in_the_stack)
{
	const char *capture = two_processes();
	const cJSON *report = JSON(capture, "--function=^serve$");
	const char *text = TEXT(capture, "--function=serve");

	assert_int_equal(cJSON_GetArraySize(json_at(heap_with(report, 100, 100 * KIB), "sites")),
			 1);
	assert_int_equal(int_at(report, "leaked_bytes"), 100 * KIB);
	heap_with(JSON(capture, "--function=serve", "--function=load"), 101, MIB + 100 * KIB);
	assert_contains(text, "as filtered, kept growing");
	assert_contains(text, "heap 1.29 MiB 201 1.20 MiB");
	assert_null(strstr(text, "pour"));
	assert_contains(TEXT(capture, "--function=load"),
			"holds 1.29 MiB; its largest site that passed the filter, load");
	assert_contains(TEXT(capture, "--function=\033[2J"), "No allocation passed the filter");
	assert_null(strchr(TEXT(capture, "--function=\033[2J"), '\033'));
}

TEST(blocks_are_chosen_by_size_age_and_time)
{
	const char *capture = two_processes();
	const cJSON *report = JSON(capture, "--min-size=3k", "--max-size=3k"), *heap;

	assert_true(bool_at(site_of(heap_with(report, 50, 150 * KIB), "pour"), "growing"));
	assert_int_equal(int_at(report, "leaked_bytes"), 150 * KIB);
	assert_int_equal(int_at(report, "filter.min_bytes"), 3 * KIB);
	heap_with(JSON(capture, "--min-age=1.5s"), 1, MIB);
	heap = heap_with(JSON(capture, "--max-age=105ms"), 20, 30 * KIB);
	assert_int_equal(int_at(site_of(heap, "drip"), "oldest_ns"), 100 * NS_PER_MS);
	heap_with(JSON(capture, "--from=1.195s", "--to=1.395s"), 40, 60 * KIB);
	heap_with(JSON(capture, "--from=1.195s", "--to=1.395s", "--function=drip"), 20, 20 * KIB);
	heap_with(JSON(capture, "--max-size=0"), 0, 0);
}

TEST(suppressions_are_read_as_people_write_them)
{
	const char *capture = two_processes();
	const char *known = suppressions("\xef\xbb\xbfleak:cache::fill\r\n\r\n  # drip\r\n"
					 "leak::absent\n\tload  ");
	const cJSON *report = JSON(capture, known), *used = json_at(report, "filter.suppressions");

	assert_int_equal(int_at(heap_with(report, 100, 100 * KIB), "left_out.suppressed_bytes"),
			 MIB + 200 * KIB);
	assert_int_equal(cJSON_GetArraySize(used), 3);
	assert_int_equal(int_at(find_with(used, "pattern", "cache::fill"), "sites"), 1);
	assert_int_equal(int_at(find_with(used, "pattern", "leak::absent"), "sites"), 0);
	assert_contains(TEXT(capture, known), "1 cache::fill 1 load 1 suppression took no site");
	heap_with(JSON(capture, suppressions("leak:app.c\n")), 0, 0);
	assert_live(pool_named(JSON(capture, suppressions("*\n"), "--pid=200"), "heap"), NULL, 1,
		    64);
	assert_true(cJSON_IsNull(json_at(JSON(capture, suppressions("# none\n")), "filter")));
}

TEST(the_leak_check_counts_what_passed)
{
	const char *capture = two_processes();
	struct child *check;

	child_expect(child_start(REPORT(capture, "--fail-on-leak=100k")), 3);
	check = child_start(REPORT(capture, "--fail-on-leak=100k", suppressions("leak:pour")));
	assert_contains(child_err(child_expect(check, 0)), "only what passed the filter");
	child_expect(child_start(REPORT(capture, "--fail-on-leak=99k", suppressions("pour"))), 3);
}

static int64_t step_leak_bytes_of(const cJSON *report)
{
	const cJSON *leak;
	int64_t bytes = 0;

	cJSON_ArrayForEach(leak, json_at(report, "step_leaks"))
		bytes += int_at(leak, "bytes");
	return bytes;
}

TEST(step_leaks_are_filtered_too)
{
	struct story *story = story_begin();
	uint32_t kept = story_stack(story, "kept"), late = story_stack(story, "late");
	const char *capture;

	for (uint64_t step = 1; step <= 5; step++) {
		story_open(story, "step start", step);
		if (step == 2) {
			story_alloc(story, TORCH, kept, 0x1000, 1);
			story_alloc(story, TORCH, kept, 0x2000, 20);
			story_alloc(story, TORCH, late, 0x3000, 300);
		}
		if (step == 5)
			story_free(story, TORCH, 0x3000);
		story_close(story, step);
	}
	capture = story_capture(story);
	assert_int_equal(step_leak_bytes_of(report_of(capture)), 321);
	assert_int_equal(step_leak_bytes_of(JSON(capture, "--function=late")), 300);
	assert_int_equal(step_leak_bytes_of(JSON(capture, suppressions("late"))), 21);
	assert_int_equal(step_leak_bytes_of(JSON(capture, "--min-size=2")), 20);
	assert_contains(TEXT(capture, "--min-size=2"), "as filtered, leaks across steps: 20 B");
}

TEST(mistakes_are_refused)
{
	const char *capture = two_processes();

	assert_refusal(child_start(REPORT(capture, "--pool=haep")), 1, "'haep'", "without --pool");
	assert_refusal(child_start(REPORT(capture, "--pid=7")), 1, "pid 7", "without --pid");
	assert_refusal(child_start(REPORT(capture, suppressions("a\nleak:\n"))), 1, "known.supp:2",
		       "leak:function");
	assert_refusal(child_start(REPORT(capture, suppressions("{\n"))), 1, "Valgrind", "a line");
	assert_refusal(child_start(REPORT(capture, "--suppressions", capture)), 1, capture,
		       "UTF-8");
	assert_refusal(child_start(REPORT(capture, "--suppressions=absent")), 1, "absent",
		       "No such");
	child_expect(child_start(REPORT(capture, "--from=2s", "--to=1s")), 2);
	child_expect(child_start(REPORT(capture, "--pid=100,x")), 2);
	child_expect(child_start(REPORT(capture, "--function=")), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(patterns_are_leak_sanitizers),
		SCOPED_TEST(without_a_filter_nothing_is_said_of_one),
		SCOPED_TEST(pools_and_processes_are_chosen),
		SCOPED_TEST(a_function_is_found_anywhere_in_the_stack),
		SCOPED_TEST(blocks_are_chosen_by_size_age_and_time),
		SCOPED_TEST(suppressions_are_read_as_people_write_them),
		SCOPED_TEST(the_leak_check_counts_what_passed),
		SCOPED_TEST(step_leaks_are_filtered_too),
		SCOPED_TEST(mistakes_are_refused),
	};

	return run_group(tests, NULL);
}

/* What the report says of processes, windows, losses and stacks; and the command itself. */
#include "tests/support/story.h"

#include <unistd.h>

#include "base/units.h"
#include "events/python_frames.h"

static void leak_for_a_second(struct story *story, uint32_t stack)
{
	for (uint64_t i = 1; i <= 100; i++) {
		story_alloc(story, HEAP, stack, i << 20, 1024);
		story->now_ns += 10 * NS_PER_MS;
	}
}

static void rss(struct story *story, uint64_t anonymous_bytes)
{
	story_tell(story, EVENT_RSS, .rss = { anonymous_bytes, MIB, 0 });
}

TEST(announced_pools_appear_with_zeros_and_unknowns_are_null)
{
	struct story *story = story_begin();
	const cJSON *report = story_json(story), *pool = pool_named(report, "mmap");

	assert_int_equal(int_at(report, "schema"), 1);
	assert_true(bool_at(report, "complete"));
	assert_int_equal(int_at(pool_named(report, "heap"), "live_bytes"), 0);
	assert_int_equal(int_at(pool, "pid"), STORY_PID);
	assert_true(cJSON_IsNull(json_at(pool, "device")));
	assert_true(cJSON_IsNull(json_at(pool, "reserved_bytes")));
	assert_true(cJSON_IsNull(json_at(pool, "windows")));
	assert_contains(story_text(story), "No allocation was seen");
}

TEST(growth_and_age_are_judged_at_the_exit_not_at_the_captures_end)
{
	struct story *story = story_begin();
	const cJSON *pool;

	story_alloc(story, HEAP, story_stack(story, "load main"), 64, MIB);
	leak_for_a_second(story, story_stack(story, "drip main __libc_start_main _start"));
	story_tell(story, EVENT_EXIT, .exit = { EXIT_BY_OOM_KILL, 9 });
	story->now_ns += 60 * NS_PER_SEC;
	pool = pool_named(story_json(story), "heap");
	assert_int_equal(frame_index(json_at(pool, "sites")->child, "load"), 0);
	assert_false(bool_at(site_of(pool, "load"), "growing"));
	assert_true(bool_at(site_of(pool, "drip"), "growing"));
	assert_int_equal(int_at(site_of(pool, "drip"), "oldest_ns") / NS_PER_MS, 1000);
	assert_int_equal(int_at(site_of(pool, "drip"), "newest_ns") / NS_PER_MS, 10);
	assert_contains(story_text(story), "was killed by the kernel's OOM killer at 1.00 s");
	assert_contains(story_text(story), "KiB/s: drip (app.c:3) holds 100 KiB");
	assert_null(strstr(story_text(story), "_start"));
	assert_int_equal(model_totals(story->model).live_bytes, MIB + 100 * KIB);
	assert_string_equal(model_totals(story->model).pool, "heap");
}

TEST(growth_that_stopped_with_the_load_is_pointed_out)
{
	struct story *story = story_begin();

	leak_for_a_second(story, story_stack(story, "serve"));
	story->now_ns += 2 * NS_PER_SEC;
	assert_contains(story_text(story), "No site kept growing");
	assert_contains(story_text(story), "grew to 100 KiB until the pool fell idle at 990 ms");
}

TEST(growth_that_was_freed_on_the_way_out_is_still_found)
{
	struct story *story = story_begin();
	const cJSON *pool;

	story_alloc(story, HEAP, story_stack(story, "take load"), 64, 50 * KIB);
	story_tell(story, EVENT_STACK,
		   .stack = { ++story->stacks, false, { (const uint32_t[]){ 1, 1 }, 2 } });
	leak_for_a_second(story, story->stacks);
	for (uint64_t i = 1; i <= 100; i++, story->now_ns += NS_PER_MS)
		story_free(story, HEAP, i << 20);
	story_free(story, HEAP, 64);
	story_tell(story, EVENT_EXIT, .exit = { EXIT_BY_CALL, 0 });
	pool = pool_named(story_json(story), "heap");
	assert_true(bool_at(json_at(pool, "sites")->child, "grew_until_exit"));
	assert_null(cJSON_GetObjectItem(site_of(pool, "load"), "grew_until_exit"));
	assert_contains(story_text(story), "Of its peak of 150 KiB, growing sites held 100 KiB");
	assert_contains(story_text(story), "--at 0.990s");
	assert_contains(story_text(story), "take (app.c:1) via load (app.c:2)");
}

TEST(a_process_of_some_milliseconds_has_no_trend)
{
	struct story *story = story_begin();

	for (uint64_t i = 1; i <= 100; i++, story->now_ns += 200 * NS_PER_US)
		story_alloc(story, HEAP, 0, i << 12, 100);
	assert_int_equal(int_at(story_json(story), "leaked_bytes"), 0);
}

TEST(an_undone_free_gives_back_its_own_threads_block)
{
	struct story *story = story_begin();
	const cJSON *pool;

	story_alloc(story, HEAP, story_stack(story, "first"), 16, 1);
	story_alloc(story, HEAP, story_stack(story, "second"), 32, 2);
	story->now_ns += NS_PER_SEC;
	story_tell(story, EVENT_FREE, .free = { HEAP, true, 16 });
	story->tid++;
	story_tell(story, EVENT_FREE, .free = { HEAP, true, 32 });
	story->tid--;
	story_tell(story, EVENT_FREE_UNDONE, .free = { HEAP, true, 16 });
	story_tell(story, EVENT_FREE_UNDONE, .free = { HEAP, true, 16 });
	pool = pool_named(story_json(story), "heap");
	assert_live(pool, NULL, 1, 1);
	assert_int_equal(int_at(pool, "frees"), 1);
	assert_true(int_at(site_of(pool, "first"), "oldest_ns") > (int64_t)NS_PER_SEC);
}

TEST(an_unmap_spares_what_was_mapped_after_its_call)
{
	struct story *story = story_begin();
	uint64_t called_ns;
	const cJSON *pool;

	story_alloc(story, MMAP, 0, 0x10000, 0x4000);
	called_ns = story->now_ns++;
	story_alloc(story, MMAP, 0, 0x10000, 0x1000);
	story_tell(story, EVENT_UNMAP, .unmap = { MMAP, false, 0x10000, 0x4000, called_ns });
	story_tell(story, EVENT_UNMAP, .unmap = { MMAP, true, 0x90000, 0x1000, called_ns });
	story_tell(story, EVENT_UNMAP, .unmap = { MMAP, false, 0x90000, 0x1000, called_ns });
	pool = pool_named(story_json(story), "mmap");
	assert_live(pool, NULL, 1, 0x1000);
	assert_int_equal(int_at(pool, "unmatched_frees"), 1);
}

TEST(an_exec_ends_every_block_and_a_reused_pid_is_another_process)
{
	struct story *story = story_begin();
	const cJSON *pools;

	story_alloc(story, HEAP, 0, 16, 500);
	story_tell(story, EVENT_EXEC,
		   .process = { .name = "next", .command_line = "", .addresses = "" });
	story_alloc(story, HEAP, 0, 16, 7);
	story_process(story, STORY_PID, "stranger");
	story_free(story, HEAP, 16);
	pools = json_at(story_json(story), "pools");
	assert_live(pools->child, NULL, 1, 7);
	assert_int_equal(int_at(pools->child, "peak_bytes"), 7);
	assert_int_equal(int_at(pools->child, "allocs"), 1);
	assert_int_equal(int_at(pools->child, "anomalies.allocation_at_live_address"), 0);
	assert_int_equal(int_at(cJSON_GetArrayItem(pools, 2), "unmatched_frees"), 1);
	assert_int_not_equal(int_at(pools->child, "process_start_ns"),
			     int_at(cJSON_GetArrayItem(pools, 2), "process_start_ns"));
	assert_contains(story_text(story), "next (pid 100)");
}

TEST(a_block_that_was_live_when_a_window_ended_is_never_a_leak)
{
	struct story *story = story_begin();
	uint32_t work = story_stack(story, "work");
	const cJSON *report, *pool;

	for (int window = 0; window < 3; window++) {
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
		leak_for_a_second(story, work);
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
		story_alloc(story, HEAP, 0, 16, 1);
		story->now_ns += NS_PER_SEC;
	}
	report = story_json(story);
	pool = pool_named(report, "heap");
	assert_live(pool, NULL, 100, 100 * KIB);
	assert_int_equal(cJSON_GetArraySize(json_at(pool, "windows")), 3);
	assert_int_equal(int_at(json_at(pool, "sites")->child, "oldest_ns") / NS_PER_MS, 1000);
	assert_int_equal(int_at(report, "leaked_bytes"), 0);
	assert_contains(story_text(story), "heap was traced in 3 windows");
}

TEST(sites_whose_early_blocks_outlive_window_after_window_come_first)
{
	struct story *story = story_begin();
	uint32_t drip = story_stack(story, "drip"), queue = story_stack(story, "queue");
	uint32_t once = story_stack(story, "once");
	const cJSON *pool;

	/* The capture ends just after a fifth window has opened. */
	for (int window = 0; window < 5; window++) {
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
		if (window % 4 == 0)
			story_alloc(story, HEAP, once, 16, GIB);
		for (uint64_t i = 1; i <= (window < 4 ? 300 : 5); i++) {
			story_alloc(story, HEAP, drip, i << 8, 10);
			story_alloc(story, HEAP, queue, i << 20, MIB);
			story_free(story, HEAP, (i - MIN(i, 150)) << 20);
			story->now_ns += 10 * NS_PER_MS;
		}
		if (window < 4) {
			story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
			story->now_ns += 27 * NS_PER_SEC;
		}
	}
	pool = pool_named(story_json(story), "heap");
	assert_ptr_equal(json_at(pool, "sites")->child, site_of(pool, "drip"));
	assert_true(bool_at(site_of(pool, "drip"), "suspect") &&
		    bool_at(site_of(pool, "drip"), "growing"));
	assert_int_equal(int_at(site_of(pool, "drip"), "outlived_windows"), 4);
	assert_in_range(real_at(site_of(pool, "drip"), "growth_bytes_per_s"), 990, 1020);
	assert_false(bool_at(site_of(pool, "queue"), "growing") ||
		     bool_at(site_of(pool, "once"), "growing"));
	assert_contains(story_text(story), "has 1 suspect site");
}

TEST(pages_are_labelled_as_first_touches_and_are_no_step_leaks)
{
	struct story *story = story_begin();
	const uint32_t pages = TORCH + 1;
	const cJSON *report;

	story_tell(story, EVENT_ALLOCATOR, .allocator = { pages, LAYER_RESIDENT, "pages" });
	rss(story, GIB);
	for (uint64_t i = 1; i <= 100; i++, story->now_ns += 10 * NS_PER_MS) {
		story_open(story, "step start", i);
		story_tell(story, EVENT_MAP, .alloc = { pages, 0, DEVICE_HOST, 0, i * MIB, MIB });
	}
	rss(story, GIB + 101 * MIB);
	report = story_json(story);
	assert_string_equal(text_at(pool_named(report, "pages"), "layer"), "resident");
	assert_null(json_at(report, "step_leaks")->child);
	assert_contains(story_text(story), "That is who first touched the memory");
	assert_contains(story_text(story),
			"It has 100 MiB, while anonymous RSS changed by +101 MiB");
}

TEST(of_many_processes_the_telling_ones_are_shown_in_full)
{
	struct story *story = story_begin();

	for (uint32_t pid = 200; pid < 260; pid++) {
		story_process(story, pid, pid == 230 ? "victim" : "sh");
		story_alloc(story, HEAP, 0, 16, pid);
		story_tell(story, EVENT_EXIT,
			   .exit = { pid == 230 ? EXIT_BY_OOM_KILL : EXIT_BY_SIGNAL, 13 });
	}
	assert_contains(story_text(story), "Findings * victim (pid 230) was killed");
	assert_contains(story_text(story), "victim (pid 230): victim");
	assert_contains(story_text(story), "sh (pid 257) 257 B was killed by SIGPIPE");
	assert_contains(story_text(story), "and 48 more");
}

TEST(a_loss_is_shown_beside_the_results_that_it_can_have_changed)
{
	struct story *story = story_begin();
	const cJSON *report;

	story_process(story, 200, "bystander");
	story->pid = STORY_PID;
	leak_for_a_second(story, STACK_UNKNOWN);
	story_tell(story, EVENT_LOSS, .loss = { LOSS_STACK, SOURCE_ALLOCATOR, HEAP, 100 });
	story_tell(story, EVENT_LOSS, .loss = { LOSS_RING_FULL, SOURCE_ALLOCATOR, HEAP, 3 });
	story_tell(story, EVENT_LOSS, .loss = { LOSS_TABLE_FULL, SOURCE_ANY_PROBE, 0, 20 });
	story_tell(story, EVENT_NOTICE, .notice = { NOTICE_IO, "NFS is not seen." });
	story->pid = 0;
	story_tell(story, EVENT_LOSS, .loss = { LOSS_BAD_TIME, SOURCE_IO, 0, 1 });
	report = story_json(story);
	assert_int_equal(int_at(report, "lost.total"), 124);
	assert_int_equal(int_at(report, "lost.ring_full"), 3);
	assert_int_equal(int_at(pool_named(report, "heap"), "lost"), 23);
	assert_int_equal(int_at(pool_named(report, "mmap"), "lost"), 20);
	assert_int_equal(int_at(cJSON_GetArrayItem(json_at(report, "pools"), 2), "lost"), 0);
	assert_live(pool_named(report, "heap"), NULL, 100, 100 * KIB);
	assert_contains(story_text(story), "unattributed");
	assert_contains(story_text(story), "This is in doubt: 23 events");
	assert_contains(story_text(story),
			"Block I/O ! pid 100: NFS is not seen. ! 1 event was lost");
}

TEST(a_wide_gap_between_rss_and_the_heap_gets_its_likeliest_reason)
{
	static const struct {
		uint32_t allocator;
		uint64_t bytes, freed, resident;
		const char *gap;
	} cases[] = {
		{ HEAP, 100 * MIB, false, 105 * MIB, NULL },
		{ HEAP, KIB, false, 2 * MIB, NULL },
		{ MMAP, 100 * GIB, false, 0, NULL },
		{ HEAP, 100 * MIB, false, MIB, "untouched" },
		{ HEAP, 100 * MIB, true, 100 * MIB, "freed_but_kept" },
		{ MMAP, GIB, false, 100 * MIB, "own_mappings" },
		{ HEAP, MIB, false, 100 * MIB, "unexplained" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct story *story = story_begin();
		const cJSON *gap;

		rss(story, GIB);
		story_alloc(story, cases[i].allocator, 0, 0x1000, cases[i].bytes);
		if (cases[i].freed)
			story_free(story, HEAP, 0x1000);
		rss(story, GIB + cases[i].resident);
		gap = json_at(json_at(story_json(story), "processes")->child, "rss.gap");
		assert_string_equal(gap->valuestring ?: "", cases[i].gap ?: "");
		assert_int_equal(!strstr(story_text(story), "anonymous RSS"), !cases[i].gap);
	}
}

TEST(ranges_pair_by_id_or_else_by_thread)
{
	struct story *story = story_begin();
	const cJSON *ranges;

	story_open(story, "outer", 0);
	story_open(story, "handed over", 7);
	story->now_ns += 100;
	story_open(story, "inner", 0);
	story->tid++;
	story_close(story, 0);
	story_close(story, 7);
	story->tid--;
	story_close(story, 0);
	ranges = json_at(story_json(story), "ranges");
	assert_int_equal(int_at(find_with(ranges, "name", "inner"), "total_ns"), 3);
	assert_int_equal(int_at(find_with(ranges, "name", "handed over"), "total_ns"), 103);
	assert_int_equal(int_at(find_with(ranges, "name", "outer"), "count"), 0);
	assert_int_equal(int_at(find_with(ranges, "name", "outer"), "unfinished"), 1);
}

TEST(deep_stacks_and_long_names_are_shortened_and_a_cut_is_marked)
{
	struct story *story = story_begin();
	const char *names =
		"ns::Table<std::basic_string<char,std::char_traits<char>>>::operator<<(int)";
	uint32_t recursion[100];

	for (int depth = 1; depth < 40; depth++)
		names = scope_printf("%s f%d", names, depth);
	story_alloc(story, HEAP, story_stack(story, names), 16, 100);
	for (size_t i = 0; i < ARRAY_SIZE(recursion); i++)
		recursion[i] = 2;
	story_tell(story, EVENT_STACK, .stack = { 2, true, { recursion, ARRAY_SIZE(recursion) } });
	story_alloc(story, HEAP, 2, 32, 100);
	assert_contains(story_text(story), "ns::Table<>::operator<<() app.c:1");
	assert_contains(story_text(story), "f11 app.c:12 ... 25 more frames f37");
	assert_contains(story_text(story), "f1 app.c:2 (100 times) ... the stack was cut");
	assert_contains(output_of(TIDELINE("report", story->path, "--full-stacks")),
			"/src/app.c:20\n");
}

TEST(a_python_site_is_named_by_its_line_and_by_the_programs_own)
{
	static const struct event_symbol symbols[] = {
		{ 1, 0, "native_add", "" },
		{ 2, 114, "forward", "/usr/lib/python3/dist-packages/torch/linear.py" },
		{ 3, 0, "_PyEval_EvalFrameDefault", "" },
		{ 4, 10, "train", "/home/job/loop.py" },
	};
	struct story *story = story_begin();

	story_tell(story, EVENT_MODULE, .module = { 2, PYTHON_MODULE, "" });
	for (uint32_t id = 1; id <= ARRAY_SIZE(symbols); id++) {
		story_tell(story, EVENT_FRAME, .frame = { id, 2 - id % 2, id });
		story_tell(story, EVENT_SYMBOL, .symbol = symbols[id - 1]);
	}
	story_tell(story, EVENT_STACK,
		   .stack = { 1, false, { (const uint32_t[]){ 1, 2, 3, 4 }, 4 } });
	story_alloc(story, HEAP, 1, 16, 100);
	assert_contains(story_text(story), "forward (linear.py:114) from loop.py:10");
	assert_contains(story_text(story), "native_add app forward linear.py:114 train loop.py:10");
}

TEST(a_targets_text_stays_text)
{
	const char *evil = "\033[2J\a\xff\"</script>";
	struct story *story = story_begin_on(evil, STORY_START_NS);

	story_process(story, 200, evil);
	story_open(story, evil, 1);
	story_mark(story, evil);
	story_tell(story, EVENT_NOTICE, .notice = { NOTICE_MEMORY, evil });
	story_domain(story, evil);
	story_stack(story, evil);
	story_tell(story, EVENT_REGION_REGISTER, .region = { 1, 1, .address = 16, .size = 16 });
	assert_null(strpbrk(story_text(story), "\033\a\xff"));
	assert_contains(story_text(story), "\\x1b[2J");
	assert_null(strchr(model_totals(story->model).pool, '\033'));
	assert_non_null(pool_named(story_json(story), "\033[2J\a\\xff\"</script>"));
	assert_non_null(trace_events_of(story->path));
}

TEST(at_gives_an_earlier_state_with_names_that_came_later)
{
	struct story *story = story_begin();
	const cJSON *report;

	story_tell(story, EVENT_FRAME, .frame = { 1, 1, 0x40 });
	story_tell(story, EVENT_STACK, .stack = { 1, false, { (const uint32_t[]){ 1 }, 1 } });
	leak_for_a_second(story, 1);
	story_alloc(story, HEAP, STACK_UNKNOWN, 16, 1);
	story_tell(story, EVENT_SYMBOL, .symbol = { 1, 3, "inner", "a.h" });
	story_tell(story, EVENT_SYMBOL, .symbol = { 1, 0, "outer", "" });
	story->now_ns += 5 * NS_PER_SEC;
	story_tell(story, EVENT_LOSS, .loss = { LOSS_RING_FULL, SOURCE_ANY_PROBE, 0, 1 });
	report = parse_json(
		output_of(TIDELINE("report", story_capture(story), "--json", "--at", "495ms")));
	assert_int_equal(int_at(report, "duration_ns"), 495 * NS_PER_MS);
	assert_true(bool_at(report, "complete"));
	assert_nothing_lost(report);
	assert_live(pool_named(report, "heap"), "outer", 50, 50 * KIB);
	assert_int_equal(frame_index(site_of(pool_named(report, "heap"), "outer"), "inner"), 0);

	report = parse_json(output_of(TIDELINE("report", story->path, "--json", "--top", "1")));
	assert_live(pool_named(report, "heap"), NULL, 100, 100 * KIB);
}

TEST(a_cut_capture_is_reported_and_said_to_be_incomplete)
{
	struct story *story = story_begin();
	FILE *file;

	leak_for_a_second(story, STACK_UNKNOWN);
	file = xchecked(fopen(story_capture(story), "a"));
	fputs("junk", file);
	fclose(file);
	assert_false(bool_at(report_of(story->path), "complete"));
	assert_live(pool_named(report_of(story->path), "heap"), NULL, 100, 100 * KIB);
	assert_contains(output_of(TIDELINE("report", story->path)), "The capture is incomplete");
	assert_int_equal(truncate(story->path, 70), 0);
	child_expect(child_start(TIDELINE("report", story->path)), 1);
}

TEST(wrong_calls_are_refused)
{
	child_expect(child_start(TIDELINE("report")), 2);
	child_expect(child_start(TIDELINE("report", "a", "b")), 2);
	child_expect(child_start(TIDELINE("report", "a", "--at", "soon")), 2);
	child_expect(child_start(TIDELINE("report", "a", "--top", "0")), 2);
	child_expect(child_start(TIDELINE("report", temp_path("missing"))), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(announced_pools_appear_with_zeros_and_unknowns_are_null),
		SCOPED_TEST(growth_and_age_are_judged_at_the_exit_not_at_the_captures_end),
		SCOPED_TEST(growth_that_stopped_with_the_load_is_pointed_out),
		SCOPED_TEST(growth_that_was_freed_on_the_way_out_is_still_found),
		SCOPED_TEST(a_process_of_some_milliseconds_has_no_trend),
		SCOPED_TEST(an_undone_free_gives_back_its_own_threads_block),
		SCOPED_TEST(an_unmap_spares_what_was_mapped_after_its_call),
		SCOPED_TEST(an_exec_ends_every_block_and_a_reused_pid_is_another_process),
		SCOPED_TEST(a_block_that_was_live_when_a_window_ended_is_never_a_leak),
		SCOPED_TEST(sites_whose_early_blocks_outlive_window_after_window_come_first),
		SCOPED_TEST(pages_are_labelled_as_first_touches_and_are_no_step_leaks),
		SCOPED_TEST(of_many_processes_the_telling_ones_are_shown_in_full),
		SCOPED_TEST(a_loss_is_shown_beside_the_results_that_it_can_have_changed),
		SCOPED_TEST(a_wide_gap_between_rss_and_the_heap_gets_its_likeliest_reason),
		SCOPED_TEST(ranges_pair_by_id_or_else_by_thread),
		SCOPED_TEST(deep_stacks_and_long_names_are_shortened_and_a_cut_is_marked),
		SCOPED_TEST(a_python_site_is_named_by_its_line_and_by_the_programs_own),
		SCOPED_TEST(a_targets_text_stays_text),
		SCOPED_TEST(at_gives_an_earlier_state_with_names_that_came_later),
		SCOPED_TEST(a_cut_capture_is_reported_and_said_to_be_incomplete),
		SCOPED_TEST(wrong_calls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Captures with too much of one thing, through every reader. The caps are far above what linear
 * work needs, and at full size far below what quadratic work would.
 */
#include "tests/support/readers.h"
#include "tests/support/request_trace.h"
#include "tests/support/sizes.h"
#include "tests/support/story.h"

#include <unistd.h>

#include "events/capture_writer.h"

#define FLOOD sized(3000, 300000)
#define CAPS  ((struct caps){ sized(128, 1024), sized(5, 10) })
#define BASE  0x10000000ULL

static uint64_t place(long index)
{
	return BASE + index * 8192;
}

static const char *numbered(const char *prefix, long index)
{
	static char text[64];

	snprintf(text, sizeof(text), "%s%ld", prefix, index);
	return text;
}

static void region(struct story *story, enum event_kind kind, uint32_t domain, long index)
{
	story_tell(story, kind,
		   .region = { .domain = domain, .address = place(index), .size = 4096 });
}

static void open_ranges(struct story *story, long i)
{
	story_open(story, "never ends", i % 2 ? i : 0);
	story_alloc(story, TORCH, 1, place(i), 64);
}

static void crossing_ranges(struct story *story, long i)
{
	story_open(story, "request", i);
	if (i > FLOOD / 2)
		story_close(story, i - FLOOD / 2);
}

static void owners(struct story *story, long i)
{
	story_open(story, numbered("request ", i), 0);
	story_alloc(story, TORCH, 1, place(i), 64);
	story_close(story, 0);
}

static void steps(struct story *story, long i)
{
	story_open(story, "step start", i);
	story_alloc(story, TORCH, 1, place(i), 64);
	story_close(story, i);
}

static void operators(struct story *story, long i)
{
	story_mark(story, numbered("memscope-aten-b: name=op", i));
	story_alloc(story, TORCH, 1, place(i), 64);
	story_mark(story, numbered("memscope-aten-e: name=op", i));
}

static void domains(struct story *story, long i)
{
	if (i % 5)
		return;
	region(story, EVENT_REGION_REGISTER, story_domain(story, numbered("pool ", i)), i);
}

static void devices(struct story *story, long i)
{
	story->device = (int32_t)i;
	story_alloc(story, HAL, 1, place(i), 64);
	story_free(story, HAL, 1);
}

static void heaps(struct story *story, long i)
{
	region(story, EVENT_HEAP_REGISTER, DOMAIN_GLOBAL, i);
	region(story, EVENT_REGION_REGISTER, DOMAIN_GLOBAL, i);
}

static void mappings(struct story *story, long i)
{
	story_alloc(story, MMAP, 1, place(i), 8192);
	story_tell(story, EVENT_UNMAP, .unmap = { MMAP, false, place(i), 4096, story->now_ns });
}

static void threads(struct story *story, long i)
{
	story->tid = STORY_PID + i;
	story_tell(story, EVENT_THREAD, .thread = { "worker" });
	story_open(story, "work", 0);
	story_tell(story, EVENT_FREE, .free = { HEAP, true, 1 });
	story_close(story, 0);
}

static void processes(struct story *story, long i)
{
	if (i % 16)
		return;
	story_process(story, STORY_PID + i, "child");
	story_alloc(story, HEAP, 1, BASE, 64);
	story_alloc(story, TORCH, 1, BASE, 64);
	story_tell(story, EVENT_IO, .io = { .disk = 1, .bytes = 512, .device_ns = 1000 });
	story_tell(story, EVENT_EXIT, .exit = { 0 });
}

static void stacks(struct story *story, long i)
{
	story_alloc(story, HEAP, story_stack(story, numbered("f", i)), place(i), 64);
}

static void windows(struct story *story, long i)
{
	story_alloc(story, HEAP, 1, place(i), 64);
	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
}

static void failures(struct story *story, long i)
{
	story_alloc(story, HAL, 1, place(i), 64);
	story_tell(story, EVENT_ALLOC_FAILED, .alloc = { .allocator = HAL, .size = 1 << 30 });
}

static void disks(struct story *story, long i)
{
	if (i % 16)
		return;
	story_tell(story, EVENT_DISK, .disk = { 1 + i / 16, numbered("disk", i) });
	story_tell(story, EVENT_IO, .io = { .disk = 1 + i / 16, .bytes = 512, .device_ns = i });
}

static void complaints(struct story *story, long i)
{
	story_tell(story, EVENT_NOTICE, .notice = { .text = numbered("Notice ", i) });
	story_tell(story, EVENT_LOSS, .loss = { .count = 1 });
}

static void every_reader_keeps_its_caps(void **state)
{
	void (*tell)(struct story *, long) = *state;
	struct story *story = story_begin();

	story_tell(story, EVENT_DISK, .disk = { 1, "disk" });
	story_alloc(story, TORCH, story_stack(story, "f main"), 4096, 64);
	for (long i = 1; i <= FLOOD; i++) {
		story->now_ns += 100000;
		tell(story, i);
	}
	for (int reader = 0; reader < READERS; reader++)
		child_expect(reader_start(reader, story_capture(story), CAPS), 0);
}

static const char *output_by(enum reader reader, struct story *story)
{
	struct caps caps = { 512, 20 };

	return child_out(child_expect(reader_start(reader, story_capture(story), caps), 0));
}

TEST(names_past_100000_are_counted_together)
{
	struct story *story = story_begin();
	const char *json;

	for (long i = 1; i <= 100000 + 7; i++)
		story_mark(story, numbered("mark ", i));
	json = output_by(READER_JSON, story);
	assert_contains(json, "\"mark 100000\"");
	assert_null(strstr(json, "\"mark 100001\""));
	assert_contains(json, "(further names)");
	assert_contains(strstr(json, "(further names)"), "\"count\":7}");
}

TEST(a_timeline_keeps_200000_ranges_and_counts_the_rest)
{
	struct story *story = story_begin();

	for (long i = 0; i < 200000 + 7; i++) {
		story_open(story, "range", 0);
		story_close(story, 0);
	}
	assert_contains(output_by(READER_CHROME, story), "\"left_out\":{\"ranges\":7,");
}

TEST(a_cell_of_the_dump_is_cut_at_32000_bytes)
{
	struct story *story = story_begin();
	char *names = scope_printf("%0*d", 60000, 0);
	const char *dump;

	for (int i = 999; i < 59999; i += 1000)
		names[i] = ' ';
	story_alloc(story, HAL, story_stack(story, names), BASE, 64);
	dump = output_of(TIDELINE("export", story_capture(story), "-f", "memscope-csv", "--stacks",
				  "-o", "-"));
	assert_in_range(strlen(strchr(dump, '\n')), 30000, 32000 + 500);
}

TEST(a_page_has_32_pools)
{
	struct story *story = story_begin();
	int shown = 0;
	const char *page;

	for (long i = 0; i < 40; i++)
		region(story, EVENT_REGION_REGISTER, story_domain(story, numbered("pool-", i)), i);
	page = output_by(READER_HTML, story);
	while ((page = strstr(page + 1, "\"name\":\"pool-")))
		shown++;
	assert_in_range(shown, 30, 32);
}

static const char *table_with_titles(int titles)
{
	char *lines = scope_printf("%0*d", 2 * titles, 0);

	for (int i = 0; i < titles; i++)
		lines[2 * i + 1] = '\n';
	return add_input(TABLE_CSV, scope_printf("%s%s", lines, TABLE_HEADER TABLE_ROW("a", 0)));
}

static struct child *start_requests(const char *table)
{
	return capped_start(CAPS, ARGS("requests", table, "-o", "/dev/null"));
}

TEST(a_table_may_have_50_title_rows_and_2_gib)
{
	child_expect(start_requests(table_with_titles(50)), 0);
	assert_contains(child_err(child_expect(start_requests(table_with_titles(51)), 1)),
			TABLE_CSV);
	assert_int_equal(truncate(table_with_titles(0), 2 * GIB + 1), 0);
	assert_refusal(start_requests(input_path(TABLE_CSV)), 1, "2.00 GiB", "split it");
}

TEST(options_past_their_limits_are_wrong_calls)
{
	const char *const *const calls[] = {
		ARGS("to 10000000", "iobench", "file", "--n", "10000001"),
		ARGS("4096", "iobench", "file", "--parallel", "4097"),
		ARGS("64k to 1g", "record", "--ring-size", "32k", "--", "true"),
		ARGS("64k to 1g", "record", "--ring-size", "2g", "--", "true"),
		ARGS("32.0 MiB", "record", "--max-memory", "31MiB", "--", "true"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_contains(child_err(child_expect(capped_start(CAPS, calls[i] + 1), 2)),
				calls[i][0]);
}

/* As in https://github.com/bloomberg/memray/issues/43, where memory followed the file's size. */
TEST(a_hundred_million_balanced_events_are_read_in_flat_memory)
{
	const long pairs = sized(500000, 50000000), live = 1000;
	struct story *story = story_begin();
	struct event alloc = { EVENT_ALLOC, STORY_PID, STORY_PID,
			       .alloc = { HEAP, story_stack(story, "f main"), DEVICE_HOST,
					  .size = 64 } };
	struct event free = { EVENT_FREE, STORY_PID, STORY_PID, .free.allocator = HEAP };
	struct caps caps = { 24, sized(10, 120) };

	/* No address comes twice, so nothing that is kept by address can hide. */
	for (long i = 0; i < pairs + live; i++) {
		alloc.time_ns = free.time_ns = story->now_ns += 1000;
		alloc.alloc.address = BASE + i * 64;
		free.free.address = BASE + (i - live) * 64;
		if (i >= live)
			capture_writer_add(story->writer, &free);
		capture_writer_add(story->writer, &alloc);
	}
	for (int reader = 0; reader < READERS; reader++) {
		struct child *child;
		const cJSON *heap;

		/* It has a row for each event, and only of device pools. */
		if (reader == READER_MEMSCOPE)
			continue;
		child = child_expect(reader_start(reader, story_capture(story), caps), 0);
		if (reader != READER_JSON)
			continue;
		heap = pool_named(parse_json(child_out(child)), "heap");
		assert_int_equal(int_at(heap, "frees"), pairs);
		assert_int_equal(int_at(heap, "peak_bytes"), live * 64);
		assert_live(heap, "f", live, live * 64);
	}
}

#define FLOOD_OF(what)                                                                           \
	{                                                                                        \
		"a_flood_of_" #what, every_reader_keeps_its_caps, scope_enter, scope_leave, what \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		FLOOD_OF(open_ranges),
		FLOOD_OF(crossing_ranges),
		FLOOD_OF(owners),
		FLOOD_OF(steps),
		FLOOD_OF(operators),
		FLOOD_OF(domains),
		FLOOD_OF(devices),
		FLOOD_OF(heaps),
		FLOOD_OF(mappings),
		FLOOD_OF(threads),
		FLOOD_OF(processes),
		FLOOD_OF(stacks),
		FLOOD_OF(windows),
		FLOOD_OF(failures),
		FLOOD_OF(disks),
		FLOOD_OF(complaints),
		SCOPED_TEST(names_past_100000_are_counted_together),
		SCOPED_TEST(a_timeline_keeps_200000_ranges_and_counts_the_rest),
		SCOPED_TEST(a_cell_of_the_dump_is_cut_at_32000_bytes),
		SCOPED_TEST(a_page_has_32_pools),
		SCOPED_TEST(a_table_may_have_50_title_rows_and_2_gib),
		SCOPED_TEST(options_past_their_limits_are_wrong_calls),
		SCOPED_TEST(a_hundred_million_balanced_events_are_read_in_flat_memory),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* `export --format pprof`, `folded` and `memscope-csv`, on made-up captures. */
#include "tests/support/story.h"

#include <csv.h>
#include <unistr.h>

#include "output/folded.h"
#include "output/memscope.h"
#include "output/pprof.h"

#define HOSTILE	     "=1+1;\x1b[2J\"\xff\n</script>"
#define HOSTILE_REST "1+1;\\x1b[2J\"\\xff\\x0a</script>"

/* These three run in this process, so that the sanitizers see them. */
static const char *pprof_of(struct story *story, const char *pool)
{
	struct pool_choice choice = pool_choice_make(story->model, pool, 0);
	const char *path = temp_path("heap.pb.gz");
	FILE *out = fopen(path, "w");

	pprof_print(&choice, out);
	assert_int_equal(fclose(out), 0);
	pool_choice_clear(&choice);
	return path;
}

static const char *folded_of(struct story *story, const char *pool, enum folded_weight weight)
{
	struct pool_choice choice = pool_choice_make(story->model, pool, 0);
	FILE *out = fopen(temp_path("folded"), "w");

	folded_print(&choice, weight, out);
	assert_int_equal(fclose(out), 0);
	pool_choice_clear(&choice);
	return file_contents(temp_path("folded"), NULL);
}

static const char *csv_of(struct story *story, bool with_stacks)
{
	const char *capture = story_capture(story);
	struct pool_choice choice = memscope_choose(story->model, 0);
	FILE *out = fopen(temp_path("dump.csv"), "w");

	assert_int_equal(
		memscope_print(capture, &(struct memscope_options){ &choice, 0, with_stacks }, out),
		0);
	assert_int_equal(fclose(out), 0);
	pool_choice_clear(&choice);
	return file_contents(temp_path("dump.csv"), NULL);
}

#define GO_PPROF(...) squeezed(output_of(ARGS("go", "tool", "pprof", __VA_ARGS__)))
#define EXPORT(story, format, ...) \
	child_start(TIDELINE("export", story_capture(story), "--format", format, __VA_ARGS__))

static void assert_harmless(const char *text)
{
	assert_null(u8_check((const uint8_t *)text, strlen(text)));
	for (const char *sign = text; *sign; sign++)
		if ((uint8_t)*sign < ' ' && *sign != '\n')
			fail_with("a control character is in:\n%s", text);
}

static struct story *layered_story(void)
{
	struct story *story = story_begin();
	uint32_t kept = story_stack(story, "grow load main");
	uint32_t passing = story_stack(story, "parse main");

	story_alloc(story, HEAP, kept, 0x1000, 4000);
	story_alloc(story, HEAP, passing, 0x3000, 9000);
	story_free(story, HEAP, 0x3000);
	story_alloc(story, HEAP, story_stack(story, "grow load main"), 0x2000, 96);
	story_alloc(story, HEAP, STACK_UNKNOWN, 0x4000, 7);
	story->device = 0;
	story_alloc(story, HAL, story_stack(story, "reserve main"), 0x100000, 65536);
	story_alloc(story, TORCH, story_stack(story, "forward main"), 0x100000, 512);
	return story;
}

TEST(go_reads_a_profile_with_the_reports_totals)
{
	struct story *story = story_begin();
	const char *path = temp_path("heap.pb.gz");
	uint64_t seed = 8, allocated = 0;
	const cJSON *heap;

	for (uint64_t i = 1; i <= 20000; i++) {
		uint64_t size = 1 + test_random(&seed) % 100000;
		const char *functions = scope_printf("f%d g%d main", (int)(i % 50), (int)(i % 7));

		story_alloc(story, HEAP, i <= 3000 ? story_stack(story, functions) : i % 3001,
			    i << 20, size);
		allocated += size;
		if (test_random(&seed) % 3)
			story_free(story, HEAP, i << 20);
	}
	story_alloc(story, HAL, 1, 0x1000, 1ULL << 40);
	heap = pool_named(story_json(story), "heap");
	assert_contains(child_err(child_expect(EXPORT(story, "pprof", "-o", path), 0)),
			"'heap'; --pool chooses another: mmap, hal");

	assert_contains(GO_PPROF("-top", "-unit=B", path), "Type: inuse_space");
	assert_contains(GO_PPROF("-top", "-unit=B", path),
			scope_printf("of %ldB total", int_at(heap, "live_bytes")));
	assert_contains(GO_PPROF("-top", "-inuse_objects", path),
			scope_printf("of %ld total", int_at(heap, "live_blocks")));
	assert_contains(GO_PPROF("-top", "-alloc_objects", path),
			scope_printf("of %ld total", int_at(heap, "allocs")));
	assert_contains(GO_PPROF("-top", "-unit=B", "-alloc_space", path),
			scope_printf("of %luB total", allocated));
}

TEST(a_profile_has_stacks_labels_and_one_layer)
{
	struct story *story = layered_story();
	const char *traces = GO_PPROF("-traces", "-unit=B", pprof_of(story, NULL));

	assert_contains(traces, "4000B grow load main");
	assert_contains(traces, "7B [unattributed]");
	assert_null(strstr(traces, "reserve"));
	traces = GO_PPROF("-traces", "-unit=B", pprof_of(story, "torch"));
	assert_contains(traces, "pid: 100");
	assert_contains(traces, "pool: torch");
	assert_contains(traces, "device: 0");
	assert_contains(traces, "512B forward main");
	assert_contains(GO_PPROF("-top", "-lines", pprof_of(story, "hal")), "reserve /src/app.c:9");
	assert_contains(GO_PPROF("-raw", pprof_of(story, "none")), "inuse_space/bytes");
}

TEST(losses_are_told_beside_the_figures)
{
	struct story *story = layered_story();

	story_tell(story, EVENT_LOSS, .loss = { LOSS_RING_FULL, SOURCE_ALLOCATOR, HEAP, 12 });
	assert_contains(GO_PPROF("-comments", pprof_of(story, NULL)), "12 events were lost");
	assert_contains(child_err(child_expect(EXPORT(story, "folded", "-o", "-"), 0)),
			"warning: at least 12 events were lost");
}

TEST(folded_stacks_are_merged_and_weighed)
{
	struct story *story = layered_story();

	assert_string_equal(folded_of(story, NULL, FOLDED_LIVE_BYTES),
			    "main;load;grow 4096\n[unattributed] 7\n");
	assert_string_equal(folded_of(story, NULL, FOLDED_LIVE_BLOCKS),
			    "main;load;grow 2\n[unattributed] 1\n");
	assert_string_equal(folded_of(story, NULL, FOLDED_PEAK_BYTES),
			    "main;load;grow 4000\nmain;parse 9000\n");
	assert_string_equal(folded_of(story, NULL, FOLDED_ALLOCATED_BYTES),
			    "main;load;grow 4096\nmain;parse 9000\n[unattributed] 7\n");
	assert_string_equal(child_out(child_expect(EXPORT(story, "folded", "--pool", "hal",
							  "--weight", "allocs", "-o", "-"),
						   0)),
			    "main;reserve 1\n");
}

TEST(an_empty_list_of_stacks_is_explained)
{
	struct story *story = story_begin();

	story_alloc(story, HEAP, story_stack(story, "brief"), 16, 8);
	story_free(story, HEAP, 16);
	assert_contains(child_err(child_expect(EXPORT(story, "folded", "-o", "-"), 0)),
			"--weight peak-bytes");
}

TEST(without_a_heap_the_largest_pool_is_chosen_in_every_process_and_device)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "reserve");

	story_process(story, 200, "rank0");
	story->device = 0;
	story_alloc(story, TORCH, stack, 0x1000, 10);
	story_alloc(story, HAL, stack, 0x1000, 100);
	story->device = 1;
	story_alloc(story, HAL, stack, 0x2000, 200);
	story_process(story, 201, "rank1");
	story_alloc(story, HAL, stack, 0x1000, 300);
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { story_domain(story, "hal"), stack, .address = 0x1000, .size = 5 });
	assert_string_equal(folded_of(story, NULL, FOLDED_LIVE_BYTES),
			    "rank0 (pid 200);hal on device 0;reserve 100\n"
			    "rank0 (pid 200);hal on device 1;reserve 200\n"
			    "rank1 (pid 201);reserve 300\n");
	assert_string_equal(
		child_out(child_expect(EXPORT(story, "folded", "--pid", "201", "-o", "-"), 0)),
		"reserve 300\n");
}

struct cells {
	char ***rows;
	char **row;
};

static void take_cell(void *text, size_t size, void *context)
{
	arrput(((struct cells *)context)->row, scope_printf("%.*s", (int)size, (char *)text));
}

static void take_row(int end, void *context)
{
	struct cells *cells = context;

	(void)end;
	assert_int_equal(arrlen(cells->row), 12);
	arrput(cells->rows, cells->row);
	cells->row = NULL;
}

/* The columns that a string of letters names, A being the first, as libcsv reads them. */
static const char *columns_of(const char *csv, const char *letters)
{
	struct cells cells = { 0 };
	struct csv_parser parser;
	const char *text = "";

	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
	assert_int_equal(csv_parse(&parser, csv, strlen(csv), take_cell, take_row, &cells),
			 strlen(csv));
	assert_int_equal(csv_fini(&parser, take_cell, take_row, &cells), 0);
	csv_free(&parser);
	array_for_each(row, cells.rows) {
		for (const char *letter = letters; *letter && row > cells.rows; letter++)
			text = scope_printf("%s%s%s", text, (*row)[*letter - 'A'],
					    letter[1] ? " " : "\n");
		arrfree(*row);
	}
	arrfree(cells.rows);
	return text;
}

TEST(the_dump_has_memscopes_columns_and_rows)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "reserve main"), pta = story_domain(story, "msleaks");

	story->device = 3;
	story->tid = 101;
	story->now_ns = 1000;
	story_alloc(story, HEAP, stack, 0x10, 1);
	story_mark(story, "step, \"one\"");
	story_alloc(story, HAL, stack, 0xa000, 4096);
	story_open(story, "forward", 1);
	story_tell(story, EVENT_HEAP_REGISTER, .region = { pta, .device = 3, .size = 4096 });
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { pta, stack, 3, .address = 0xa000, .size = 512 });
	story_close(story, 1);
	story_tell(story, EVENT_REGION_UNREGISTER, .release = { pta, .reference = 0xa000 });
	story_free(story, HAL, 0xb000);
	story_free(story, HAL, 0xa000);
	assert_string_equal(
		csv_of(story, false),
		"ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,Call Stack(Python),Call Stack(C)\n"
		"0,MSTX,Mark,\"step, \"\"one\"\"\",1780000000000001001,100,101,3,N/A,,,\n"
		"1,MALLOC,HAL,N/A,1780000000000001002,100,101,3,0x000000000000a000,\"{allocation_id:1,addr:0x000000000000a000,size:4096,pool:hal}\",,\n"
		"2,MSTX,Range_start,\"forward\",1780000000000001003,100,101,3,N/A,,,\n"
		"3,MALLOC,PTA,N/A,1780000000000001005,100,101,3,0x000000000000a000,\"{allocation_id:2,addr:0x000000000000a000,size:512,total:4096,used:512,owner:forward,pool:ptaCaching}\",,\n"
		"4,MSTX,Range_end,\"forward\",1780000000000001006,100,101,3,N/A,,,\n"
		"5,FREE,PTA,N/A,1780000000000001007,100,101,3,0x000000000000a000,\"{allocation_id:2,addr:0x000000000000a000,size:512,total:4096,used:0,pool:ptaCaching}\",,\n"
		"6,FREE,HAL,N/A,1780000000000001009,100,101,3,0x000000000000a000,\"{allocation_id:1,addr:0x000000000000a000,size:4096,pool:hal}\",,\n");
	assert_contains(columns_of(csv_of(story, true), "BL"), "(reserve) [0x");
	assert_string_equal(
		columns_of(child_out(child_expect(
				   EXPORT(story, "memscope-csv", "--pool", "heap", "-o", "-"), 0)),
			   "CH"),
		"HOST cpu\nMark cpu\nRange_start cpu\nRange_end cpu\n");
}

TEST(the_dump_closes_each_block_once_and_marks_every_device)
{
	struct story *story = story_begin();
	uint32_t atb = story_domain(story, "atb");

	story_mark(story, "early");
	story->device = 0;
	story_alloc(story, HAL, STACK_UNKNOWN, 0xa, 1);
	story_tell(story, EVENT_FREE, .free = { HAL, true, 0xa });
	story_tell(story, EVENT_FREE_UNDONE, .free = { HAL, .address = 0xa });
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { atb, .device = 1, .address = 0xb, .size = 1, .handle = 77 });
	story_tell(story, EVENT_REGION_UNREGISTER, .release = { atb, true, .reference = 77 });
	story_tell(story, EVENT_EXEC, .process = { .name = "next", .command_line = "next" });
	assert_string_equal(columns_of(csv_of(story, false), "BCHI"),
			    "MSTX Mark 0 N/A\n"
			    "MSTX Mark 1 N/A\n"
			    "MALLOC HAL 0 0x000000000000000a\n"
			    "MALLOC ATB 1 0x000000000000000b\n"
			    "FREE ATB 1 0x000000000000000b\n"
			    "FREE HAL 0 0x000000000000000a\n");
}

TEST(hostile_text_stays_text)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, HOSTILE),
		 domain = story_domain(story, HOSTILE ",size:9");
	char *endless = scope_printf("%*s", 120000, "");
	const char *text;

	story_process(story, 200, HOSTILE);
	story_open(story, HOSTILE, 1);
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, stack, .address = 0x1000, .size = 5 });
	story_mark(story, memset(endless, 0xff, strlen(endless)));

	text = output_of(ARGS("go", "tool", "pprof", "-traces", pprof_of(story, NULL)));
	assert_harmless(text);
	assert_contains(text, "=" HOSTILE_REST);
	assert_string_equal(folded_of(story, NULL, FOLDED_LIVE_BYTES),
			    "\\x3d1+1:\\x1b[2J\"\\xff\\x0a</script> 5\n");
	text = csv_of(story, true);
	assert_harmless(text);
	assert_contains(columns_of(text, "CD"), "Range_start '=" HOSTILE_REST "\n");
	assert_contains(columns_of(text, "L"), "(=" HOSTILE_REST ")");
	assert_null(strstr(text, ",size:9"));
	assert_in_range(strlen(columns_of(text, "D")), 30000, 32767);
}

TEST(wrong_calls_are_refused_and_leave_no_file)
{
	struct story *story = layered_story();
	const char *out = temp_path("out");

	assert_refusal(EXPORT(story, "pprof", "--pool", "hep", "-o", out), 1, "no pool 'hep'",
		       "heap, mmap, hal, torch");
	assert_refusal(EXPORT(story, "folded", "--pid", "7", "-o", out), 1, "no process 7",
		       "report");
	child_expect(EXPORT(story, "folded", "-o", temp_path("out.gz")), 2);
	child_expect(EXPORT(story, "html", "-o", temp_path("out.gz")), 2);
	assert_refusal(EXPORT(story, "folded", "--pool", "heap", "-o", "/dev/full"), 1,
		       "cannot write", "No space");
	child_expect(EXPORT(story, "folded", "--weight", "most", "-o", out), 2);
	child_expect(EXPORT(story, "pprof", "--weight", "allocs", "-o", out), 2);
	child_expect(EXPORT(story, "chrome", "--pool", "heap", "-o", out), 2);
	child_expect(EXPORT(story, "pprof", story_capture(story), "-o", out), 2);
	assert_null(fopen(out, "r"));
}

TEST(another_capture_is_never_replaced)
{
	const char *other = temp_path("other.tide");
	struct story *story = layered_story();

	output_of(ARGS("cp", story_capture(story), other));
	assert_refusal(EXPORT(story, "chrome", "-o", other), 1, "is a capture", "another name");
	assert_non_null(pool_named(report_of(other), "heap"));
}

TEST(the_outputs_name_chooses_the_format)
{
	static const char *const starts[][2] = {
		{ "a.HTML", "<!" }, { "a.pb.gz", "\x1f\x8b" }, { "a.folded", "main;" },
		{ "a.csv", "ID," }, { "a.txt", "{" },
	};
	const char *capture = story_capture(layered_story());

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		const char *path = temp_path(starts[i][0]);

		output_of(TIDELINE("export", capture, "-o", path));
		assert_memory_equal(file_contents(path, NULL), starts[i][1], strlen(starts[i][1]));
	}
	assert_contains(GO_PPROF("-top", temp_path("a.pb.gz")), "inuse_space");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(go_reads_a_profile_with_the_reports_totals),
		SCOPED_TEST(a_profile_has_stacks_labels_and_one_layer),
		SCOPED_TEST(losses_are_told_beside_the_figures),
		SCOPED_TEST(folded_stacks_are_merged_and_weighed),
		SCOPED_TEST(an_empty_list_of_stacks_is_explained),
		SCOPED_TEST(without_a_heap_the_largest_pool_is_chosen_in_every_process_and_device),
		SCOPED_TEST(the_dump_has_memscopes_columns_and_rows),
		SCOPED_TEST(the_dump_closes_each_block_once_and_marks_every_device),
		SCOPED_TEST(hostile_text_stays_text),
		SCOPED_TEST(wrong_calls_are_refused_and_leave_no_file),
		SCOPED_TEST(another_capture_is_never_replaced),
		SCOPED_TEST(the_outputs_name_chooses_the_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

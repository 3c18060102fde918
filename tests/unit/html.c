/* The page's data, and then the page itself in a browser, which tests/browser/drive.py works. */
#include "output/html.h"

#include "base/histogram.h"
#include "base/units.h"
#include "events/python_frames.h"
#include "tests/support/story.h"

#define DATA_START "<script id=\"data\" type=\"application/json\">"
#define HOSTILE	   "</script><img src=x onerror=alert(1)><!--\033[31m\xff"
#define SEGMENT	   0x12c000000000ULL
#define STEPS	   8

enum {
	LEAKED,
	LIVE,
	AT_PEAK,
	ALLOCATED,
	NODE_FIELDS = 6,
};

static const char *write_page(struct story *story, const char *name, bool from_capture)
{
	const char *capture = story_capture(story), *path = temp_path(name);
	FILE *out = xchecked(fopen(path, "w"));

	if (from_capture)
		assert_int_equal(html_print_capture(capture, out), 0);
	else
		html_print_model(story->model, out);
	assert_int_equal(fclose(out), 0);
	return path;
}

static const cJSON *data_of(const char *page)
{
	char *data = strstr(file_contents(page, NULL), DATA_START), *end;

	assert_non_null(data);
	data += strlen(DATA_START);
	end = strchr(data, '<');
	assert_string_equal(end, "</script>\n</body>\n</html>\n");
	*end = '\0';
	return parse_json(data);
}

static const cJSON *item_at(const cJSON *object, const char *path, int index)
{
	const cJSON *item = cJSON_GetArrayItem(json_at(object, path), index);

	assert_non_null(item);
	return item;
}

static int64_t number_at(const cJSON *object, const char *path, int index)
{
	return (int64_t)item_at(object, path, index)->valuedouble;
}

/* A native function, called from a line of Python. */
static uint32_t python_stack(struct story *story, const char *native, const char *python)
{
	uint32_t frames[] = { story->frames + 1, story->frames + 2 };

	story_tell(story, EVENT_FRAME, .frame = { frames[0], 1, 0x9000 + frames[0] });
	story_tell(story, EVENT_SYMBOL, .symbol = { frames[0], 5, native, "/src/tensor.c" });
	story_tell(story, EVENT_FRAME, .frame = { frames[1], 2, 7 });
	story_tell(story, EVENT_SYMBOL, .symbol = { frames[1], 7, python, "/src/train.py" });
	story->frames += 2;
	story->stacks++;
	story_tell(story, EVENT_STACK, .stack = { story->stacks, false, { frames, 2 } });
	return story->stacks;
}

static void tell_io(struct story *story, uint64_t device_ns)
{
	struct histogram times = { 0 };
	uint64_t *packed;

	story_tell(story, EVENT_IO, .io = { 1, IO_READ, .bytes = 4096, .device_ns = device_ns });
	histogram_add(&times, device_ns);
	histogram_add(&times, 2 * device_ns);
	packed = histogram_pack(&times);
	story_tell(story, EVENT_IO_INTERVAL,
		   .io_interval = { 1, IO_READ, .device_ns = { packed, arrlen(packed) } });
	arrfree(packed);
	histogram_clear(&times);
}

static void add_region(struct story *story, uint32_t domain, uint32_t stack, uint64_t address)
{
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, stack, .address = address, .size = MIB, .handle = address,
			       .heap = 1 });
}

/*
 * Each step leaks 1 MiB of the device pool, every other one of its 32, and uses another meanwhile.
 * The heap holds 4 MiB, and for a moment 8 more.
 */
static struct story *training_story(void)
{
	struct story *story = story_begin();
	uint32_t device = story_domain(story, "tensors"), kept, scratch;

	story_tell(story, EVENT_MODULE, .module = { 2, PYTHON_MODULE, "" });
	story_tell(story, EVENT_DISK, .disk = { 1, "nvme0n1" });
	kept = python_stack(story, "new_tensor", "keep_loss");
	scratch = python_stack(story, "new_tensor", "forward");
	story_alloc(story, HEAP, story_stack(story, "load_index start main"), 16 * MIB, 3 * MIB);
	story_alloc(story, HEAP, story_stack(story, "parse_config main"), 19 * MIB, MIB);
	story_alloc(story, HEAP, story_stack(story, "sort_once main"), 20 * MIB, 8 * MIB);
	story_free(story, HEAP, 20 * MIB);
	story_tell(story, EVENT_HEAP_REGISTER,
		   .region = { device, .address = SEGMENT, .size = 32 * MIB, .handle = 1 });
	for (uint64_t step = 1; step <= STEPS; step++) {
		story->now_ns = step * NS_PER_SEC;
		story_open(story, "step start", step);
		add_region(story, device, kept, SEGMENT + 2 * (step - 1) * MIB);
		add_region(story, device, scratch, SEGMENT + 31 * MIB);
		story->now_ns += 500 * NS_PER_MS;
		tell_io(story, step * 100 * NS_PER_US);
		story_mark(story, "checkpoint");
		story_tell(story, EVENT_REGION_UNREGISTER,
			   .release = { device, .reference = SEGMENT + 31 * MIB });
		story_close(story, step);
	}
	return story;
}

static struct story *hostile_story(void)
{
	struct story *story = story_begin_on(HOSTILE, STORY_START_NS);
	uint32_t stack;

	story_process(story, STORY_PID + 1, HOSTILE);
	story_tell(story, EVENT_MODULE, .module = { 2, PYTHON_MODULE, "" });
	story_tell(story, EVENT_DISK, .disk = { 1, HOSTILE });
	story_tell(story, EVENT_NOTICE, .notice = { NOTICE_GENERAL, HOSTILE });
	stack = python_stack(story, HOSTILE, HOSTILE);
	add_region(story, story_domain(story, HOSTILE), stack, SEGMENT);
	story_open(story, HOSTILE, 1);
	story->now_ns += NS_PER_SEC;
	story_mark(story, HOSTILE);
	story_close(story, 1);
	tell_io(story, NS_PER_MS);
	return story;
}

/* Four windows of 3 s, in each of which one site keeps what it allocates. */
static struct story *windowed_story(void)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "remember main");

	for (uint64_t block = 0; block < 40; block++) {
		story->now_ns = block / 10 * 10 * NS_PER_SEC + (block % 10 + 1) * 300 * NS_PER_MS;
		if (block && block % 10 == 0)
			story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
		story_alloc(story, HEAP, stack, (block + 1) * MIB, MIB);
		if (block % 10 == 9)
			story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	}
	story_tell(story, EVENT_LOSS, .loss = { LOSS_RING_FULL, SOURCE_ALLOCATOR, HEAP, 3 });
	story->now_ns += NS_PER_SEC;
	return story;
}

static const cJSON *training_data(void)
{
	return data_of(write_page(training_story(), "page.html", true));
}

TEST(findings_are_those_of_the_text_report)
{
	struct story *story = training_story();
	const cJSON *data = data_of(write_page(story, "page.html", true)), *finding;
	char *joined = scope_printf("Findings");

	cJSON_ArrayForEach(finding, json_at(data, "findings"))
		joined = scope_printf("%s * %s", joined, finding->valuestring);
	assert_contains(joined, "leaks across steps");
	assert_contains(story_text(story), scope_printf("%s app (pid 100): app", joined));
}

TEST(the_leaking_pool_leads_and_each_measure_is_exact)
{
	const cJSON *data = training_data(), *heap = item_at(data, "pools", 1);

	assert_string_equal(text_at(item_at(data, "pools", 0), "name"), "tensors on device 0");
	assert_int_equal(number_at(item_at(data, "pools", 0), "bytes", LEAKED), STEPS * MIB);
	assert_int_equal(number_at(heap, "bytes", LEAKED), 0);
	assert_int_equal(number_at(heap, "bytes", LIVE), 4 * MIB);
	assert_int_equal(number_at(heap, "bytes", AT_PEAK), 12 * MIB);
	assert_int_equal(number_at(heap, "bytes", ALLOCATED), 12 * MIB);
	assert_null(cJSON_GetObjectItem(heap, "python"));
}

TEST(the_address_map_shows_each_hole_at_the_peak_and_at_the_end)
{
	const cJSON *maps = json_at(item_at(training_data(), "pools", 0), "maps");
	const cJSON *peak = find_with(maps, "occasion", "peak"),
		    *end = find_with(maps, "occasion", "end");
	const cJSON *region = item_at(end, "regions", 0);
	const char *cells = text_at(region, "cells");
	uint64_t cell_bytes = int_at(region, "cell_bytes");

	assert_true(cJSON_GetArraySize(maps) >= STEPS);
	assert_int_equal(int_at(peak, "live_bytes"), (STEPS + 1) * MIB);
	assert_int_equal(int_at(item_at(peak, "regions", 0), "live_bytes"), (STEPS + 1) * MIB);
	assert_int_equal(int_at(end, "largest_gap_bytes"), (32 - 2 * STEPS + 1) * MIB);
	assert_string_equal(text_at(region, "address"), "0x12c000000000");
	for (uint64_t slot = 0; slot < 32; slot++)
		assert_memory_equal(cells + (slot * MIB + MIB / 2) / cell_bytes * 2,
				    slot % 2 == 0 && slot / 2 < STEPS ? "9A" : "0.", 2);
}

TEST(heat_maps_hold_every_request_where_it_belongs)
{
	const cJSON *data = training_data(), *own = item_at(data, "io", 0),
		    *all = item_at(data, "io", 1);
	int64_t requests = 0;

	assert_int_equal(cJSON_GetArraySize(json_at(own, "heat.cells")), 4 * STEPS);
	for (int i = 0; i < STEPS; i++) {
		uint64_t completed_ns = (i + 1) * NS_PER_SEC + 500 * NS_PER_MS;

		assert_int_equal(number_at(own, "heat.cells", 4 * i),
				 completed_ns / int_at(own, "heat.column_ns"));
		assert_in_range((i + 1) * 100 * NS_PER_US, number_at(own, "heat.cells", 4 * i + 1),
				number_at(own, "heat.cells", 4 * i + 2));
	}
	for (int i = 3; i < cJSON_GetArraySize(json_at(all, "heat.cells")); i += 4)
		requests += number_at(all, "heat.cells", i);
	assert_int_equal(requests, 2 * STEPS);
}

/* The story's first frame is main's. */
static uint32_t called_by_main(struct story *story, const char *function)
{
	uint32_t frames[] = { ++story->frames, 1 };

	story_tell(story, EVENT_FRAME, .frame = { frames[0], 1, 0x1000 + frames[0] });
	story_tell(story, EVENT_SYMBOL, .symbol = { frames[0], 1, function, "/src/app.c" });
	story->stacks++;
	story_tell(story, EVENT_STACK, .stack = { story->stacks, false, { frames, 2 } });
	return story->stacks;
}

TEST(a_flood_of_stacks_is_cut_but_keeps_its_totals_and_its_largest_site)
{
	const uint64_t sites = 20000;
	struct story *story = story_begin();
	const cJSON *data, *pool, *field;
	int64_t live_bytes = 0, node[NODE_FIELDS], fields = 0;
	const char *page;
	size_t size;

	story_stack(story, "main");
	for (uint64_t i = 1; i <= sites; i++)
		story_alloc(story, HEAP, called_by_main(story, scope_printf("f%099zu", i)),
			    i * 4096, 64);
	story_alloc(story, HEAP, called_by_main(story, "needle"), GIB, 4096);
	page = write_page(story, "page.html", false);
	data = data_of(page);
	pool = item_at(data, "pools", 0);
	file_contents(page, &size);
	assert_in_range(size, 0, 3 * MIB);
	assert_in_range(int_at(pool, "native.cut_sites"), 1, sites - 1000);
	assert_string_equal(item_at(data, "frames", 1)->child->valuestring, "needle");
	cJSON_ArrayForEach(field, json_at(pool, "native.nodes")) {
		node[fields++ % NODE_FIELDS] = (int64_t)field->valuedouble;
		if (fields % NODE_FIELDS == 0 && node[0] == 0)
			live_bytes += node[2 + LIVE];
	}
	assert_int_equal(live_bytes, sites * 64 + 4096);
}

TEST(export_writes_the_page_from_a_file_or_a_pipe_and_takes_one_capture)
{
	const char *capture = story_capture(training_story()), *page = temp_path("out.html");

	output_of(TIDELINE("export", capture, "--format", "html", "-o", page));
	assert_true(cJSON_Compare(data_of(page), training_data(), true));
	assert_contains(file_contents(page, NULL), "Mike Bostock");
	output_of(ARGS("sh", "-c", "cat \"$1\" | \"$0\" export /dev/stdin -f html -o \"$2\"",
		       build_path("tideline"), capture, page));
	assert_int_equal(cJSON_GetArraySize(json_at(item_at(data_of(page), "pools", 0), "maps")),
			 1);
	assert_int_not_equal(child_wait(child_start(TIDELINE("export", capture, capture, "-f",
							     "html", "-o", page))),
			     0);
}

TEST(the_page_works_in_a_browser)
{
	struct story *training = training_story();

	output_of(ARGS("/usr/bin/python3", "-B", "tests/browser/drive.py",
		       write_page(training, "training.html", true),
		       write_page(training, "live.html", false),
		       write_page(hostile_story(), "hostile.html", true),
		       write_page(windowed_story(), "windowed.html", true),
		       write_page(story_begin(), "empty.html", true)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(findings_are_those_of_the_text_report),
		SCOPED_TEST(the_leaking_pool_leads_and_each_measure_is_exact),
		SCOPED_TEST(the_address_map_shows_each_hole_at_the_peak_and_at_the_end),
		SCOPED_TEST(heat_maps_hold_every_request_where_it_belongs),
		SCOPED_TEST(a_flood_of_stacks_is_cut_but_keeps_its_totals_and_its_largest_site),
		SCOPED_TEST(export_writes_the_page_from_a_file_or_a_pipe_and_takes_one_capture),
		SCOPED_TEST(the_page_works_in_a_browser),
	};

	return run_group(tests, NULL);
}

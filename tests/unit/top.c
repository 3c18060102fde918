/* The live view's figures and layout, on made-up events and without a terminal. */
#include "tests/support/story.h"

#include "events/capture_reader.h"
#include "top/view.h"

struct watched {
	struct story *story;
	struct camera *camera;
	struct snapshot *snapshot;
};

static void release(void *argument)
{
	struct watched *watched = argument;

	snapshot_free(watched->snapshot);
	camera_free(watched->camera);
	free(watched);
}

static struct watched *watch(void)
{
	struct watched *watched = xcalloc(1, sizeof(*watched));

	*watched = (struct watched){ story_begin(), .camera = camera_new() };
	scope_defer(release, watched);
	return watched;
}

static const struct snapshot *look_at(struct watched *watched, uint64_t ms)
{
	watched->story->now_ns = ms * NS_PER_MS;
	story_tell(watched->story, EVENT_RSS, .rss.anonymous_bytes = MIB);
	snapshot_free(watched->snapshot);
	return watched->snapshot = camera_take(watched->camera, watched->story->model);
}

static void churn(struct story *story, uint32_t stack, int count)
{
	while (count--) {
		story_alloc(story, HEAP, stack, 0x10, 1);
		story_free(story, HEAP, 0x10);
	}
}

TEST(rates_are_of_the_time_that_was_traced)
{
	struct watched *watched = watch();
	struct story *story = watched->story;
	uint32_t holds = story_stack(story, "holds"), churns = story_stack(story, "churns");
	const struct pool_row *heap;

	story_alloc(story, HEAP, holds, 0x1000, 500);
	look_at(watched, 1000);
	churn(story, churns, 300);
	heap = look_at(watched, 3000)->pools;
	assert_float_equal(heap->allocs_per_s, 150, 0.01);
	assert_int_equal(heap->sites[BY_LIVE][0].stack, holds);
	assert_int_equal(heap->sites[BY_RATE][0].stack, churns);
	assert_int_equal(arrlen(heap->levels), 2);

	churn(story, churns, 300);
	story->now_ns = 3100 * NS_PER_MS;
	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	heap = look_at(watched, 4000)->pools;
	assert_true(heap->in_windows);
	assert_float_equal(heap->allocs_per_s, 3000, 0.01);
	assert_true(__builtin_isnan(look_at(watched, 5000)->pools->allocs_per_s));
}

TEST(of_many_sites_the_largest_are_kept_in_order)
{
	struct watched *watched = watch();
	const struct site_row *sites;

	for (uint64_t i = 1; i <= 1008; i++)
		story_alloc(watched->story, HEAP, story_stack(watched->story, "site"), i << 12,
			    i * 389 % 1009);
	sites = look_at(watched, 1000)->pools->sites[BY_LIVE];
	assert_int_equal(arrlen(sites), SNAPSHOT_SITES);
	for (int i = 0; i < SNAPSHOT_SITES; i++)
		assert_int_equal(sites[i].live_bytes, 1008 - i);
}

static void tell_interval(struct watched *watched, uint64_t ms, uint64_t latency_ns, bool kernel)
{
	struct histogram latency = { 0 };
	uint64_t *packed;

	histogram_add(&latency, latency_ns);
	packed = histogram_pack(&latency);
	camera_apply(watched->camera,
		     &(struct event){ EVENT_IO_INTERVAL, .time_ns = ms * NS_PER_MS,
				      .io_interval = { 1, IO_READ, kernel, 4096,
						       .device_ns = { packed, arrlen(packed) } } });
	arrfree(packed);
	histogram_clear(&latency);
}

TEST(disks_are_of_the_last_ten_seconds)
{
	struct watched *watched = watch();
	const struct disk_row *disk;

	story_tell(watched->story, EVENT_DISK, .disk = { 1, "nvme0n1" });
	tell_interval(watched, 1000, 9000, false);
	tell_interval(watched, 5000, 300, false);
	tell_interval(watched, 5000, 300, true);
	tell_interval(watched, 6000, 200, false);
	disk = look_at(watched, 11500)->disks;
	assert_string_equal(disk->name, "nvme0n1");
	assert_int_equal(disk->device_ns.count, 2);
	assert_int_equal(disk->device_ns.max, 300);
	assert_int_equal(disk->bytes, 8192);
	assert_null(look_at(watched, 17000)->disks);
}

static const char *printed(struct page *page)
{
	const char *path = temp_path("page");
	FILE *file = xchecked(fopen(path, "we"));

	page_print(page, file);
	page_clear(page);
	fclose(file);
	return file_contents(path, NULL);
}

TEST(the_narrowest_window_has_whole_figures)
{
	struct watched *watched = watch();
	struct page page = { .width = 60 };

	story_tell(watched->story, EVENT_DISK, .disk = { 1, "nvme0n1" });
	tell_interval(watched, 1000, 262 * NS_PER_MS, false);
	look_at(watched, 2000);
	watched->snapshot->lost = 9876543;
	watched->snapshot->status.overhead = 0.125;
	tables_title(&page, watched->snapshot, "PAUSED");
	tables_disks(&page, watched->snapshot, 1);
	assert_contains(squeezed(printed(&page)),
			"PAUSED 0:00:02 overhead 12.5% lost 9,876,543 "
			"DISK (host, last 10 s) REQUESTS P99 MAX nvme0n1 read 1 262 ms 262 ms");
}

TEST(a_cut_leaves_a_figure_whole_or_out)
{
	static const char *const figures[] = { "1,234,567", "12.5 MiB", "185 KiB/s", "262 ms",
					       "9.5%" };

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		for (int width = 1; width < 30; width++) {
			struct page page = { width, .unicode = width % 2 };
			const char *line;

			page_add(&page, STYLE_PLAIN, "has %s: and more", figures[i]);
			page_end_line(&page);
			line = printed(&page);
			if (width >= 16 || strpbrk(line, "0123456789"))
				assert_contains(line, figures[i]);
		}
	}
}

static struct monitor *crowded_monitor(void)
{
	struct monitor *monitor = monitor_new();
	struct event_sink sink = monitor_sink(monitor);
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "\u6c60\x1b[2J\xff</script>");
	struct capture_status status;

	story->device = 0;
	for (uint32_t pid = 200; pid < 230; pid++) {
		story_process(story, pid, "\u540d\u524d\u304c\u9577\u3044\n");
		for (uint64_t i = 1; i < pid - 190; i++)
			story_tell(story, EVENT_REGION_REGISTER,
				   .region = { domain,
					       story_stack(story, "\x1b]0;\u6f22\a b c d e f g"),
					       .address = i << 50, .size = 1ULL << i });
	}
	story_tell(story, EVENT_NOTICE, .notice = { NOTICE_MEMORY, "Some \x1b memory is unseen." });
	assert_int_equal(capture_read(story_capture(story), &sink, &status), 0);
	assert_int_equal(monitor_finish(monitor, 30), 0);
	return monitor;
}

TEST(at_any_size_and_after_any_keys_text_is_harmless_and_within_the_screen)
{
	struct monitor *monitor = crowded_monitor();
	struct snapshot *snapshot = monitor_snapshot(monitor);
	struct view view = { monitor, console_new(), .snapshot = snapshot };
	uint64_t seed = 3, outside = 0, controls = 0, stacks_seen = 0;

	for (int round = 0; round < 1500; round++) {
		struct page page = { 1 + test_random(&seed) % 200, .unicode = round % 2 };
		int height = 8 + test_random(&seed) % 50, key = test_random(&seed) % 18;

		view_draw(&view, &page, height);
		array_for_each(span, page.spans) {
			outside += span->column + page_columns_of(span->text) > page.width ||
				   (page.width >= 60 && span->line >= height);
			controls += strpbrk(span->text, "\x1b\n\a\xff") != NULL;
			stacks_seen += strstr(span->text, "innermost") != NULL;
		}
		page_clear(&page);
		view_press(&view, key < 7 ? "qlgrf?p"[key] : SCREEN_NO_KEY + key - 7);
	}
	console_free(view.console);
	snapshot_free(snapshot);
	monitor_free(monitor);
	assert_int_equal(outside, 0);
	assert_int_equal(controls, 0);
	assert_true(stacks_seen > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(rates_are_of_the_time_that_was_traced),
		SCOPED_TEST(of_many_sites_the_largest_are_kept_in_order),
		SCOPED_TEST(disks_are_of_the_last_ten_seconds),
		SCOPED_TEST(the_narrowest_window_has_whole_figures),
		SCOPED_TEST(a_cut_leaves_a_figure_whole_or_out),
		SCOPED_TEST(at_any_size_and_after_any_keys_text_is_harmless_and_within_the_screen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

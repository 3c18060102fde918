/* What `serve` makes of made-up events: its periods, its files and its metrics. */
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "events/capture_reader.h"
#include "output/report_json.h"
#include "serve/http.h"
#include "serve/ledger.h"
#include "serve/metrics.h"
#include "serve/profile.h"
#include "serve/spool.h"
#include "tests/support/served.h"
#include "tests/support/story.h"

#define NEVER UINT64_MAX

/* Tells a story to a keeper, whose clock is the story's. */
struct listener {
	struct keeper *keeper;
	const char *directory;
	uint64_t ticked_ns;
	uint64_t largest_directory;
};

static void listen_to(void *context, const struct event *event)
{
	struct listener *listener = context;

	keeper_apply(listener->keeper, event);
	if (event->time_ns - listener->ticked_ns < 100 * NS_PER_MS)
		return;
	keeper_tick(listener->keeper, listener->ticked_ns = event->time_ns);
	if (listener->directory)
		listener->largest_directory =
			MAX(listener->largest_directory, directory_bytes(listener->directory));
}

static void finish(void *context)
{
	struct listener *listener = context;

	keeper_close(listener->keeper);
	listener->keeper = NULL;
}

static struct listener *told(struct story *story, struct keeper_options options)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));
	struct capture_status status;

	options.period_ns = options.period_ns ?: NEVER;
	options.directory_bytes = options.directory_bytes ?: GIB;
	listener->directory = options.directory;
	scope_defer(free, listener);
	scope_defer(finish, listener);
	assert_int_equal(keeper_open(&options, 0, &listener->keeper), 0);
	assert_int_equal(capture_read(story_capture(story),
				      &(struct event_sink){ listen_to, listener }, &status),
			 0);
	return listener;
}

static const char *printed(const struct listener *listener, bool as_metrics)
{
	char *text = NULL;
	size_t size;
	FILE *out = xchecked(open_memstream(&text, &size));

	if (as_metrics)
		metrics_print(listener->keeper, &(struct metrics_tracer){ .level = "heap" }, 3,
			      out);
	else
		report_json_print(keeper_model(listener->keeper), &(struct report_options){ 0 },
				  out);
	fclose(out);
	scope_defer(free, text);
	return text;
}

#define METRICS_OF(listener) printed(listener, true)
#define REPORT_OF(listener)  parse_json(printed(listener, false))

static const char **captures(const char *directory, const char *ending)
{
	return files_matching(scope_printf("%s/flight-*%s.tide", directory, ending));
}

static void wait_a_while(struct story *story, uint64_t ns)
{
	story->now_ns += ns;
	story_tell(story, EVENT_RSS, .rss.anonymous_bytes = MIB);
}

/* Steps in which every kind of pool allocates, frees and keeps at random. */
static struct story *mixed_story(uint64_t seed)
{
	struct story *story = story_begin();
	uint32_t stacks[] = { story_stack(story, "cache main"), story_stack(story, "scratch main"),
			      STACK_UNKNOWN };
	uint32_t leak = story_stack(story, "leak main"), domain = story_domain(story, "arena");

	story_tell(story, EVENT_HEAP_REGISTER,
		   .region = { domain, .address = 4096, .size = GIB, .handle = 1 });
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, .inherited = true, .address = MIB, .size = 5, .handle = 2 });
	story_tell(story, EVENT_POOL_TOTALS, .pool_totals = { TORCH, 0, 7, GIB });
	story_tell(story, EVENT_LOSS, .loss = { LOSS_RING_FULL, SOURCE_ALLOCATOR, HAL, 3 });
	for (uint64_t step = 1; step <= 60; step++) {
		story_open(story, "step start", 1);
		story_open(story, "layer/attention", 2);
		story_alloc(story, HEAP, leak, GIB + step * 4096, 1000);
		story_alloc(story, TORCH, leak, GIB + step * 4096, 512);
		story_tell(story, EVENT_REGION_REGISTER,
			   .region = { domain, leak, .address = 2 * MIB + step * 64, .size = 64,
				       .handle = 100 + step });
		story_close(story, 2);
		if (step % 10 == 0)
			story_tell(story, EVENT_REGION_UNREGISTER,
				   .release = { domain, true, .reference = 100 + step - 9 });
		for (int i = 0; i < 40; i++) {
			uint32_t allocator = HEAP + test_random(&seed) % 4;
			uint64_t address = (1 + test_random(&seed) % 50) * 8192;

			if (allocator == MMAP)
				story_tell(story, EVENT_UNMAP,
					   .unmap = { MMAP, false, address, 4096, story->now_ns });
			else
				story_free(story, allocator, address);
			if (test_random(&seed) % 3)
				story_alloc(story, allocator, stacks[test_random(&seed) % 3],
					    address, 1 + test_random(&seed) % 8000);
		}
		story_close(story, 1);
		wait_a_while(story, NS_PER_SEC);
	}
	return story;
}

static void assert_same(const cJSON *found, const cJSON *wanted, const char *const *keys)
{
	for (; *keys; keys++)
		assert_string_equal(json_shown(json_at(found, *keys)),
				    json_shown(json_at(wanted, *keys)));
}

static void assert_same_pools(const cJSON *found, const cJSON *wanted)
{
	const cJSON *pool, *site;

	assert_int_equal(cJSON_GetArraySize(json_at(found, "pools")), 5);
	cJSON_ArrayForEach(pool, json_at(wanted, "pools")) {
		const cJSON *twin = pool_named(found, text_at(pool, "name"));
		const cJSON *twin_site = json_at(twin, "sites")->child;

		assert_same(twin, pool,
			    ARGS("device", "live_bytes", "live_blocks", "reserved_bytes", "allocs",
				 "frees", "unmatched_frees", "lost", "windows"));
		cJSON_ArrayForEach(site, json_at(pool, "sites")) {
			assert_non_null(twin_site);
			assert_same(twin_site, site,
				    ARGS("live_bytes", "live_blocks", "allocs", "oldest_ns",
					 "growing", "growth_bytes_per_s", "stack"));
			twin_site = twin_site->next;
		}
	}
	assert_same(found, wanted, ARGS("leaked_bytes"));
}

TEST(the_last_file_alone_says_what_one_long_capture_does)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		const char *directory = temp_path(scope_printf("flight%lu", seed));
		struct story *story = mixed_story(seed);
		struct listener *listener = told(
			story, (struct keeper_options){ directory, .period_ns = 7 * NS_PER_SEC });
		const cJSON *whole = story_json(story), *live = REPORT_OF(listener), *last;
		const char **files;

		assert_true(bool_at(site_of(pool_named(whole, "heap"), "leak"), "growing"));
		assert_same_pools(live, whole);
		finish(listener);
		files = captures(directory, "Z");
		assert_int_equal(arrlen(files), 9);
		last = report_of(arrlast(files));
		assert_true(bool_at(last, "complete"));
		assert_same_pools(last, whole);
		assert_int_equal(int_at(find_with(json_at(pool_named(last, "torch"), "owners"),
						  "name", "layer/attention"),
					"live_bytes"),
				 60 * 512);
		assert_int_equal(cJSON_GetArraySize(json_at(last, "notices")), 1);
		assert_true(cJSON_GetArraySize(trace_events_of(arrlast(files))) > 0);
	}
}

TEST(a_suspect_of_several_windows_stays_one)
{
	struct story *story = story_begin();
	uint32_t leak = story_stack(story, "leak");
	const cJSON *whole, *carried;

	for (uint64_t window = 1; window <= 5; window++) {
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
		story_alloc(story, HEAP, leak, window * 4096, 1000);
		wait_a_while(story, 3 * NS_PER_SEC);
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
		wait_a_while(story, 27 * NS_PER_SEC);
	}
	carried = REPORT_OF(told(story, (struct keeper_options){ .period_ns = NS_PER_SEC }));
	whole = story_json(story);
	assert_int_equal(int_at(site_of(pool_named(whole, "heap"), "leak"), "outlived_bytes"),
			 5000);
	assert_same(pool_named(carried, "heap"), pool_named(whole, "heap"),
		    ARGS("sites", "windows"));
}

TEST(processes_that_ended_do_not_pile_up)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "leak");
	struct listener *listener;

	for (uint32_t pid = 1000; pid < 3000; pid++) {
		story_process(story, pid, "worker");
		story_alloc(story, HEAP, stack, 16, pid);
		story_tell(story, EVENT_EXIT, .exit.cause = EXIT_BY_CALL);
	}
	listener = told(story, (struct keeper_options){ 0 });
	assert_in_range(arrlen(keeper_model(listener->keeper)->processes), 2, 300);
	assert_non_null(model_process(keeper_model(listener->keeper), STORY_PID));
	assert_non_null(model_process(keeper_model(listener->keeper), 2999));
	assert_true(isnan(METRIC(METRICS_OF(listener), "tideline_pool_live_bytes", "worker")));
}

TEST(the_profile_leaves_out_processes_that_ended)
{
	struct story *story = story_begin();
	FILE *out = xchecked(fopen(temp_path("profile"), "we"));
	const struct model *model;

	story_alloc(story, HEAP, story_stack(story, "leak"), 16, 100);
	story_process(story, 1000, "worker");
	story_alloc(story, TORCH, story_stack(story, "weights"), 16, 200);
	story_tell(story, EVENT_EXIT, .exit.cause = EXIT_BY_CALL);
	model = keeper_model(told(story, (struct keeper_options){ 0 })->keeper);
	assert_true(profile_print(model, "heap", out));
	assert_false(profile_print(model, "torch", out));
	fclose(out);
}

TEST(growth_stands_between_windows_and_is_absent_until_it_is_known)
{
	for (uint64_t windows = 1; windows <= 4; windows++) {
		for (int reopened = 0; reopened <= 1; reopened++) {
			struct story *story = story_begin();
			uint32_t leak = story_stack(story, "leak");
			const char *page;
			double growth;

			for (uint64_t window = 1; window <= windows; window++) {
				story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
				story_alloc(story, HEAP, leak, window * 4096, 1000);
				wait_a_while(story, 3 * NS_PER_SEC);
				story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
				wait_a_while(story, 27 * NS_PER_SEC);
			}
			if (reopened)
				story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
			page = METRICS_OF(
				told(story, (struct keeper_options){ .period_ns = NS_PER_SEC }));
			growth = METRIC(page, "tideline_pool_growth_bytes_per_second", "\"heap\"");
			assert_true(isnan(METRIC(page, "tideline_site_live_bytes")));
			if (windows == 1) {
				assert_true(isnan(growth));
				continue;
			}
			assert_in_range(growth, 990, 1010);
			assert_true(METRIC(page, "tideline_site_growth_bytes_per_second", "leak") ==
				    growth);
		}
	}
}

static void tick_for(struct listener *listener, int seconds)
{
	for (int i = 0; i < seconds * 10; i++)
		keeper_tick(listener->keeper, listener->ticked_ns += 100 * NS_PER_MS);
}

TEST(a_file_or_directory_that_was_taken_away_is_begun_anew)
{
	const char *directory = temp_path("flight"), *file;
	struct listener *listener =
		told(mixed_story(1), (struct keeper_options){ .directory = directory });

	file = captures(directory, "Z")[0];
	assert_int_equal(rename(file, temp_path("kept")), 0);
	file_fill(file, "theirs");
	keeper_note(listener->keeper, INCIDENT_SIGNAL);
	tick_for(listener, 2);
	assert_string_equal(file_contents(file, NULL), "theirs");
	assert_int_equal(arrlen(captures(directory, "-signal")), 1);

	assert_int_equal(rename(directory, temp_path("old")), 0);
	keeper_note(listener->keeper, INCIDENT_SIGNAL);
	tick_for(listener, 2);
	assert_int_equal(arrlen(captures(directory, "-signal")), 1);
	assert_int_equal(access(temp_path("flight/" LEDGER_NAME), F_OK), 0);
	assert_true(bool_at(report_of(captures(directory, "-signal")[0]), "complete"));
}

static struct story *churning_story(size_t live_blocks, size_t calls)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "churn");
	uint64_t seed = 1;

	for (size_t i = 0; i < calls; i++) {
		uint64_t address = (1 + i % live_blocks) * 0x9e3779b97f4a7c15ULL >> 20;

		story->now_ns += test_random(&seed) % (100 * NS_PER_US);
		if (i >= live_blocks)
			story_free(story, HEAP, address);
		story_alloc(story, HEAP, stack, address, test_random(&seed) % MIB);
		if (i == calls / 10)
			story_tell(story, EVENT_ALLOC_FAILED, .alloc = { HAL, stack, .size = GIB });
	}
	return story;
}

TEST(the_directory_keeps_its_limit_across_runs_and_what_was_set_aside)
{
	const char *directory = temp_path("flight");
	struct story *story = churning_story(1000, 100000);

	for (int run = 1; run <= 2; run++) {
		struct listener *listener =
			told(story, (struct keeper_options){ directory, .directory_bytes = MIB });
		const char **files;

		finish(listener);
		files = captures(directory, "Z");
		assert_in_range(listener->largest_directory, MIB / 2, MIB);
		assert_int_equal(arrlen(captures(directory, "-failed-allocation")), run);
		assert_live(pool_named(report_of(files[arrlen(files) / 2]), "hal"), NULL, 0, 0);
		assert_in_range(
			int_at(pool_named(report_of(arrlast(files)), "heap"), "live_blocks"), 1000,
			1000);
	}
}

TEST(only_its_own_files_are_deleted)
{
	const char *directory = temp_path("flight");
	struct story *story = churning_story(1000, 250000);
	const char *lookalike = temp_path("flight/flight-20200101T000000.000Z.tide");
	const char *outside = temp_path("outside"), **files;

	finish(told(mixed_story(1),
		    (struct keeper_options){ directory, .period_ns = 20 * NS_PER_SEC }));
	files = captures(directory, "Z");
	file_fill(lookalike, "theirs");
	file_fill(outside, "theirs");
	file_fill(temp_path("replacement"), "theirs");
	assert_int_equal(rename(temp_path("replacement"), files[0]), 0);
	assert_int_equal(unlink(files[1]) ?: symlink(outside, files[1]), 0);

	finish(told(story, (struct keeper_options){ directory, .directory_bytes = MIB }));
	assert_int_equal(access(files[2], F_OK), -1);
	assert_string_equal(file_contents(lookalike, NULL), "theirs");
	assert_string_equal(file_contents(files[0], NULL), "theirs");
	assert_string_equal(file_contents(files[1], NULL), "theirs");
}

TEST(a_head_that_cannot_fit_leaves_no_file_and_the_metrics_go_on)
{
	const char *directory = temp_path("flight");
	struct listener *listener =
		told(churning_story(60000, 60000),
		     (struct keeper_options){ directory, .directory_bytes = MIB });
	const char *page = METRICS_OF(listener), **files = captures(directory, "");

	assert_true(METRIC(page, "tideline_flight_recording") == 0);
	assert_true(METRIC(page, "tideline_flight_failures_total") == 1);
	assert_true(METRIC(page, "tideline_pool_live_blocks", "heap") == 60000);
	assert_in_range(listener->largest_directory, 1, MIB);
	assert_true(bool_at(report_of(arrlast(files)), "complete"));
}

static void tell_reads(struct story *story, const uint64_t *latencies, size_t count)
{
	struct histogram histogram = { 0 };
	uint64_t *packed;

	for (size_t i = 0; i < count; i++)
		histogram_add(&histogram, latencies[i]);
	packed = histogram_pack(&histogram);
	story_tell(story, EVENT_IO_INTERVAL,
		   .io_interval = { 1, IO_READ, .bytes = count * 4096,
				    .device_ns = { packed, arrlen(packed) } });
	arrfree(packed);
	histogram_clear(&histogram);
}

TEST(each_incident_sets_one_file_aside)
{
	const char *directory = temp_path("flight");
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "spike");

	story_tell(story, EVENT_DISK, .disk = { 1, "sda" });
	for (int round = 0; round < 12; round++) {
		tell_reads(story, &(uint64_t){ NS_PER_SEC - (round < 3) }, 1);
		if (round == 6) {
			story_alloc(story, TORCH, stack, 16, GIB);
			story_free(story, TORCH, 16);
		}
		if (round == 9)
			story_tell(story, EVENT_EXIT, .exit = { EXIT_BY_OOM_KILL, 9 });
		wait_a_while(story, 2 * NS_PER_SEC);
	}
	finish(told(story, (struct keeper_options){ directory, .pool_threshold_bytes = GIB,
						    .latency_threshold_ns = NS_PER_SEC }));
	assert_int_equal(arrlen(captures(directory, "")), 4);
	assert_int_equal(arrlen(captures(directory, "-latency-threshold")), 1);
	assert_int_equal(arrlen(captures(directory, "-oom-kill")), 1);
	assert_int_equal(
		int_at(pool_named(report_of(captures(directory, "-pool-threshold")[0]), "torch"),
		       "peak_bytes"),
		GIB);
}

TEST(a_region_still_knows_its_heap_in_a_later_period)
{
	struct story *story = story_begin();

	for (uint64_t heap = 1; heap <= 2; heap++)
		story_tell(story, EVENT_HEAP_REGISTER,
			   .region = { .address = heap * MIB, .size = GIB, .handle = heap });
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { .address = 2 * MIB, .size = 7, .heap = 1 });
	for (int i = 0; i < 3; i++)
		wait_a_while(story, NS_PER_SEC);
	story_tell(story, EVENT_HEAP_UNREGISTER, .release = { .by_handle = true, .reference = 2 });
	assert_int_equal(int_at(pool_named(REPORT_OF(told(story,
							  (struct keeper_options){
								  .period_ns = NS_PER_SEC })),
					   "mstx"),
				"live_bytes"),
			 7);
}

TEST(latency_buckets_are_exact_and_outlast_a_period)
{
	const uint64_t latencies[] = { 500, (1 << 20) - 1, (1 << 20) + 1, 60 * NS_PER_SEC };
	struct story *story = story_begin();
	const char *page;

	story_tell(story, EVENT_DISK, .disk = { 1, "sda" });
	for (int i = 0; i < 10; i++) {
		tell_reads(story, latencies, ARRAY_SIZE(latencies));
		wait_a_while(story, NS_PER_SEC);
	}
	page = METRICS_OF(told(story, (struct keeper_options){ .period_ns = 2 * NS_PER_SEC }));
	assert_contains(page, "_bucket{device=\"sda\",op=\"read\",le=\"8.192e-06\"} 10\n");
	assert_contains(page, "le=\"0.001048576\"} 20\n");
	assert_contains(page, "le=\"0.002097152\"} 30\n");
	assert_contains(page, "le=\"34.359738368\"} 30\n");
	assert_contains(page, "le=\"+Inf\"} 40\n");
	assert_contains(page, "latency_seconds_sum{device=\"sda\",op=\"read\"} 600.020976520\n");
}

TEST(a_pool_between_windows_has_no_level)
{
	struct story *story = story_begin();
	const char *page;

	story_alloc(story, HEAP, story_stack(story, "leak"), 16, 100);
	story_alloc(story, HAL, story_stack(story, "weights"), 16, 200);
	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	wait_a_while(story, 2 * NS_PER_SEC);
	page = METRICS_OF(told(story, (struct keeper_options){ .period_ns = NS_PER_SEC }));
	assert_true(METRIC(page, "tideline_pool_traced", "\"heap\"") == 0);
	assert_true(METRIC(page, "tideline_pool_allocations_total", "\"heap\"") == 1);
	assert_true(isnan(METRIC(page, "tideline_pool_live_bytes", "\"heap\"")));
	assert_true(isnan(METRIC(page, "tideline_site_live_bytes", "leak")));
	assert_true(isnan(METRIC(page, "tideline_pool_reserved_bytes")));
	assert_true(METRIC(page, "tideline_site_live_bytes", "weights", "device=\"0\"") == 200);
}

TEST(series_are_bounded_and_any_name_passes_promtool)
{
	struct story *story = story_begin();
	uint32_t namesake = story_domain(story, "heap"), stacks[10];
	const char *page;

	story_tell(story, EVENT_DISK, .disk = { 1, "a\"b" });
	tell_reads(story, &(uint64_t){ 1000 }, 1);
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
		stacks[i] = story_stack(story, "operator\"\"\\\n\xff");
	for (uint32_t pid = 1000; pid < 1600; pid++) {
		story_process(story, pid, "\"}\n\\\x1b");
		story_tell(story, EVENT_REGION_REGISTER,
			   .region = { namesake, .device = DEVICE_HOST, .address = 8, .size = 1 });
		for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
			story_alloc(story, HEAP, stacks[i], 16 * (i + 1), i + 1);
	}
	page = METRICS_OF(told(story, (struct keeper_options){ 0 }));
	assert_true(METRIC(page, "tideline_pool_traced") == METRICS_MAX_POOLS);
	assert_true(METRIC(page, "tideline_pools_left_out") == 802);
	assert_true(METRIC(page, "tideline_site_live_blocks") == METRICS_MAX_SITES);
	assert_true(METRIC(page, "tideline_site_live_bytes") == METRICS_MAX_SITES * 10);
	assert_true(METRIC(page, "tideline_pool_live_bytes", "pid=\"1000\"", "namesake=") == 1);
	assert_contains(page, "process=\"\\\"}\\\\");
	assert_promtool_accepts(page);
}

#define SPOOLED 200000

static void *fill_spool(void *spool)
{
	spool_add(spool, &(struct event){ .kind = EVENT_START });
	for (uint64_t i = 1; i < SPOOLED; i++)
		spool_add(spool, &(struct event){ EVENT_RSS, .rss.anonymous_bytes = i });
	spool_flush(spool);
	return NULL;
}

static void count_in_order(void *context, const struct event *event)
{
	uint64_t *count = context;

	assert_true(!*count || event->rss.anonymous_bytes == *count);
	++*count;
}

TEST(a_full_spool_waits_and_loses_nothing)
{
	struct spool *spool = spool_new(1);
	uint64_t count = 0;
	pthread_t adder;

	assert_int_equal(pthread_create(&adder, NULL, fill_spool, spool), 0);
	while (count < SPOOLED) {
		assert_true(spool_size(spool) < 200 * KIB);
		assert_int_equal(spool_take(spool, &(struct event_sink){ count_in_order, &count }),
				 0);
	}
	pthread_join(adder, NULL);
	spool_free(spool);
}

TEST(addresses_are_parsed_strictly)
{
	static const char *const wrong[] = { "",       "9477",	  "host", "host:",
					     "::1:80", "a:65536", "[]:1" };
	struct http_address address;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_not_equal(http_parse_address(wrong[i], &address), 0);
	assert_int_equal(http_parse_address("[::1]:80", &address), 0);
	assert_string_equal(address.host, "::1");
	assert_int_equal(http_parse_address(":9477", &address), 0);
	assert_string_equal(address.host, "0.0.0.0");
	assert_int_equal(address.port, 9477);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(the_last_file_alone_says_what_one_long_capture_does),
		SCOPED_TEST(a_suspect_of_several_windows_stays_one),
		SCOPED_TEST(processes_that_ended_do_not_pile_up),
		SCOPED_TEST(the_profile_leaves_out_processes_that_ended),
		SCOPED_TEST(growth_stands_between_windows_and_is_absent_until_it_is_known),
		SCOPED_TEST(a_file_or_directory_that_was_taken_away_is_begun_anew),
		SCOPED_TEST(the_directory_keeps_its_limit_across_runs_and_what_was_set_aside),
		SCOPED_TEST(only_its_own_files_are_deleted),
		SCOPED_TEST(a_head_that_cannot_fit_leaves_no_file_and_the_metrics_go_on),
		SCOPED_TEST(each_incident_sets_one_file_aside),
		SCOPED_TEST(a_region_still_knows_its_heap_in_a_later_period),
		SCOPED_TEST(latency_buckets_are_exact_and_outlast_a_period),
		SCOPED_TEST(a_pool_between_windows_has_no_level),
		SCOPED_TEST(series_are_bounded_and_any_name_passes_promtool),
		SCOPED_TEST(a_full_spool_waits_and_loses_nothing),
		SCOPED_TEST(addresses_are_parsed_strictly),
	};

	return run_group(tests, NULL);
}

/* Marks, ranges and pools, read at the exports of a stand-in for libms_tools_ext.so. */
#include "tests/support/traced.h"

#include "base/units.h"

static const cJSON *report, *events;

static int examine(struct traced traced)
{
	report = traced_finish(traced);
	events = trace_events_of(traced.capture);
	return 0;
}

static int attached(void **state __attribute__((unused)))
{
	return examine(traced_attach(WORKLOAD("mstx_calls"), NULL));
}

static int launched(void **state __attribute__((unused)))
{
	return examine(traced_launch(WORKLOAD("mstx_calls"), ARGS("--no-hook")));
}

static int attached_with_a_tool(void **state __attribute__((unused)))
{
	const char *tool = build_path("tests/workloads/libmstx_tool.so");

	return examine(traced_attach(ARGS("env", scope_printf("MSTX_INJECTION_PATH=%s", tool),
					  build_path("tests/workloads/mstx_calls")),
				     NULL));
}

static int count_events(const char *name)
{
	const cJSON *event;
	int count = 0;

	cJSON_ArrayForEach(event, events)
		count += has_text(event, "cat", "mstx") && has_text(event, "name", name);
	return count;
}

static const cJSON *event_named(const char *name)
{
	assert_int_not_equal(count_events(name), 0);
	return find_with(events, "name", name);
}

static double start_of(const char *name)
{
	return real_at(event_named(name), "ts");
}

static double end_of(const char *name)
{
	return start_of(name) + real_at(event_named(name), "dur");
}

static const cJSON *range_named(const char *name)
{
	return find_with(json_at(report, "ranges"), "name", name);
}

static const cJSON *pool_on_device(const char *name, int device)
{
	const cJSON *pools = json_at(report, "pools"), *pool;

	cJSON_ArrayForEach(pool, pools)
		if (has_text(pool, "name", name) && int_at(pool, "device") == device)
			return pool;
	fail_with("no pool \"%s\" on device %d", name, device);
}

TEST(the_first_call_counts_once_though_it_enters_twice)
{
	assert_int_equal(count_events("repeated"), 3);
}

TEST(a_mark_has_its_thread_stream_and_domain)
{
	const cJSON *mark = event_named("on a stream");

	assert_int_equal(int_at(mark, "pid"), int_at(pool_named(report, "heap"), "pid"));
	assert_int_equal(int_at(mark, "tid"), int_at(mark, "pid"));
	assert_string_equal(text_at(mark, "args.stream"), "0x5700");
	assert_string_equal(text_at(event_named("in a domain"), "args.domain"), "network");
	assert_string_equal(text_at(event_named("send"), "args.domain"), "network");
}

TEST(any_bytes_in_a_mark_stay_text)
{
	assert_int_equal(count_events("\"quoted\\\n\033[31m\\xff"), 1);
}

TEST(ranges_nest)
{
	assert_int_equal(int_at(range_named("outer"), "count"), 1);
	assert_int_equal(int_at(range_named("inner"), "count"), 3);
	assert_int_equal(int_at(range_named("send"), "count"), 1);
	/* Each inner range sleeps for 2 ms. */
	assert_true(int_at(range_named("inner"), "total_ns") >= (int64_t)(6 * NS_PER_MS));
	assert_true(int_at(range_named("outer"), "total_ns") >
		    int_at(range_named("inner"), "total_ns"));
	assert_int_equal(count_events("inner"), 3);
	assert_true(start_of("outer") < start_of("inner") && end_of("inner") < end_of("outer"));
}

TEST(ranges_pair_within_their_thread)
{
	assert_int_not_equal(int_at(event_named("first thread"), "tid"),
			     int_at(event_named("second thread"), "tid"));
	assert_true(start_of("first thread") < start_of("second thread"));
	assert_true(start_of("second thread") < end_of("first thread"));
	assert_true(end_of("first thread") < end_of("second thread"));
}

TEST(ranges_with_ids_may_cross)
{
	double until_mark_ns = 1000 * (start_of("between the ends") - start_of("ends early"));

	assert_true(real_at(range_named("ends early"), "total_ns") < until_mark_ns);
	assert_int_equal(int_at(range_named("ends late"), "count"), 1);
}

TEST(the_caching_pool_is_rebuilt_for_each_device)
{
	const cJSON *first = pool_on_device("ptaCaching", 0);
	const cJSON *second = pool_on_device("ptaCaching", 1);

	assert_live(first, "torch_allocate", 2, 512 + 1024);
	assert_int_equal(int_at(first, "allocs"), 3);
	assert_int_equal(int_at(first, "frees"), 1);
	assert_int_equal(int_at(first, "peak_bytes"), 512 + 1024 + 3 * MIB);
	assert_int_equal(int_at(first, "reserved_bytes"), 22 * MIB);
	assert_live(second, "torch_allocate", 1, 2048);
	assert_int_equal(int_at(second, "reserved_bytes"), 4 * MIB);
}

TEST(each_thread_fills_the_pool_that_it_named)
{
	const cJSON *first = pool_named(report, "first pool");
	const cJSON *second = pool_named(report, "second pool");

	assert_live(first, "use_own_pool", 3, 300);
	assert_live(second, "use_own_pool", 3, 600);
	assert_int_equal(int_at(first, "allocs"), 5);
	assert_int_equal(int_at(first, "reserved_bytes"), MIB);
}

TEST(only_the_string_in_an_untouched_page_is_lost)
{
	assert_int_equal(int_at(report, "lost.total"), 1);
	assert_int_equal(count_events("untouched"), 0);
	assert_int_equal(int_at(pool_named(report, "first pool"), "lost"), 0);
}

#define IN_EVERY_MODE                                                                 \
	SCOPED_TEST(the_first_call_counts_once_though_it_enters_twice),               \
		SCOPED_TEST(a_mark_has_its_thread_stream_and_domain),                 \
		SCOPED_TEST(any_bytes_in_a_mark_stay_text), SCOPED_TEST(ranges_nest), \
		SCOPED_TEST(ranges_pair_within_their_thread),                         \
		SCOPED_TEST(the_caching_pool_is_rebuilt_for_each_device),             \
		SCOPED_TEST(each_thread_fills_the_pool_that_it_named),                \
		SCOPED_TEST(only_the_string_in_an_untouched_page_is_lost)

int main(void)
{
	const struct CMUnitTest plain[] = { IN_EVERY_MODE };
	const struct CMUnitTest with_ids[] = { IN_EVERY_MODE,
					       SCOPED_TEST(ranges_with_ids_may_cross) };
	int failures = 0;

	failures += run_group(plain, attached);
	failures += run_group(plain, launched);
	failures += run_group(with_ids, attached_with_a_tool);
	return failures;
}

#include <math.h>
#include <unistd.h>

#include "output/chrome_writer.h"
#include "tests/support/request_trace.h"

#define ZERO_NS 1780000000000000000LL

static struct chrome_writer *open_trace(const char *name, int64_t start_ns)
{
	struct chrome_writer *writer;

	assert_int_equal(chrome_writer_open(temp_path(name), start_ns, &writer), 0);
	return writer;
}

static const char *finish(struct chrome_writer *writer)
{
	assert_int_equal(chrome_writer_close(writer), 0);
	return file_contents(temp_path("trace.json"), NULL);
}

TEST(a_trace_without_events_is_valid)
{
	const cJSON *trace = parse_json(finish(open_trace("trace.json", ZERO_NS + 1999)));

	assert_int_equal(cJSON_GetArraySize(json_at(trace, "traceEvents")), 0);
	assert_int_equal(int_at(trace, "otherData.start_unix_us"), ZERO_NS / 1000 + 1);
}

TEST(times_and_numbers_are_exact)
{
	struct chrome_writer *writer = open_trace("trace.json", ZERO_NS + 300);
	const char *json;

	chrome_slice(writer, (struct chrome_track){ 1, 2 }, "io", "read", ZERO_NS + 86400000000001,
		     ZERO_NS + 86400000001051);
	chrome_arg_uint(writer, "u", UINT64_MAX);
	chrome_arg_int(writer, "i", INT64_MIN);
	chrome_arg_fixed(writer, "f", -50, 6);
	chrome_arg_fixed(writer, "zero", 0, 3);
	chrome_arg_double(writer, "nan", NAN);
	chrome_arg_text(writer, "null", NULL);
	chrome_arg_double(writer, "d", 0.25);
	chrome_arg_bool(writer, "b", true);
	chrome_arg_address(writer, "a", 0xffff800000000001);
	json = finish(writer);
	parse_json(json);
	assert_contains(
		json, "\"ts\":86400000000.001,\"dur\":1.05,\"args\":{\"u\":18446744073709551615,"
		      "\"i\":-9223372036854775808,\"f\":-0.00005,\"zero\":0,\"d\":0.25,\"b\":true,"
		      "\"a\":\"0xffff800000000001\"}}");
}

TEST(any_byte_at_any_place_stays_text)
{
	static const char *const odd[][2] = {
		{ "\"", "\"" }, { "\\", "\\" }, { "\n", "\n" }, { "\xff", "\\xff" }, { "池", "池" },
	};
	struct chrome_writer *writer = open_trace("trace.json", 0);
	const char **expected = NULL, *long_name = scope_printf("%*s", 300000, "");
	const cJSON *events, *event;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(odd); i++) {
		for (int place = 0; place < 20 * 3; place++) {
			chrome_counter(writer, 1, "memory",
				       scope_printf("%*s%s%*s", place / 3, "", odd[i][0],
						    place % 3 * 5, ""),
				       0);
			arrput(expected, scope_printf("%*s%s%*s", place / 3, "", odd[i][1],
						      place % 3 * 5, ""));
		}
	}
	chrome_counter(writer, 1, "memory", long_name, 0);
	arrput(expected, long_name);
	events = json_at(parse_json(finish(writer)), "traceEvents");
	cJSON_ArrayForEach(event, events)
		assert_string_equal(text_at(event, "name"), expected[count++]);
	assert_int_equal(count, arrlen(expected));
	arrfree(expected);
}

TEST(flows_come_in_matching_pairs)
{
	struct chrome_writer *writer = open_trace("trace.json", 0);
	const cJSON *events;

	chrome_flow(writer, "trajectory", "next", (struct chrome_track){ 5, 6 }, 1000,
		    (struct chrome_track){ 5, 7 }, 2000);
	events = json_at(parse_json(finish(writer)), "traceEvents");
	assert_int_equal(cJSON_GetArraySize(events), 2);
	assert_int_equal(int_at(find_with(events, "ph", "s"), "id"),
			 int_at(find_with(events, "ph", "f"), "id"));
}

TEST(two_hosts_with_the_same_ids_do_not_collide)
{
	struct chrome_writer *writer = open_trace("trace.json", 0);
	int first = chrome_process(writer, 100, "a"), second;

	assert_int_equal(first, 100);
	assert_int_equal(chrome_thread(writer, first, 100, "main").tid, 100);
	assert_int_equal(chrome_thread(writer, first, 101, "helper").tid, 101);
	second = chrome_process(writer, 100, "b");
	assert_true(second > 1 << 22);
	assert_true(chrome_thread(writer, second, 100, "main").tid > second);
	assert_true(chrome_thread(writer, first, 101, "a later thread").tid > second);
	assert_true(chrome_process(writer, 101, "c") > second);
	parse_json(finish(writer));
}

TEST(lanes_are_as_few_as_the_deepest_overlap)
{
	enum {
		SLICES = 2000
	};
	struct chrome_writer *writer = open_trace("trace.json", 0);
	struct chrome_lanes *lanes = chrome_lanes_new(writer, 1, "ranges", 0);
	int64_t start_ns = 0, ends_ns[SLICES];
	int deepest = 0, first_tid = 0, last_tid = 0;
	struct timeline timeline;
	uint64_t seed = 1;

	for (int i = 0; i < SLICES; i++) {
		struct chrome_track track;
		int depth = 0;

		start_ns += test_random(&seed) % 10;
		ends_ns[i] = start_ns + 1 + test_random(&seed) % 900;
		for (int earlier = 0; earlier <= i; earlier++)
			depth += ends_ns[earlier] > start_ns;
		deepest = MAX(deepest, depth);
		track = chrome_lanes_take(lanes, start_ns, ends_ns[i]);
		chrome_slice(writer, track, "mstx", "range", start_ns, ends_ns[i]);
		first_tid = first_tid ?: track.tid;
		last_tid = MAX(last_tid, track.tid);
	}
	chrome_lanes_free(lanes);
	assert_int_equal(last_tid - first_tid + 1, deepest);
	timeline = timeline_parse(finish(writer));
	assert_int_equal(arrlen(timeline.slices), SLICES);
}

TEST(a_name_that_ends_in_gz_is_compressed)
{
	struct chrome_writer *writer = open_trace("trace.json.gz", 0);

	chrome_instant(writer, (struct chrome_track){ 1, 0 }, "mstx", "mark", 0);
	assert_int_equal(chrome_writer_close(writer), 0);
	assert_contains(output_of(ARGS("gzip", "-dc", temp_path("trace.json.gz"))), "\"s\":\"p\"");
}

TEST(a_trace_appears_whole_or_not_at_all)
{
	struct chrome_writer *writer = open_trace("trace.json.gz", 0);

	chrome_writer_discard(writer);
	assert_int_not_equal(access(temp_path("trace.json.gz"), F_OK), 0);
	assert_int_equal(chrome_writer_open("/dev/full", 0, &writer), 0);
	assert_int_not_equal(chrome_writer_close(writer), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_trace_without_events_is_valid),
		SCOPED_TEST(times_and_numbers_are_exact),
		SCOPED_TEST(any_byte_at_any_place_stays_text),
		SCOPED_TEST(flows_come_in_matching_pairs),
		SCOPED_TEST(two_hosts_with_the_same_ids_do_not_collide),
		SCOPED_TEST(lanes_are_as_few_as_the_deepest_overlap),
		SCOPED_TEST(a_name_that_ends_in_gz_is_compressed),
		SCOPED_TEST(a_trace_appears_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

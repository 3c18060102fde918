/* Python's frames, against what Python's own traceback says. */
#include "tests/support/pythons.h"
#include "tests/support/traced.h"

#include <unistd.h>

#include "events/python_frames.h"

#define SCRIPT	  "tests/workloads/python_leaks.py"
#define EVALUATOR "_PyEval_EvalFrameDefault"
#define EXACT	  ARGS("--max-overhead", "off")
#define ROUNDS	  2

struct run {
	const cJSON *report;
	const cJSON *heap;
	const cJSON *places; /* each is [blocks, size, [[function, file, line], ...]] */
	const char *capture;
};

static struct run finish(struct traced traced, int rounds)
{
	struct run run = { .capture = traced.capture };

	for (int round = 0; round < rounds; round++) {
		/* Time to learn the unwind rules, so that the kernel walks these stacks too. */
		if (round)
			usleep(200000);
		workload_step(traced.target);
	}
	run.report = traced_finish(traced);
	run.heap = pool_named(run.report, "heap");
	run.places = parse_json(strstr(child_out(traced.target), "\n[") + 1);
	assert_int_equal(int_at(run.heap, "lost"), 0);
	assert_int_equal(int_at(run.report, "lost.stack"), 0);
	return run;
}

static struct run attach(const char *const *argv)
{
	print_message("%s\n", argv[0]);
	return finish(traced_attach(argv, EXACT), ROUNDS);
}

static const cJSON *next_python_frame(const cJSON *frame)
{
	while (frame && !has_text(frame, "module", PYTHON_MODULE))
		frame = frame->next;
	return frame;
}

static const cJSON *first_python_frame(const cJSON *site)
{
	return next_python_frame(json_at(site, "stack")->child);
}

static bool is_at(const cJSON *site, const cJSON *traceback)
{
	const cJSON *frame = first_python_frame(site), *expected;

	cJSON_ArrayForEach(expected, traceback) {
		if (!frame)
			return bool_at(site, "truncated") && cJSON_GetArraySize(traceback) > 256;
		if (!has_text(frame, "function", cJSON_GetArrayItem(expected, 0)->valuestring) ||
		    !has_text(frame, "file", cJSON_GetArrayItem(expected, 1)->valuestring) ||
		    json_at(frame, "line")->valueint != cJSON_GetArrayItem(expected, 2)->valueint)
			return false;
		frame = next_python_frame(frame->next);
	}
	return !frame && !bool_at(site, "truncated");
}

static bool holds_blocks_of(const cJSON *site, int64_t size)
{
	return int_at(site, "live_blocks") &&
	       int_at(site, "live_bytes") == size * int_at(site, "live_blocks");
}

/* Returns a site of the last place. */
static const cJSON *assert_places(struct run run)
{
	const cJSON *sites = json_at(run.heap, "sites"), *place, *site, *found = NULL;

	assert_true(cJSON_GetArraySize(run.places) > 0);
	cJSON_ArrayForEach(place, run.places) {
		int64_t blocks = 0;

		cJSON_ArrayForEach(site, sites) {
			if (holds_blocks_of(site, cJSON_GetArrayItem(place, 1)->valueint) &&
			    is_at(site, cJSON_GetArrayItem(place, 2))) {
				blocks += int_at(site, "live_blocks");
				found = site;
			}
		}
		if (blocks != cJSON_GetArrayItem(place, 0)->valueint)
			fail_with("%ld blocks are reported for %s", blocks, json_shown(place));
	}
	return found;
}

TEST(every_kind_of_frame_has_the_line_of_its_traceback)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons)
		assert_places(attach(ARGS(python->path, SCRIPT, "plain", "methods", "generators",
					  "deep", "too_deep", "odd_sources")));
}

TEST(each_thread_has_its_own_frames_without_the_gil)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons)
		assert_places(attach(ARGS(python->path, SCRIPT, "threads", "foreign_threads")));
}

TEST(code_at_a_reused_address_has_its_own_names)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons)
		assert_places(attach(ARGS(python->path, SCRIPT, "reused_addresses")));
}

TEST(native_frames_stand_between_a_call_and_its_callback)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		const cJSON *site =
			assert_places(attach(ARGS(python->path, SCRIPT, "through_native_code")));
		const cJSON *stack = json_at(site, "stack");
		int callback = frame_index(site, "called_back");

		assert_true(frame_index(site, "leak") > 0);
		assert_contains(text_at(cJSON_GetArrayItem(stack, callback + 1), "module"),
				"python3");
		assert_true(frame_index(site, "through_native_code") > callback + 3);
		assert_true(frame_index(site, "Py_RunMain") > frame_index(site, "<module>"));
	}
}

TEST(a_script_that_ends_at_once_is_named)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		const char *capture = temp_path("brief.tide");
		const cJSON *heap, *frame, *site;

		output_of(TIDELINE(
			"record", "--force", "-o", capture, "--", python->path, "-c",
			"import os\ndef brief():\n return bytearray(7000000)\nx = brief()\nos._exit(0)"));
		heap = pool_named(report_of(capture), "heap");
		frame = first_python_frame(json_at(heap, "sites")->child);
		assert_string_equal(text_at(frame, "function"), "brief");
		assert_string_equal(text_at(frame, "file"), "<string>");
		assert_int_equal(int_at(frame, "line"), 3);
		/* The import machinery's code is part of the executable, and may never be paged in.
		 */
		cJSON_ArrayForEach(site, json_at(heap, "sites"))
			for (frame = first_python_frame(site); frame;
			     frame = next_python_frame(frame->next))
				if (cJSON_IsNull(json_at(frame, "function")) ||
				    cJSON_IsNull(json_at(frame, "file")) ||
				    cJSON_IsNull(json_at(frame, "line")))
					fail_with("%s: %s", python->path, json_shown(frame));
	}
}

TEST(arenas_are_shown_as_such_with_their_cause)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		struct run run = attach(
			ARGS(python->path, SCRIPT, "small_objects", "own_mappings", "too_deep"));
		const cJSON *pool = pool_named(run.report, "mmap"), *site;
		int64_t arena_size = python->minor == 9 ? 256 << 10 : 1 << 20, bytes = 0;

		cJSON_ArrayForEach(site, json_at(pool, "sites")) {
			if (frame_index(site, PYTHON_ARENA_FUNCTION) != 0)
				continue;
			assert_int_equal(int_at(site, "live_bytes"),
					 int_at(site, "live_blocks") * arena_size);
			assert_int_equal(frame_index(site, "own_mappings"), -1);
			if (frame_index(site, "small_objects") > 0)
				bytes += int_at(site, "live_bytes");
		}
		/* A tuple of one takes 48 bytes, and the first ones fit in older arenas. */
		assert_in_range(bytes, ROUNDS * 200000 * 48 - (2 << 20),
				ROUNDS * 200000 * 48 + (2 << 20));
		assert_true(sum_sites(pool, "own_mappings").live_bytes >= ROUNDS * (1280L << 10));
	}
}

TEST(the_text_report_shows_python_lines_without_the_interpreter_between)
{
	const struct python *pythons = pythons_find(true);
	struct run run =
		attach(ARGS(pythons->path, SCRIPT, "through_native_code", "small_objects"));
	const char *text = output_of(TIDELINE("report", run.capture));
	const char *callback = strstr(text, " called_back ");

	assert_non_null(callback);
	assert_contains(callback, " python_leaks.py:");
	assert_true(strstr(callback, " through_native_code ") <
		    strchr(strchr(callback, '\n') + 1, '\n'));
	assert_contains(text, PYTHON_ARENA_FUNCTION "  holds small Python objects");
}

static void assert_leak_through(const char *package, const char *scenario, const char *library)
{
	const cJSON *site, *frame;

	if (in_guest() ||
	    child_wait(child_start(
		    ARGS(DEBIAN_PYTHON, "-c",
			 scope_printf("import importlib.util as u; exit(not u.find_spec('%s'))",
				      package)))))
		skip_because(scope_printf("python3-%s is not installed", package));
	site = assert_places(attach(ARGS(DEBIAN_PYTHON, SCRIPT, scenario)));
	frame = json_at(site, "stack")->child;
	while (frame != first_python_frame(site) && !strstr(text_at(frame, "module"), library))
		frame = frame->next;
	assert_contains(text_at(frame, "module"), library);
}

TEST(a_leak_through_numpy_has_its_python_line)
{
	assert_leak_through("numpy", "numpy_array", "_multiarray_umath");
}

TEST(a_leak_through_pytorch_has_its_python_line)
{
	assert_leak_through("torch", "torch_tensor", "libtorch_cpu");
}

static void assert_native_only(const char *path, const char *reason)
{
	struct run run = attach(ARGS(path, SCRIPT, "without_gil"));
	const char *text = output_of(TIDELINE("report", run.capture));
	const char *notice = strstr(text, "no Python frames");
	const cJSON *site;

	assert_true(sum_sites(run.heap, EVALUATOR).live_bytes >= ROUNDS * 70001L);
	cJSON_ArrayForEach(site, json_at(run.heap, "sites"))
		assert_null(first_python_frame(site));
	assert_contains(json_shown(json_at(run.report, "notices")), reason);
	assert_non_null(notice);
	assert_null(strstr(notice + 1, "no Python frames"));
}

TEST(an_unknown_version_gives_native_frames_and_says_why)
{
	const struct python *pythons = pythons_find(false);
	const char *copy = temp_path("python3");

	/* Debian's, made to claim that it is 3.99. */
	output_of(ARGS(
		DEBIAN_PYTHON, "-c",
		"import ctypes as c, os, sys\n"
		"at = c.addressof(c.c_long.in_dll(c.pythonapi, 'Py_Version')) + 2\n"
		"for line in open('/proc/self/maps'):\n"
		" start, end, offset = (int(x, 16) for x in (*line.split()[0].split('-'), line.split()[2]))\n"
		" if start <= at < end: break\n"
		"image = bytearray(open(sys.executable, 'rb').read())\n"
		"image[at - start + offset] = 99\n"
		"open(sys.argv[1], 'wb').write(image)\n"
		"os.chmod(sys.argv[1], 0o755)",
		copy));
	assert_native_only(copy, "is Python 3.99");
	array_for_each(python, pythons)
		assert_native_only(python->path,
				   python->is_free_threaded ? "free-threaded"
				   : python->minor < 9
					   ? "older than Python 3.9"
					   : scope_printf("is Python 3.%d", python->minor));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_kind_of_frame_has_the_line_of_its_traceback),
		SCOPED_TEST(each_thread_has_its_own_frames_without_the_gil),
		SCOPED_TEST(code_at_a_reused_address_has_its_own_names),
		SCOPED_TEST(native_frames_stand_between_a_call_and_its_callback),
		SCOPED_TEST(a_script_that_ends_at_once_is_named),
		SCOPED_TEST(arenas_are_shown_as_such_with_their_cause),
		SCOPED_TEST(the_text_report_shows_python_lines_without_the_interpreter_between),
		SCOPED_TEST(a_leak_through_numpy_has_its_python_line),
		SCOPED_TEST(a_leak_through_pytorch_has_its_python_line),
		SCOPED_TEST(an_unknown_version_gives_native_frames_and_says_why),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return run_group(tests, NULL);
}

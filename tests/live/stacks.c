/* Whole, named stacks of optimised code without frame pointers. */
#include "tests/support/traced.h"
#include "tests/workloads/workload.h"

#include <signal.h>

#define ROUNDS 3

static const cJSON *report, *heap;

static int attached(void **state __attribute__((unused)))
{
	struct traced traced = traced_attach(WORKLOAD("stacks"), NULL);

	/* Time to learn the unwind rules, so that the kernel walks what user space walked first. */
	for (int round = 0; round < ROUNDS; round++) {
		workload_step(traced.target);
		usleep(in_guest() ? 1000000 : 200000);
	}
	report = traced_finish(traced);
	heap = pool_named(report, "heap");
	return 0;
}

static const cJSON *frame_at(const cJSON *site, int index)
{
	return cJSON_GetArrayItem(json_at(site, "stack"), index);
}

/* Expects every round in one site, whose stack starts with these functions and is whole. */
static const cJSON *assert_stack(const char *function, const char *const *innermost)
{
	const cJSON *site = site_of(heap, function);

	assert_int_equal(int_at(site, "allocs"), ROUNDS);
	for (int i = 0; innermost[i]; i++)
		assert_string_equal(text_at(frame_at(site, i), "function"), innermost[i]);
	assert_true(frame_index(site, "_start") > frame_index(site, "main"));
	assert_true(frame_index(site, "main") > 0);
	assert_false(bool_at(site, "truncated"));
	return site;
}

static int count_frames(const cJSON *site, const char *function)
{
	const cJSON *stack = json_at(site, "stack"), *frame;
	int count = 0;

	cJSON_ArrayForEach(frame, stack)
		count += has_text(frame, "function", function);
	return count;
}

TEST(nothing_is_lost)
{
	assert_nothing_lost(report);
}

TEST(a_frame_names_its_module_file_and_line)
{
	const cJSON *site = assert_stack("on_a_known_line", ARGS("on_a_known_line", "main"));
	const cJSON *frame = frame_at(site, 0);

	assert_contains(text_at(frame, "module"), "stacks");
	assert_contains(text_at(frame, "file"), "workloads/stacks.c");
	assert_int_equal(int_at(frame, "line"), int_at(site, "live_bytes") / ROUNDS);
}

TEST(inlined_functions_are_frames)
{
	const cJSON *site = assert_stack(
		"holds_inlined", ARGS("inner_inlined", "outer_inlined", "holds_inlined", "main"));

	/* The three calls lie five lines apart. */
	for (int i = 0; i < 3; i++)
		assert_int_equal(int_at(frame_at(site, i), "line"),
				 int_at(site, "live_bytes") / ROUNDS + 5 * i);
}

TEST(callers_of_one_wrapper_are_told_apart)
{
	assert_stack("first_caller", ARGS("wrapper", "first_caller", "main"));
	assert_stack("second_caller", ARGS("wrapper", "second_caller", "main"));
	assert_live(heap, "first_caller", ROUNDS, ROUNDS * 111);
	assert_live(heap, "second_caller", ROUNDS, ROUNDS * 222);
}

TEST(two_hundred_frames_are_whole)
{
	assert_int_equal(count_frames(assert_stack("deep", ARGS("recurse")), "recurse"), 200);
}

TEST(four_hundred_frames_are_cut_and_marked)
{
	const cJSON *site = site_of(heap, "recurse_too_far");

	assert_int_equal(int_at(site, "allocs"), ROUNDS);
	assert_true(bool_at(site, "truncated"));
	assert_int_equal(count_frames(site, "recurse_too_far"), 256);
}

TEST(a_stack_goes_on_past_a_signal_handler)
{
	assert_stack("interrupted", ARGS("wrapper", "on_signal"));
	assert_stack("interrupted_in_leaf", ARGS("wrapper", "on_signal"));
}

TEST(frames_that_vary_in_size_are_passed)
{
	assert_stack("with_alloca", ARGS("wrapper", "with_alloca", "main"));
	assert_stack("realigned", ARGS("wrapper", "realigned", "main"));
	assert_stack("realigned_with_alloca", ARGS("wrapper", "realigned_with_alloca", "main"));
}

TEST(a_large_frame_is_passed)
{
	assert_stack("large_frame", ARGS("wrapper", "large_frame", "main"));
}

/* Until its rule is known, only a bounded copy of the stack is at hand. */
TEST(a_huge_frame_is_passed_or_marked_and_then_passed)
{
	const cJSON *sites = json_at(heap, "sites"), *site;
	int64_t whole = 0;

	assert_live(heap, "huge_frame", ROUNDS, ROUNDS);
	cJSON_ArrayForEach(site, sites) {
		if (frame_index(site, "huge_frame") < 0 || bool_at(site, "truncated"))
			continue;
		assert_int_equal(frame_index(site, "main"), 2);
		whole += int_at(site, "allocs");
	}
	assert_true(whole >= ROUNDS - 1);
}

TEST(a_stack_goes_on_past_libc)
{
	assert_stack("through_libc", ARGS("wrapper", "called_back"));
}

TEST(contending_threads_never_mix_their_stacks)
{
	for (int n = 0; n < 4; n++) {
		const char *function = scope_printf("contender_%d", n);
		const cJSON *site = site_of(heap, function);

		assert_int_equal(int_at(site, "allocs"), scaled(20000));
		assert_int_equal(count_frames(site, function), 30 + n);
		assert_int_equal(frame_index(site, "contend"), 30 + n);
		assert_false(bool_at(site, "truncated"));
	}
}

TEST(new_shows_its_caller_demangled)
{
	const cJSON *pool =
		pool_named(traced_finish(traced_attach(WORKLOAD("stacks_cxx"), NULL)), "heap");
	const cJSON *site = site_of(pool, "calls_new");

	assert_live(pool, "calls_new", 1, sizeof(long));
	assert_int_equal(frame_index(site, "main"), frame_index(site, "calls_new") + 1);
	assert_int_equal(int_at(site_of(pool, "deletes"), "live_blocks"), 0);
	assert_live(pool, "shop::Cart<int>::add(int)", 1, 25 * sizeof(int));
	assert_live(pool, "catches_bad_alloc", 0, 0);
}

TEST(a_new_stack_appears_after_fifty_thousand_others)
{
	long count = scaled(50000);
	struct traced traced =
		traced_attach(WORKLOAD("many_stacks", scope_printf("%ld", count)), NULL);
	const cJSON *top, *pool;

	child_expect(traced.target, 0);
	child_expect(traced.tracer, 0);
	top = parse_json(output_of(TIDELINE("report", traced.capture, "--json", "--top", "3")));
	pool = pool_named(top, "heap");
	assert_int_equal(int_at(pool, "live_blocks"), count + 1);
	assert_int_equal(int_at(pool, "live_bytes"), 8 * count + 1000000);
	assert_int_equal(sum_sites(pool, NULL).sites, 3);
	assert_live(pool, "newcomer", 1, 1000000);
	assert_nothing_lost(top);
}

TEST(bytes_without_room_for_their_stack_are_unattributed)
{
	const cJSON *cramped = traced_finish(
		traced_attach(WORKLOAD("many_stacks", "100"), ARGS("--max-stacks", "8")));
	const cJSON *pool = pool_named(cramped, "heap"), *sites = json_at(pool, "sites"), *site;
	int64_t unattributed = 0;

	assert_int_equal(int_at(pool, "live_bytes"), 800 + 1000000);
	assert_live(pool, NULL, 101, 800 + 1000000);
	assert_live(pool, "leaf", 8, 8 * 8);
	cJSON_ArrayForEach(site, sites)
		if (!cJSON_GetArraySize(json_at(site, "stack")))
			unattributed += int_at(site, "live_blocks");
	assert_int_equal(unattributed, 101 - 8);
	assert_int_equal(int_at(cramped, "lost.total"), 101 - 8);
}

static const char *copy_of(const char *name)
{
	const char *copy = temp_path(name);

	output_of(ARGS("cp", build_path(scope_printf("tests/workloads/%s", name)), copy));
	return copy;
}

TEST(names_outlast_the_library_the_target_and_their_files)
{
	const char *const *files = ARGS(copy_of("plugin_host"), copy_of("libplugin_first.so"),
					copy_of("libplugin_second.so"));
	struct traced traced = traced_attach(files, NULL);
	const cJSON *pool;
	struct child *reader;

	workload_step(traced.target);
	workload_step(traced.target);
	child_signal(traced.target, SIGKILL);
	child_expect(traced.target, 128 + SIGKILL);
	child_expect(traced.tracer, 0);
	while (*files)
		assert_int_equal(unlink(*files++), 0);

	assert_int_equal(chown(traced.capture, NOBODY, NOBODY), 0);
	reader = child_start_after(become_nobody, TIDELINE("report", traced.capture, "--json"));
	pool = pool_named(parse_json(child_out(child_expect(reader, 0))), "heap");
	assert_live(pool, "leak_in_first_plugin", 1, 333);
	assert_live(pool, "leak_in_second_plugin", 1, 444);
	assert_int_equal(frame_index(site_of(pool, "leak_in_first_plugin"), "main"), 2);
	assert_int_equal(frame_index(site_of(pool, "leak_in_second_plugin"), "main"), 2);
}

int main(void)
{
	const struct CMUnitTest of_shapes[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(a_frame_names_its_module_file_and_line),
		SCOPED_TEST(inlined_functions_are_frames),
		SCOPED_TEST(callers_of_one_wrapper_are_told_apart),
		SCOPED_TEST(two_hundred_frames_are_whole),
		SCOPED_TEST(four_hundred_frames_are_cut_and_marked),
		SCOPED_TEST(a_stack_goes_on_past_a_signal_handler),
		SCOPED_TEST(frames_that_vary_in_size_are_passed),
		SCOPED_TEST(a_large_frame_is_passed),
		SCOPED_TEST(a_huge_frame_is_passed_or_marked_and_then_passed),
		SCOPED_TEST(a_stack_goes_on_past_libc),
		SCOPED_TEST(contending_threads_never_mix_their_stacks),
	};
	const struct CMUnitTest others[] = {
		SCOPED_TEST(new_shows_its_caller_demangled),
		SCOPED_TEST(a_new_stack_appears_after_fifty_thousand_others),
		SCOPED_TEST(bytes_without_room_for_their_stack_are_unattributed),
		SCOPED_TEST(names_outlast_the_library_the_target_and_their_files),
	};

	return run_group(of_shapes, attached) + run_group(others, NULL);
}

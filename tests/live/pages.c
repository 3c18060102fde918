/* --level pages: resident memory by who first touched it, less what was given back. */
#include "tests/support/traced.h"

#include <unistd.h>

static const cJSON *report, *pages;
static int64_t huge_growth;

static int64_t anonymous_bytes(const struct child *child)
{
	const char *rollup =
		file_contents(scope_printf("/proc/%d/smaps_rollup", child_pid(child)), NULL);

	assert_contains(rollup, "Anonymous:");
	return 1024 * strtoll(strstr(rollup, "Anonymous:") + strlen("Anonymous:"), NULL, 10);
}

static int attached(void **state __attribute__((unused)))
{
	struct traced traced = traced_attach(WORKLOAD("pages"), ARGS("--level", "pages"));

	workload_step(traced.target);
	huge_growth = -anonymous_bytes(traced.target);
	workload_step(traced.target);
	huge_growth += anonymous_bytes(traced.target);
	report = traced_interrupt(traced);
	pages = pool_named(report, "pages");
	return 0;
}

static int64_t pages_of(const char *function)
{
	return sum_sites(pages, function).live_bytes / getpagesize();
}

TEST(only_touched_pages_count)
{
	assert_int_equal(pages_of("touches_part"), 300);
	assert_nothing_lost(report);
}

TEST(what_is_given_back_is_taken_off)
{
	assert_int_equal(pages_of("unmaps_part"), 40);
	assert_int_equal(pages_of("discards_part"), 25);
	assert_int_equal(pages_of("shrinks_the_break"), 30);
}

TEST(moved_pages_keep_their_stack)
{
	assert_int_equal(pages_of("is_moved"), 50);
}

TEST(pages_that_the_kernel_fills_count_for_their_caller)
{
	assert_int_equal(pages_of("populates"), 20);
	assert_int_equal(pages_of("lets_the_kernel_write"), 16);
}

TEST(faults_that_add_no_anonymous_memory_do_not_count)
{
	assert_int_equal(pages_of("reads_a_file"), 0);
	assert_int_equal(pages_of("rewrites"), 0);
}

TEST(huge_pages_count_as_the_kernel_counts_them)
{
	assert_true(huge_growth > 0);
	assert_int_equal(sum_sites(pages, "touches_huge_pages").live_bytes, huge_growth);
}

TEST(the_allocator_is_left_alone)
{
	assert_null(find_with(json_at(report, "pools"), "name", "heap"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(only_touched_pages_count),
		SCOPED_TEST(what_is_given_back_is_taken_off),
		SCOPED_TEST(moved_pages_keep_their_stack),
		SCOPED_TEST(pages_that_the_kernel_fills_count_for_their_caller),
		SCOPED_TEST(faults_that_add_no_anonymous_memory_do_not_count),
		SCOPED_TEST(huge_pages_count_as_the_kernel_counts_them),
		SCOPED_TEST(the_allocator_is_left_alone),
	};

	return run_group(tests, attached);
}

/* The program's own anonymous mappings are followed by range, not by start address. */
#include "tests/support/traced.h"

#include <unistd.h>

static const cJSON *report, *mappings;

static int attached(void **state __attribute__((unused)))
{
	report = traced_finish(traced_attach(WORKLOAD("mappings"), NULL));
	mappings = pool_named(report, "mmap");
	return 0;
}

static void assert_pages(const char *function, int64_t pages)
{
	int64_t bytes = sum_sites(mappings, function).live_bytes;

	if (bytes != pages * getpagesize())
		fail_with("%s holds %ld bytes, not %ld pages", function, bytes, pages);
}

TEST(anonymous_mappings_count_however_they_are_made)
{
	assert_live(mappings, "kept_whole", 2, 13 * getpagesize());
	assert_pages("by_raw_syscall", 7);
}

TEST(lengths_cover_whole_pages)
{
	assert_int_equal(sum_sites(mappings, "odd_lengths").allocs, 1);
	assert_live(mappings, "odd_lengths", 0, 0);
}

TEST(a_fixed_mapping_replaces_what_it_covers)
{
	assert_int_equal(sum_sites(mappings, "fixed_inside_then_unmapped").allocs, 2);
	assert_live(mappings, "fixed_inside_then_unmapped", 0, 0);
	assert_pages("reservation", 100);
	assert_pages("fixed_inside", 100);
}

TEST(a_partial_unmap_leaves_the_rest)
{
	assert_pages("trimmed_and_holed", 65);
}

TEST(mremap_resizes_and_moves)
{
	assert_pages("grown", 3000);
	assert_pages("shrunk", 20);
	assert_pages("moved_over_another", 9);
}

TEST(a_failed_call_changes_nothing)
{
	assert_int_equal(sum_sites(mappings, "survives_failures").allocs, 1);
	assert_pages("survives_failures", 8);
}

TEST(files_are_not_counted)
{
	assert_int_equal(sum_sites(mappings, "of_a_file").allocs, 0);
	assert_pages("covered_by_a_file", 10);
}

TEST(the_allocators_own_mappings_are_not_counted)
{
	assert_int_equal(sum_sites(mappings, "by_the_allocator").allocs, 0);
	assert_live(pool_named(report, "heap"), "by_the_allocator", 1, 90 << 20);
}

TEST(the_pool_holds_these_pages_and_no_others)
{
	int64_t pages = 13 + 7 + 200 + 65 + 3000 + 20 + 9 + 8 + 10;

	assert_nothing_lost(report);
	assert_int_equal(int_at(mappings, "live_bytes"), pages * getpagesize());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(anonymous_mappings_count_however_they_are_made),
		SCOPED_TEST(lengths_cover_whole_pages),
		SCOPED_TEST(a_fixed_mapping_replaces_what_it_covers),
		SCOPED_TEST(a_partial_unmap_leaves_the_rest),
		SCOPED_TEST(mremap_resizes_and_moves),
		SCOPED_TEST(a_failed_call_changes_nothing),
		SCOPED_TEST(files_are_not_counted),
		SCOPED_TEST(the_allocators_own_mappings_are_not_counted),
		SCOPED_TEST(the_pool_holds_these_pages_and_no_others),
	};

	return run_group(tests, attached);
}

/* When device memory that is known by a handle ends, whatever the order of its calls. */
#include "tests/support/scope.h"

#include "trace/physical.h"

#define PAGE 4096UL

static void count_free(void *freed, const struct event *event)
{
	*(const char **)freed = scope_printf("%s%s", *(const char **)freed,
					     event->kind == EVENT_FREE
						     ? scope_printf("%c", (char)event->free.address)
					     : event->kind == EVENT_FREE_UNDONE ? "!"
										: "");
}

/*
 * Each call is a verb, a handle and a page: Create, Map, Unmap one page, unmap All, unmap One
 * mapping, Keep (retain), Release, or Fail to. Gives the handles freed, with a dot after each call.
 */
static const char *frees_of(const char *calls)
{
	struct physical *physical = physical_new();
	const char *freed = "";
	struct event_sink sink = { count_free, &freed };

	for (const char *call = calls; call < strchr(calls, '\0'); call += 4) {
		uint64_t handle = (uint8_t)call[1], address = call[2] * PAGE;
		struct event event = { EVENT_ALLOC, .alloc = { .address = address, .size = PAGE } };

		if (*call == 'C')
			physical_pass(physical,
				      &(struct event){ EVENT_ALLOC, .alloc.address = handle },
				      &sink);
		if (*call == 'R' || *call == 'F')
			physical_pass(physical,
				      &(struct event){ EVENT_FREE, .free.address = handle }, &sink);
		if (*call == 'F')
			physical_pass(physical,
				      &(struct event){ EVENT_FREE_UNDONE, .free.address = handle },
				      &sink);
		if (*call == 'A')
			event.alloc.size *= 10;
		physical_follow(physical,
				*call == 'M'	      ? PHYSICAL_MAP
				: *call == 'K'	      ? PHYSICAL_RETAIN
				: *call == 'O'	      ? PHYSICAL_UNMAP_ONE
				: strchr("UA", *call) ? PHYSICAL_UNMAP
						      : PHYSICAL_NONE,
				&event, handle, &sink);
		freed = scope_printf("%s.", freed);
	}
	physical_free(physical);
	return freed;
}

TEST(memory_ends_with_the_last_of_its_release_and_its_mappings)
{
	assert_string_equal(frees_of("Ca- Ra-"), ".a.");
	assert_string_equal(frees_of("Ca- Ma1 U-1 Ra-"), "...a.");
	assert_string_equal(frees_of("Ca- Ma1 Ra- U-1"), "...a.");
	assert_string_equal(frees_of("Ca- Ma1 Ma2 Ra- O-1 O-2"), ".....a.");
	assert_string_equal(frees_of("Ma1 Mb2 Ra- Rb- A-0"), "....ab.");
}

TEST(a_retained_handle_is_released_twice)
{
	assert_string_equal(frees_of("Ca- Ma1 K-1 Ra- U-1 Ra-"), ".....a.");
	assert_string_equal(frees_of("Ca- Ma1 Ra- K-1 U-1 Ra-"), ".....a.");
}

TEST(a_release_that_fails_changes_nothing)
{
	assert_string_equal(frees_of("Ca- Ma1 Fa- U-1 Ra-"), "....a.");
	assert_string_equal(frees_of("Ca- Ma1 U-1 Fa- Ma1 Ra- U-1"), "...a!...a.");
	assert_string_equal(frees_of("Ca- Ma1 Ra- Fa- U-1"), "....a.");
}

TEST(a_handle_that_comes_again_early_is_another_memory)
{
	assert_string_equal(frees_of("Ca- Ma1 Ra- Ca- Ma2 Ra- U-1 U-2"), "...a....a.");
}

TEST(what_was_mapped_before_the_capture_is_left_alone)
{
	assert_string_equal(frees_of("K-1 U-1 O-2 Ra-"), "...a.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(memory_ends_with_the_last_of_its_release_and_its_mappings),
		SCOPED_TEST(a_retained_handle_is_released_twice),
		SCOPED_TEST(a_release_that_fails_changes_nothing),
		SCOPED_TEST(a_handle_that_comes_again_early_is_another_memory),
		SCOPED_TEST(what_was_mapped_before_the_capture_is_left_alone),
	};

	return run_group(tests, NULL);
}

/* Calls each of glibc's allocation functions, on one thread, from a function of its own. */
#include "tests/workloads/workload.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>

#define TOO_MUCH opaque(1ULL << 60)
#define MIB	 (1 << 20)

/* Defines a site that returns what `call` does; `old` is a block for it to work on. */
#define CALLER(name, call)                                        \
	SITE static void *name(void *old __attribute__((unused))) \
	{                                                         \
		return keep(call);                                \
	}

static void *aligned_block(void *stale, size_t alignment, size_t size, int expected)
{
	REQUIRE(posix_memalign(&stale, alignment, size) == expected);
	return stale;
}

CALLER(by_malloc, malloc(101))
CALLER(by_malloc_of_nothing, malloc(opaque(0)))
CALLER(by_calloc, calloc(7, 29))
CALLER(by_realloc_of_null, realloc(old, 301))
CALLER(by_reallocarray_of_null, reallocarray(old, 11, 13))
CALLER(by_posix_memalign, aligned_block(old, 64, 401, 0))
CALLER(by_posix_memalign_through_malloc, aligned_block(old, 8, 402, 0))
CALLER(by_aligned_alloc, aligned_alloc(128, 512))
CALLER(by_memalign, memalign(256, 601))
CALLER(by_memalign_through_malloc, memalign(8, 602))
CALLER(by_valloc, valloc(701))
CALLER(by_pvalloc, pvalloc(801))

CALLER(then_freed, malloc(1000))
CALLER(then_reallocated, malloc(2000))
CALLER(by_growing, realloc(old, 100000))
CALLER(by_shrinking, realloc(old, 50))
CALLER(by_reallocarray, reallocarray(old, 300, 30))
CALLER(by_realloc_to_nothing, realloc(old, opaque(0)))

CALLER(then_remapped, malloc(40 * MIB))
CALLER(by_remapping, realloc(old, 80 * MIB))

CALLER(survivor, malloc(901))
CALLER(failing_malloc, malloc(TOO_MUCH))
CALLER(failing_calloc, calloc(TOO_MUCH, 32))
CALLER(failing_memalign, memalign(64, TOO_MUCH))
CALLER(failing_realloc, realloc(old, TOO_MUCH))
/* The product wraps to 0, which would mean a free. */
CALLER(failing_reallocarray, reallocarray(old, TOO_MUCH, 16))
CALLER(failing_posix_memalign, aligned_block(old, 64, TOO_MUCH, ENOMEM))
CALLER(misaligned_posix_memalign, aligned_block(old, 24, 100, EINVAL))

CALLER(before_main, malloc(55))

static void *early[5];

__attribute__((constructor)) static void allocate_early(void)
{
	for (size_t i = 0; i < 5; i++)
		early[i] = before_main(NULL);
}

static void allocate_in_each_way(void)
{
	REQUIRE(by_malloc(NULL) && by_malloc_of_nothing(NULL) && by_calloc(NULL));
	REQUIRE(by_realloc_of_null(NULL) && by_reallocarray_of_null(NULL));
	REQUIRE(by_posix_memalign(NULL) && by_posix_memalign_through_malloc(NULL));
	REQUIRE(by_aligned_alloc(NULL) && by_memalign(NULL) && by_memalign_through_malloc(NULL));
	REQUIRE(by_valloc(NULL) && by_pvalloc(NULL));
}

static void resize_and_free(void)
{
	free(then_freed(NULL));
	free(keep(NULL));
	REQUIRE(by_growing(then_reallocated(NULL)));
	REQUIRE(by_shrinking(then_reallocated(NULL)));
	REQUIRE(by_reallocarray(then_reallocated(NULL)));
	REQUIRE(!by_realloc_to_nothing(then_reallocated(NULL)));
	free(by_remapping(then_remapped(NULL)));
	for (size_t i = 0; i < 5; i++)
		free(early[i]);
}

static void fail_in_each_way(void)
{
	void *block = survivor(NULL);

	REQUIRE(!failing_malloc(NULL) && !failing_calloc(NULL) && !failing_memalign(NULL));
	REQUIRE(!failing_realloc(keep(block)) && !failing_reallocarray(keep(block)));
	REQUIRE(failing_posix_memalign(block) == block);
	REQUIRE(misaligned_posix_memalign(block) == block);
}

int main(void)
{
	checkpoint();
	allocate_in_each_way();
	resize_and_free();
	fail_in_each_way();
	return 0;
}

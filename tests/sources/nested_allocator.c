/* An allocator whose functions call each other by their public names, three deep for calloc. */
#include <malloc.h>
#include <string.h>

void *__libc_memalign(size_t alignment, size_t size); /* NOLINT(bugprone-reserved-identifier) */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *memalign(size_t alignment, size_t size)
{
	void *block = __libc_memalign(alignment, size);

	return block ? memset(block, 0, size) : NULL;
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

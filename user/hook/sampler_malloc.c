/* The sampler's wrappers of the C allocator. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "hook/sampler.h"
#include "hook/sampler_linking.h"

/* In the order of look-up, which itself may call the first few. */
#define FUNCTIONS(each)                                                                        \
	each(malloc) each(free) each(calloc) each(realloc) each(posix_memalign) each(memalign) \
		each(aligned_alloc) each(valloc) each(pvalloc)

#define DECLARE(name) typeof(name) *(name);
#define FIND(name)    __atomic_store_n(&next.name, sampler_next(#name), __ATOMIC_RELAXED);

static struct {
	FUNCTIONS(DECLARE)
} next;

void sampler_find_malloc(void)
{
	static bool is_done;

	if (sampler_thread.is_setting_up || __atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
		return;
	FUNCTIONS(FIND)
	__atomic_store_n(&is_done, true, __ATOMIC_RELEASE);
}

/* False for the calloc() in an old glibc's dlsym(), which then does without the memory. */
#define HAVE(name) (__builtin_expect(!!next.name, 1) || (sampler_find_malloc(), next.name))

static __attribute__((cold)) void *refuse(void)
{
	errno = ENOMEM;
	return NULL;
}

#define ALLOCATE(name, size, is_basic, ...) \
	(HAVE(name) ? SAMPLER_COUNT(next.name(__VA_ARGS__), size, is_basic) : refuse())

/* Apart, so that the commonest call saves no registers. */
static __attribute__((noinline)) void *malloc_slowly(size_t size)
{
	return HAVE(malloc) ? SAMPLER_SLOWLY(next.malloc(size), size, true) : refuse();
}

static void *memalign_into(void **block, size_t alignment, size_t size, int *err)
{
	*err = next.posix_memalign(block, alignment, size);
	return *err ? NULL : *block;
}

/* The C library's headers have their own names for the parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORT void *malloc(size_t size)
{
	/* There is no gap before malloc is found. */
	return sampler_skips(size) ? sampler_stay(next.malloc(size)) : malloc_slowly(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return ALLOCATE(calloc, count * size, true, count, size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(memalign, size, false, alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(aligned_alloc, size, false, alignment, size);
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(valloc, size, false, size);
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(pvalloc, size, false, size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int err = ENOMEM;

	if (HAVE(posix_memalign))
		SAMPLER_COUNT(memalign_into(block, alignment, size, &err), size, false);
	return err;
}

EXPORT void *realloc(void *old, size_t size)
{
	struct sampler_resize resize;

	if (!HAVE(realloc))
		return refuse();
	sampler_begin_resize(&resize, old);
	return sampler_end_resize(&resize, SAMPLER_COUNT(next.realloc(old, size), size, false),
				  size);
}

EXPORT void free(void *block)
{
	sampler_free(block);
	if (HAVE(free))
		next.free(block);
}

/* Not every allocator has these, so they go to the program's own realloc() and free(). */

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? refuse() : realloc(old, bytes);
}

EXPORT void free_sized(void *block, size_t size __attribute__((unused)))
{
	free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment __attribute__((unused)),
			       size_t size __attribute__((unused)))
{
	free(block);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

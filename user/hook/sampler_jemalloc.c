/*
 * The sampler's wrappers of jemalloc's mallocx family. They must not be exported: programs take
 * those names as the sign that jemalloc is there, and go on to call the rest of it. So, where it
 * is there, the files that were loaded with the program have their imports pointed here.
 */
#include "hook/sampler.h"
#include "hook/sampler_linking.h"

enum {
	MALLOCX,
	RALLOCX,
	DALLOCX,
	SDALLOCX,
	FUNCTIONS
};

static void *next[FUNCTIONS];

#define NEXT(index, wrapper) ((typeof(wrapper) *)next[index])

static void *wrap_mallocx(size_t size, int flags)
{
	return SAMPLER_COUNT(NEXT(MALLOCX, wrap_mallocx)(size, flags), size, false);
}

static void *wrap_rallocx(void *old, size_t size, int flags)
{
	struct sampler_resize resize;
	void *block;

	sampler_begin_resize(&resize, old);
	block = SAMPLER_COUNT(NEXT(RALLOCX, wrap_rallocx)(old, size, flags), size, false);
	return sampler_end_resize(&resize, block, size);
}

static void wrap_dallocx(void *block, int flags)
{
	sampler_free(block);
	NEXT(DALLOCX, wrap_dallocx)(block, flags);
}

static void wrap_sdallocx(void *block, size_t size, int flags)
{
	sampler_free(block);
	NEXT(SDALLOCX, wrap_sdallocx)(block, size, flags);
}

void sampler_bind_jemalloc(void)
{
	struct sampler_redirection functions[FUNCTIONS + 1] = {
		[MALLOCX] = { .name = "mallocx", .wrapper = wrap_mallocx },
		[RALLOCX] = { .name = "rallocx", .wrapper = wrap_rallocx },
		[DALLOCX] = { .name = "dallocx", .wrapper = wrap_dallocx },
		[SDALLOCX] = { .name = "sdallocx", .wrapper = wrap_sdallocx },
	};

	for (int i = 0; i < FUNCTIONS; i++) {
		next[i] = functions[i].original = sampler_next(functions[i].name);
		if (!sampler_is_allocators(next[i]))
			return;
	}
	sampler_redirect(functions);
}

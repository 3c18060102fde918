/*
 * The sampler's wrappers of the loader. They must end in a jump, as the loader takes the search
 * path and the namespace from the file that its return address is in.
 */
#include <dlfcn.h>

#include "hook/sampler.h"
#include "hook/sampler_linking.h"

/* Another library's dlsym() may come back here, and is then refused. */
static __attribute__((noinline)) void *prepare(void **next, const char *name, bool evades)
{
	if (evades)
		sampler_note_evasion();
	if (sampler_thread.is_setting_up)
		return *next;
	if (!*next)
		*next = sampler_next(name);
	/* A constructor that runs before ours may be loading C++ code. */
	sampler_find_operators();
	return *next;
}

/* The C library's headers have their own names for the parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORT void *dlopen(const char *path, int flags)
{
	static void *next;
	typeof(dlopen) *open = prepare(&next, "dlopen", flags & RTLD_DEEPBIND);

	return open ? open(path, flags) : NULL;
}

EXPORT void *dlmopen(Lmid_t space, const char *path, int flags)
{
	static void *next;
	typeof(dlmopen) *open =
		prepare(&next, "dlmopen", space != LM_ID_BASE || flags & RTLD_DEEPBIND);

	return open ? open(space, path, flags) : NULL;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What the sampler asks of the dynamic loader's tables, and the two changes that it makes there. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct sampler_redirection {
	const char *name;
	void *original;
	void *wrapper;
};

/* The definition that ours hides, or NULL. It leaves errno and dlerror() clean. */
void *sampler_next(const char *name);
/* Whether that function lies in the file of the allocator that is wrapped. */
bool sampler_is_allocators(const void *function);

/* Points the imports of the files that are loaded now at the wrappers. A NULL name ends the list.
 */
void sampler_redirect(struct sampler_redirection *functions);
/* Takes these of our exports out of all later look-ups. Only the first call counts. */
void sampler_withdraw(bool (*is_unwanted)(const char *name));

#pragma GCC visibility pop

/*
 * The sampler's wrappers of C++'s new and delete. An allocator's own never call malloc, and are
 * counted here. A C++ library's do, and are only passed on.
 *
 * A C program, such as Python, has none to pass them on to. Ours are then withdrawn, so that C++
 * code which it loads later gets the operators that it would without us, which may be its own.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "hook/sampler.h"
#include "hook/sampler_linking.h"

/* No form has more than two further arguments, and each is an integer or a reference. */
typedef void *new_fn(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_fn(void *block, uintptr_t second, uintptr_t third);

enum trait {
	ALIGNED = 1 << 0,
	NOTHROW = 1 << 1,
};

struct form {
	void *next;
	bool is_allocators;
	uint8_t traits; /* of a `new` */
	const char *symbol;
};

#define NOTHROW_T "RKSt9nothrow_t"
#define ALIGN_T	  "St11align_val_t"

/* clang-format off */
#define NEW_FORMS(each) \
	each(new_one,                  "_Znwm",                   0) \
	each(new_many,                 "_Znam",                   0) \
	each(new_one_nothrow,          "_Znwm" NOTHROW_T,         NOTHROW) \
	each(new_many_nothrow,         "_Znam" NOTHROW_T,         NOTHROW) \
	each(new_one_aligned,          "_Znwm" ALIGN_T,           ALIGNED) \
	each(new_many_aligned,         "_Znam" ALIGN_T,           ALIGNED) \
	each(new_one_aligned_nothrow,  "_Znwm" ALIGN_T NOTHROW_T, ALIGNED | NOTHROW) \
	each(new_many_aligned_nothrow, "_Znam" ALIGN_T NOTHROW_T, ALIGNED | NOTHROW)
#define DELETE_FORMS(each) \
	each(delete_one,                  "_ZdlPv",                   0) \
	each(delete_many,                 "_ZdaPv",                   0) \
	each(delete_one_sized,            "_ZdlPvm",                  0) \
	each(delete_many_sized,           "_ZdaPvm",                  0) \
	each(delete_one_nothrow,          "_ZdlPv" NOTHROW_T,         0) \
	each(delete_many_nothrow,         "_ZdaPv" NOTHROW_T,         0) \
	each(delete_one_aligned,          "_ZdlPv" ALIGN_T,           0) \
	each(delete_many_aligned,         "_ZdaPv" ALIGN_T,           0) \
	each(delete_one_sized_aligned,    "_ZdlPvm" ALIGN_T,          0) \
	each(delete_many_sized_aligned,   "_ZdaPvm" ALIGN_T,          0) \
	each(delete_one_aligned_nothrow,  "_ZdlPv" ALIGN_T NOTHROW_T, 0) \
	each(delete_many_aligned_nothrow, "_ZdaPv" ALIGN_T NOTHROW_T, 0)
/* clang-format on */

#define INDEX(name, ...)		FORM_##name,
#define ROW(name, mangled, form_traits) { .symbol = (mangled), .traits = (form_traits) },

enum {
	NEW_FORMS(INDEX) DELETE_FORMS(INDEX) FORMS
};

static struct form forms[FORMS] = { NEW_FORMS(ROW) DELETE_FORMS(ROW) };
static bool are_found;

static bool has_nothing_to_wrap(const char *name)
{
	for (const struct form *form = forms; form < forms + FORMS; form++)
		if (!form->next && !strcmp(form->symbol, name))
			return true;
	return false;
}

void sampler_find_operators(void)
{
	int saved_errno = errno;

	if (__atomic_load_n(&are_found, __ATOMIC_ACQUIRE))
		return;
	sampler_find_malloc();
	for (struct form *form = forms; form < forms + FORMS; form++) {
		void *next = sampler_next(form->symbol);

		form->is_allocators = sampler_is_allocators(next);
		__atomic_store_n(&form->next, next, __ATOMIC_RELEASE);
	}
	sampler_withdraw(has_nothing_to_wrap);
	errno = saved_errno;
	__atomic_store_n(&are_found, true, __ATOMIC_RELEASE);
}

static inline void *next_of(struct form *form)
{
	if (__builtin_expect(!__atomic_load_n(&are_found, __ATOMIC_ACQUIRE), 0))
		sampler_find_operators();
	return form->next;
}

/* For a weak reference that was bound before the withdrawal. There is nothing to throw with. */
static __attribute__((cold, noinline)) void *new_unaided(const struct form *form, size_t size,
							 size_t alignment)
{
	void *block =
		form->traits & ALIGNED ? memalign(alignment, size + !size) : malloc(size + !size);

	if (!block && !(form->traits & NOTHROW))
		abort();
	return block;
}

static inline __attribute__((always_inline)) void *wrap_new(struct form *form, size_t size,
							    uintptr_t second, uintptr_t third)
{
	new_fn *next = next_of(form);

	if (!next)
		return new_unaided(form, size, second);
	if (!form->is_allocators)
		return next(size, second, third);
	return SAMPLER_COUNT(next(size, second, third), size, false);
}

static inline __attribute__((always_inline)) void wrap_delete(struct form *form, void *block,
							      uintptr_t second, uintptr_t third)
{
	delete_fn *next = next_of(form);

	if (!next) {
		free(block);
		return;
	}
	if (form->is_allocators)
		sampler_free(block);
	next(block, second, third);
}

#define DEFINE_NEW(name, mangled, traits)                                  \
	EXPORT new_fn name __asm__(mangled);                               \
	void *name(size_t size, uintptr_t second, uintptr_t third)         \
	{                                                                  \
		return wrap_new(&forms[FORM_##name], size, second, third); \
	}
#define DEFINE_DELETE(name, mangled, traits)                            \
	EXPORT delete_fn name __asm__(mangled);                         \
	void name(void *block, uintptr_t second, uintptr_t third)       \
	{                                                               \
		wrap_delete(&forms[FORM_##name], block, second, third); \
	}

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)

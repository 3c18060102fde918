/*
 * MSTX's injection, marks and ranges.
 *
 * MSTX serves one tool, and ATB brings one along: CANN's profiler. So the tool that would have
 * been found without us fills a table of ours, and gets every mark, range and domain passed on,
 * with its own handles. One that wants the memory calls too gets MSTX to itself.
 */
#include "hook/mstx.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#include "hook/site.h"
#include "hook/table.h"

#define ENTRY_SYMBOL "InitInjectionMstx"
#define MSTX_SUCCESS 0
#define MSTX_FAILURE 1

OLDEST(dladdr);
OLDEST(dlclose);
OLDEST(dlerror);
OLDEST(dlopen);
OLDEST(dlsym);

typedef int entry_fn(get_slots_fn *get_slots);

static entry_fn *_Atomic chained_tool;
static handler_fn chained[MSTX_MODULES][MAX_FUNCTIONS];

/* The chained tool's handler, or NULL. Ours for the same function has the same type. */
#define CHAINED(module, id, ours) ((typeof(&(ours)))chained[module][id])

static void mark(const char *text, void *stream)
{
	typeof(&mark) next = CHAINED(MSTX_CORE, MSTX_MARK, mark);

	site_mark(HOOK_MARK, false, hook_domain_of(NULL), text, stream, 0);
	if (next)
		next(text, stream);
}

static uint64_t range_start(const char *text, void *stream)
{
	typeof(&range_start) next = CHAINED(MSTX_CORE, MSTX_RANGE_START, range_start);
	uint64_t id = (next ? next(text, stream) : 0) ?: site_new_range_id();

	site_mark(HOOK_RANGE_START, false, hook_domain_of(NULL), text, stream, id);
	return id;
}

static void range_end(uint64_t id)
{
	typeof(&range_end) next = CHAINED(MSTX_CORE, MSTX_RANGE_END, range_end);

	if (id)
		site_mark(HOOK_RANGE_END, false, hook_domain_of(NULL), NULL, NULL, id);
	if (next && !site_made_range_id(id))
		next(id);
}

static void *domain_create(const char *name)
{
	typeof(&domain_create) next = CHAINED(MSTX_DOMAIN, MSTX_DOMAIN_CREATE, domain_create);
	struct hook_name *domain = hook_domain_create(name);
	void *foreign = next ? next(name) : NULL;

	if (foreign && foreign != domain->foreign)
		domain->foreign = foreign;
	return domain;
}

/* Ours stays: another copy of MSTX may hold the same handle. */
static void domain_destroy(void *handle)
{
	typeof(&domain_destroy) next = CHAINED(MSTX_DOMAIN, MSTX_DOMAIN_DESTROY, domain_destroy);

	if (next)
		next(hook_domain_of(handle)->foreign);
}

static void domain_mark(void *handle, const char *text, void *stream)
{
	typeof(&domain_mark) next = CHAINED(MSTX_DOMAIN, MSTX_DOMAIN_MARK, domain_mark);
	const struct hook_name *domain = hook_domain_of(handle);

	site_mark(HOOK_MARK, false, domain, text, stream, 0);
	if (next)
		next(domain->foreign, text, stream);
}

static uint64_t domain_start(void *handle, const char *text, void *stream)
{
	typeof(&domain_start) next = CHAINED(MSTX_DOMAIN, MSTX_DOMAIN_RANGE_START, domain_start);
	const struct hook_name *domain = hook_domain_of(handle);
	uint64_t id = (next ? next(domain->foreign, text, stream) : 0) ?: site_new_range_id();

	site_mark(HOOK_RANGE_START, false, domain, text, stream, id);
	return id;
}

static void domain_end(void *handle, uint64_t id)
{
	typeof(&domain_end) next = CHAINED(MSTX_DOMAIN, MSTX_DOMAIN_RANGE_END, domain_end);
	const struct hook_name *domain = hook_domain_of(handle);

	if (id)
		site_mark(HOOK_RANGE_END, false, domain, NULL, NULL, id);
	if (next && !site_made_range_id(id))
		next(domain->foreign, id);
}

static const handler_fn core_handlers[MAX_FUNCTIONS] = {
	[MSTX_MARK] = HANDLER(mark),
	[MSTX_RANGE_START] = HANDLER(range_start),
	[MSTX_RANGE_END] = HANDLER(range_end),
};

static const handler_fn domain_handlers[MAX_FUNCTIONS] = {
	[MSTX_DOMAIN_CREATE] = HANDLER(domain_create),
	[MSTX_DOMAIN_DESTROY] = HANDLER(domain_destroy),
	[MSTX_DOMAIN_MARK] = HANDLER(domain_mark),
	[MSTX_DOMAIN_RANGE_START] = HANDLER(domain_start),
	[MSTX_DOMAIN_RANGE_END] = HANDLER(domain_end),
};

/* What the chained tool is given in place of MSTX's own. */
static int get_chained_slots(uint32_t module, handler_fn ***slots, unsigned int *size)
{
	static const unsigned int sizes[MSTX_MODULES] = { 0, MSTX_CORE_SIZE, MSTX_DOMAIN_SIZE,
							  MSTX_MEMORY_SIZE };
	static handler_fn *tables[MSTX_MODULES][MAX_FUNCTIONS];

	if (!module || module >= MSTX_MODULES || !slots || !size)
		return MSTX_FAILURE;
	for (unsigned int id = 1; id < sizes[module]; id++)
		tables[module][id] = &chained[module][id];
	*slots = tables[module];
	*size = sizes[module];
	return MSTX_SUCCESS;
}

/* NULL for any copy of this library, which would chain back to us. */
static entry_fn *other_tool_in(void *scope)
{
	entry_fn *entry = dlsym(scope, ENTRY_SYMBOL);
	Dl_info found, hook;
	void *library;
	bool is_hook;

	if (!entry || !dladdr(entry, &found))
		return NULL;
	library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return entry;
	is_hook = dladdr(dlsym(library, HOOK_CALL_SYMBOL), &hook) &&
		  hook.dli_fbase == found.dli_fbase;
	dlclose(library);
	return is_hook ? NULL : entry;
}

/* MSTX looks in the global scope, then among the dependencies of the library that holds it. */
static entry_fn *find_other_tool(get_slots_fn *get_slots)
{
	entry_fn *entry = other_tool_in(RTLD_DEFAULT) ?: other_tool_in(RTLD_NEXT);
	Dl_info caller;
	void *library;

	if (!entry && dladdr(get_slots, &caller) &&
	    (library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
		entry = other_tool_in(library);
		dlclose(library);
	}
	dlerror(); /* the program must not take our misses for its own */
	return entry;
}

static bool chained_tool_wants_memory(void)
{
	for (int id = 1; id < MSTX_MEMORY_SIZE; id++)
		if (chained[MSTX_MEMORY][id])
			return true;
	return false;
}

static void forget_chained_tool(void)
{
	for (int module = MSTX_CORE; module < MSTX_MODULES; module++)
		for (int id = 1; id < MAX_FUNCTIONS; id++)
			chained[module][id] = NULL;
}

/* To a tracer that comes later, and to one that is there. */
static void tell_of_yielding(void)
{
	table_note_yielded();
	site_send(&(struct hook_call){ .kind = HOOK_YIELDED }, hook_domain_of(NULL));
}

/* Runs once for each copy of MSTX in the process. */
EXPORT int InitInjectionMstx(get_slots_fn *get_slots)
{
	entry_fn *other = find_other_tool(get_slots), *first = NULL;

	/* There is one table to chain through, so a second tool keeps this copy. */
	if (other && !atomic_compare_exchange_strong(&chained_tool, &first, other) &&
	    first != other) {
		tell_of_yielding();
		return other(get_slots);
	}
	if (other && other(get_chained_slots) != MSTX_SUCCESS)
		forget_chained_tool();
	for (int module = MSTX_CORE; module < MSTX_MODULES; module++)
		install_handlers(get_slots, module, chained[module]);
	if (chained_tool_wants_memory() || !table_open()) {
		tell_of_yielding();
		return MSTX_SUCCESS;
	}
	install_handlers(get_slots, MSTX_CORE, core_handlers);
	install_handlers(get_slots, MSTX_DOMAIN, domain_handlers);
	install_handlers(get_slots, MSTX_MEMORY, mstx_memory_handlers);
	return MSTX_SUCCESS;
}

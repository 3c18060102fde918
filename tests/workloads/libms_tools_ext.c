/*
 * A stand-in for Ascend's libms_tools_ext.so, written from its ABI. Like the real one, it does
 * nothing until a tool is injected: handles are NULL, range ids are 0 and strings go unread.
 * The first call looks for the tool, and then enters its exported function a second time.
 */
#include "tests/workloads/ms_tools_ext.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void initialise(void);

/* A function's slot first holds a stub that initialises, then the tool's handler or NULL. */
#define SLOT(type, name, parameters, arguments) \
	static type first_##name parameters     \
	{                                       \
		initialise();                   \
		return mstx##name arguments;    \
	}                                       \
	static type(*slot_##name) parameters = first_##name

#define PROCEDURE(name, parameters, arguments)             \
	SLOT(void, name, parameters, arguments);           \
	void mstx##name parameters                         \
	{                                                  \
		typeof(slot_##name) handler = slot_##name; \
                                                           \
		if (handler)                               \
			handler arguments;                 \
	}

#define FUNCTION(type, name, parameters, arguments)        \
	SLOT(type, name, parameters, arguments);           \
	type mstx##name parameters                         \
	{                                                  \
		typeof(slot_##name) handler = slot_##name; \
                                                           \
		return handler ? handler arguments : 0;    \
	}

/* clang-format off */
PROCEDURE(MarkA, (const char *message, void *stream), (message, stream))
FUNCTION(uint64_t, RangeStartA, (const char *message, void *stream), (message, stream))
PROCEDURE(RangeEnd, (uint64_t id), (id))
FUNCTION(void *, DomainCreateA, (const char *name), (name))
PROCEDURE(DomainDestroy, (void *domain), (domain))
PROCEDURE(DomainMarkA, (void *domain, const char *message, void *stream), (domain, message, stream))
FUNCTION(uint64_t, DomainRangeStartA, (void *domain, const char *message, void *stream),
	(domain, message, stream))
PROCEDURE(DomainRangeEnd, (void *domain, uint64_t id), (domain, id))
FUNCTION(void *, MemHeapRegister, (void *domain, const struct mstx_heap *heap), (domain, heap))
PROCEDURE(MemHeapUnregister, (void *domain, void *heap), (domain, heap))
PROCEDURE(MemRegionsRegister, (void *domain, const struct mstx_regions *batch), (domain, batch))
PROCEDURE(MemRegionsUnregister, (void *domain, const struct mstx_references *batch),
	(domain, batch))
PROCEDURE(MemPermissionsAssign, (void *domain, const struct mstx_permissions *batch),
	(domain, batch))
SLOT(void, GetToolId, (uint64_t *id), (id));
/* clang-format on */

void mstxGetToolId(uint64_t *id)
{
	typeof(slot_GetToolId) handler = slot_GetToolId;

	if (handler)
		handler(id);
	else
		*id = 0;
}

#define AT(name) ((mstx_handler *)&slot_##name)

static mstx_handler *tables[][7] = {
	[MSTX_MODULE_CORE] = { NULL, AT(MarkA), AT(RangeStartA), AT(RangeEnd), AT(GetToolId) },
	[MSTX_MODULE_DOMAIN] = { NULL, AT(DomainCreateA), AT(DomainDestroy), AT(DomainMarkA),
				 AT(DomainRangeStartA), AT(DomainRangeEnd) },
	[MSTX_MODULE_MEMORY] = { NULL, AT(MemHeapRegister), AT(MemHeapUnregister),
				 AT(MemRegionsRegister), AT(MemRegionsUnregister),
				 AT(MemPermissionsAssign) },
};

static int get_table(uint32_t module, mstx_handler ***table, unsigned int *size)
{
	if (module < MSTX_MODULE_CORE || module >= COUNT(tables) || !table || !size)
		return 1;
	*table = tables[module];
	for (*size = 1; tables[module][*size];)
		++*size;
	return 0;
}

static int inject_tool(void)
{
	const char *path = getenv("MSTX_INJECTION_PATH");
	void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
	int (*entry)(mstx_get_table_fn *) = dlsym(library ?: RTLD_DEFAULT, "InitInjectionMstx");

	return entry ? entry(get_table) : 1;
}

static void fill_slots(void)
{
	mstx_handler stubs[COUNT(tables)][COUNT(tables[0])] = { 0 };
	int failed;

	for (size_t module = MSTX_MODULE_CORE; module < COUNT(tables); module++)
		for (size_t id = 1; tables[module][id]; id++)
			stubs[module][id] = *tables[module][id];
	failed = inject_tool();
	for (size_t module = MSTX_MODULE_CORE; module < COUNT(tables); module++)
		for (size_t id = 1; tables[module][id]; id++)
			if (failed || *tables[module][id] == stubs[module][id])
				*tables[module][id] = NULL;
}

static void initialise(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, fill_slots);
}

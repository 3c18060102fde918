/* How the frameworks reach MSTX: their gate, the library, and the header-only form. */
#pragma once

#include <dlfcn.h>
#include <limits.h>

#include "tests/workloads/ms_tools_ext.h"
#include "tests/workloads/workload.h"

#define KB 1024UL
#define MB (1024 * KB)

/* torch_npu's and MindSpore's: some item of LD_PRELOAD must really have this name. */
static inline bool gate_is_open(void)
{
	static const char name[] = "libascend_kernel_hook.so";
	char items[PATH_MAX], real[PATH_MAX], *rest = items;

	snprintf(items, sizeof(items), "%s", getenv("LD_PRELOAD") ?: "");
	for (const char *item; (item = strsep(&rest, ":"));)
		if (realpath(item, real) && strlen(real) >= strlen(name) &&
		    !strcmp(real + strlen(real) - strlen(name), name))
			return true;
	return false;
}

/* Opened at first use, as the frameworks do. */
static inline void *library_function(const char *name)
{
	static void *library;

	library = library ?: dlopen("libms_tools_ext.so", RTLD_LAZY);
	REQUIRE(library);
	return dlsym(library, name);
}

#define LIBRARY(function)                                                            \
	({                                                                           \
		static void *found;                                                  \
		(typeof(&(function)))(found = found ?: library_function(#function)); \
	})

/* What torch_npu and MindSpore leave unset holds this, or points at this. */
#define GARBAGE 0xdeadbeefU
static void *bystanders[4];

static inline void framework_set_total(void *domain, struct mstx_range total)
{
	LIBRARY(mstxMemHeapRegister)(domain, &(struct mstx_heap){ GARBAGE, GARBAGE, &total });
}

static inline void framework_register(void *domain, struct mstx_range block)
{
	static int calls;
	struct mstx_regions batch = { (void *)GARBAGE, GARBAGE, 1, &block,
				      calls++ % 2 ? bystanders : (void **)GARBAGE };

	LIBRARY(mstxMemRegionsRegister)(domain, &batch);
	REQUIRE(!bystanders[0]);
}

static inline void framework_unregister(void *domain, const void *address)
{
	struct mstx_reference reference = { MSTX_BY_POINTER, address };

	LIBRARY(mstxMemRegionsUnregister)(domain, &(struct mstx_references){ 1, &reference });
}

/* A header-only copy: no function to probe, only pointers that a tool may have filled. */
static struct {
	mstx_handler mstxMarkA, mstxRangeStartA, mstxRangeEnd, mstxGetToolId;
	mstx_handler mstxDomainCreateA, mstxDomainDestroy, mstxDomainMarkA, mstxDomainRangeStartA,
		mstxDomainRangeEnd;
	mstx_handler mstxMemHeapRegister, mstxMemHeapUnregister, mstxMemRegionsRegister,
		mstxMemRegionsUnregister;
} embedded;

#define EMBEDDED(function, ...)                                                    \
	(embedded.function ? ((typeof(&(function)))embedded.function)(__VA_ARGS__) \
			   : (typeof(function(__VA_ARGS__)))0)

/* Its memory module is the older one, without permissions. */
static inline int embedded_get_table(uint32_t module, mstx_handler ***table, unsigned int *size)
{
	static mstx_handler *tables[][7] = {
		[MSTX_MODULE_CORE] = { NULL, &embedded.mstxMarkA, &embedded.mstxRangeStartA,
				       &embedded.mstxRangeEnd, &embedded.mstxGetToolId },
		[MSTX_MODULE_DOMAIN] = { NULL, &embedded.mstxDomainCreateA,
					 &embedded.mstxDomainDestroy, &embedded.mstxDomainMarkA,
					 &embedded.mstxDomainRangeStartA,
					 &embedded.mstxDomainRangeEnd },
		[MSTX_MODULE_MEMORY] = { NULL, &embedded.mstxMemHeapRegister,
					 &embedded.mstxMemHeapUnregister,
					 &embedded.mstxMemRegionsRegister,
					 &embedded.mstxMemRegionsUnregister },
	};

	if (module < MSTX_MODULE_CORE || module > MSTX_MODULE_MEMORY)
		return 1;
	*table = tables[module];
	*size = module == MSTX_MODULE_DOMAIN ? 6 : 5;
	return 0;
}

static inline void embedded_initialise(void)
{
	const char *path = getenv("MSTX_INJECTION_PATH");
	void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
	int (*entry)(mstx_get_table_fn *) = dlsym(tool ?: RTLD_DEFAULT, "InitInjectionMstx");

	if (!entry || entry(embedded_get_table))
		memset(&embedded, 0, sizeof(embedded));
}

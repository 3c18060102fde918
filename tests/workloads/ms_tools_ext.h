/* The LP64 ABI of Ascend's libms_tools_ext.so, for programs that use our stand-in for it. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Domains, heaps, regions and streams are opaque pointers. A NULL domain is the global one. */

struct mstx_range {
	uint32_t device;
	const void *address;
	uint64_t size;
};

struct mstx_heap {
	uint32_t usage; /* 0: a sub-allocator */
	uint32_t type;	/* 0: virtual addresses */
	const struct mstx_range *range;
};

struct mstx_regions {
	void *heap;
	uint32_t type;
	uint64_t count;
	const struct mstx_range *ranges;
	void **handles_out;
};

enum mstx_reference_type {
	MSTX_BY_POINTER,
	MSTX_BY_HANDLE,
};

struct mstx_reference {
	uint32_t type;
	const void *value;
};

struct mstx_references {
	uint64_t count;
	const struct mstx_reference *references;
};

struct mstx_permission {
	uint32_t flags; /* 1 read, 2 write, 4 shared between devices */
	struct mstx_reference region;
};

struct mstx_permissions {
	uint64_t count;
	const struct mstx_permission *permissions;
};

void mstxMarkA(const char *message, void *stream);
uint64_t mstxRangeStartA(const char *message, void *stream);
void mstxRangeEnd(uint64_t id);
void mstxGetToolId(uint64_t *id);

void *mstxDomainCreateA(const char *name);
void mstxDomainDestroy(void *domain);
void mstxDomainMarkA(void *domain, const char *message, void *stream);
uint64_t mstxDomainRangeStartA(void *domain, const char *message, void *stream);
void mstxDomainRangeEnd(void *domain, uint64_t id);

void *mstxMemHeapRegister(void *domain, const struct mstx_heap *heap);
void mstxMemHeapUnregister(void *domain, void *heap);
void mstxMemRegionsRegister(void *domain, const struct mstx_regions *batch);
void mstxMemRegionsUnregister(void *domain, const struct mstx_references *batch);
void mstxMemPermissionsAssign(void *domain, const struct mstx_permissions *batch);

/*
 * A tool exports `int InitInjectionMstx(mstx_get_table_fn *)` and returns 0. The getter gives it a
 * module's table, in which element i, for 0 < i < size, points to where function i's handler goes.
 * Ids follow the order of the declarations above.
 */
enum mstx_module {
	MSTX_MODULE_CORE = 1,
	MSTX_MODULE_DOMAIN,
	MSTX_MODULE_MEMORY,
};

typedef void (*mstx_handler)(void);
typedef int mstx_get_table_fn(uint32_t module, mstx_handler ***table, unsigned int *size);

#ifdef __cplusplus
}
#endif

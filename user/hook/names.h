/* Names that last as long as the process: one handle each, without a lock and without malloc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOOK_MAX_DOMAINS 1024 /* later ones share one more */

enum release_rule {
	RELEASE_AS_TOLD,
	RELEASE_BY_HANDLE,
	RELEASE_BY_ADDRESS,
};

/* How a framework's use of its domain departs from the plain API. */
struct pool_rule {
	uint8_t release; /* enum release_rule */
	/* A heap gives the device's reserved total, and a batch's heap and handles are garbage. */
	bool heap_is_total;
	bool region_is_total;
	bool regions_outlive_heap;
};

struct hook_name {
	const char *text; /* NULL for the global domain */
	uint32_t length;
	uint32_t number;
	struct pool_rule rule;
	void *_Atomic foreign; /* the handle that a chained tool gave this domain */
};

struct hook_name *hook_domain_create(const char *text);
/* The global domain for NULL, and for any handle that is not ours. */
struct hook_name *hook_domain_of(const void *handle);
/* A lasting copy. */
const char *hook_string_keep(const char *text);

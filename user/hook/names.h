/* Names that last as long as the process: one handle each, without a lock and without malloc. */
#pragma once

#include <stdint.h>

#include "bpf/hook_domains.h"

#define HOOK_MAX_DOMAINS 1024 /* later ones share one more */

struct hook_name {
	const char *text; /* NULL for the global domain */
	uint32_t length;
	uint32_t number;
	struct domain_rule rule;
	void *_Atomic foreign; /* the handle that a chained tool gave this domain */
};

struct hook_name *hook_domain_create(const char *text);
/* The global domain for NULL, and for any handle that is not ours. */
struct hook_name *hook_domain_of(const void *handle);
/* A lasting copy. */
const char *hook_string_keep(const char *text);

/* MSTX heaps and regions as pool state. What the calls mean depends on the domain. */
#pragma once

#include "bpf/hook_domains.h"
#include "model/family.h"

/* One rule always has one address. */
const struct domain_rule *regions_rule(const char *domain);
/* Takes HEAP_* and REGION_* events. Returns the pool that it changed. */
struct pool *regions_apply(struct family *family, const struct event *event,
			   const struct moment *moment);

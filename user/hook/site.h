/* The one place where a tracer listens. */
#pragma once

#include "bpf/hook_call.h"
#include "hook/names.h"
#include "hook/portable.h"

/* Fills in the version and the domain, and passes the probe site. */
void site_send(struct hook_call *call, const struct hook_name *domain);
/* A mark or either end of a range. text may be NULL. */
void site_mark(enum hook_kind kind, bool nvtx, const struct hook_name *domain, const char *text,
	       const void *stream, uint64_t range_id);

uint64_t site_new_range_id(void);
/* Tells our ids from a chained tool's. */
bool site_made_range_id(uint64_t id);

#include "hook/site.h"

#include <string.h>

#define RANGE_TAG	0x71deULL
#define RANGE_TAG_SHIFT 48

void probe_site(const struct hook_call *call) __attribute__((visibility("hidden")));
PROBE_SITE(probe_site, HOOK_CALL_SYMBOL);

void site_send(struct hook_call *call, const struct hook_name *domain)
{
	const volatile char *name = domain->text;

	if (name) {
		/* A probe cannot fault a page in. */
		(void)name[0];
		(void)name[domain->length];
	}
	call->version = HOOK_VERSION;
	call->domain = (uintptr_t)domain->text;
	call->domain_length = domain->length;
	call->domain_number = domain->number;
	probe_site(call);
}

void site_mark(enum hook_kind kind, bool nvtx, const struct hook_name *domain, const char *text,
	       const void *stream, uint64_t range_id)
{
	struct hook_call call = {
		.kind = kind,
		.nvtx = nvtx,
		.text = (uintptr_t)text,
		.count = text ? strnlen(text, HOOK_MAX_TEXT) : 0,
		.range_id = range_id,
		.stream = (uintptr_t)stream,
	};

	site_send(&call, domain);
}

uint64_t site_new_range_id(void)
{
	static _Atomic uint64_t count;

	return RANGE_TAG << RANGE_TAG_SHIFT | ++count;
}

bool site_made_range_id(uint64_t id)
{
	return id >> RANGE_TAG_SHIFT == RANGE_TAG;
}

/* For the Python module, which has no copy of MSTX to go through. */

EXPORT void tideline_mark(const char *text)
{
	site_mark(HOOK_MARK, false, hook_domain_of(NULL), text, NULL, 0);
}

EXPORT uint64_t tideline_range_start(const char *text)
{
	uint64_t id = site_new_range_id();

	site_mark(HOOK_RANGE_START, false, hook_domain_of(NULL), text, NULL, id);
	return id;
}

EXPORT void tideline_range_end(uint64_t id)
{
	site_mark(HOOK_RANGE_END, false, hook_domain_of(NULL), NULL, NULL, id);
}

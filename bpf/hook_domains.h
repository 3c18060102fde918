/*
 * How each framework's use of its MSTX domain departs from the plain API. The hook's table and the
 * model follow the same rules, so that a late attach shows what a launch would have.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

enum release_by {
	RELEASE_AS_TOLD,
	RELEASE_BY_POINTER,
	RELEASE_BY_HANDLE,
};

struct domain_rule {
	const char *domain;
	const char *pool; /* NULL: named as the domain */
	enum release_by release_by;
	/* A heap tells the device's whole reserved total; a batch's heap and handles are garbage.
	 */
	bool heap_is_total;
	bool region_is_total; /* a region supersedes the one before it */
	/* Else a heap takes with it the regions that start in it, unless they name another heap. */
	bool regions_outlive_heap;
};

/* Never NULL: a domain without a rule of its own follows the plain API. */
static inline const struct domain_rule *domain_rule_find(const char *domain)
{
	static const struct domain_rule rules[] = {
		{ "atb", "atb", RELEASE_BY_HANDLE, .regions_outlive_heap = true },
		{ "mindsporeMemPool", "mindsporeMemPool", RELEASE_BY_POINTER,
		  .heap_is_total = true },
		{ "ptaCaching", "ptaCaching", RELEASE_BY_POINTER, .heap_is_total = true },
		{ "msleaks", "ptaCaching", RELEASE_BY_POINTER, .heap_is_total = true },
		{ "ptaWorkspace", "ptaWorkspace", RELEASE_BY_POINTER, .heap_is_total = true,
		  .region_is_total = true },
		{ .release_by = RELEASE_AS_TOLD },
	};
	const struct domain_rule *rule = rules;

	while (rule->domain && strcmp(rule->domain, domain) != 0)
		rule++;
	return rule;
}

static inline bool domain_releases_by_handle(const struct domain_rule *rule, bool as_told)
{
	return rule->release_by == RELEASE_AS_TOLD ? as_told
						   : rule->release_by == RELEASE_BY_HANDLE;
}

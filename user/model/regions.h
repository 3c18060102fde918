/* MSTX heaps and regions as pool state. What the calls mean depends on the domain. */
#pragma once

#include "model/family.h"

enum release_by {
	RELEASE_AS_TOLD,
	RELEASE_BY_POINTER,
	RELEASE_BY_HANDLE,
};

struct domain_rule {
	const char *domain;
	const char *pool; /* NULL: named as the domain */
	enum release_by release_by;
	/* A heap tells the device's whole reserved total; its address and handle mean nothing. */
	bool heap_is_total;
	bool region_is_total;	   /* a region supersedes the one before it */
	bool regions_outlive_heap; /* else unregistering a heap releases its regions */
};

/* Never NULL: a domain without a rule of its own follows the plain API. */
const struct domain_rule *regions_rule(const char *domain);
/* Takes HEAP_* and REGION_* events. Returns the pool that it changed. */
struct pool *regions_apply(struct family *family, const struct event *event,
			   const struct moment *moment);

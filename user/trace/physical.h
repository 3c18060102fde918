/*
 * Device memory that is known by a handle. It lives on after its release while it is mapped or
 * retained, and its handle stays the same, so its free is told when the last of these ends.
 */
#pragma once

#include "events/event.h"

/* What a call does, beyond allocating and releasing. */
enum physical_call {
	PHYSICAL_NONE,
	PHYSICAL_MAP,
	PHYSICAL_UNMAP,	    /* a span, of any number of mappings */
	PHYSICAL_UNMAP_ONE, /* the mapping at an address */
	PHYSICAL_RETAIN, /* gives the handle of the mapping at an address, to be released again */
};

/* Of one allocator in one process. It knows only the handles that were seen to be mapped. */
struct physical;

struct physical *physical_new(void);
void physical_free(struct physical *physical); /* NULL is fine */

/* `call` is an EVENT_ALLOC with the call's address and size; only a map has a handle.
 */
void physical_follow(struct physical *physical, enum physical_call kind, const struct event *call,
		     uint64_t handle, const struct event_sink *sink);
/* Delivers an allocation, a free or its undoing, unless that changes nothing yet. */
void physical_pass(struct physical *physical, const struct event *event,
		   const struct event_sink *sink);

/*
 * In a large pool, nearly all of an event's time is the wait for memory. Asking for the blocks of
 * a whole batch first lets those waits overlap. It changes no result.
 */
#pragma once

#include <stddef.h>

#include "model/model.h"

#define LOOKAHEAD_EVENTS 32 /* a call takes 1 to this many */

void lookahead_fetch(struct model *model, const struct event *events, size_t count);

/* Asks for a later event of the same array, which another core may just have written. */
static inline void lookahead_fetch_event(const struct event *current)
{
	const char *later = (const char *)(current + 2L * LOOKAHEAD_EVENTS);

	__builtin_prefetch(later);
	__builtin_prefetch(later + sizeof(*current) / 2);
}

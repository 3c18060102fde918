/* Copies of events, with all that they point to, for a consumer that is faster on many at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "events/event.h"

#define EVENT_BATCH_EVENTS 2048
#define EVENT_BATCH_BULK   (128 * 1024)

/* All zero is empty. */
struct event_batch {
	size_t count;
	struct event events[EVENT_BATCH_EVENTS];
	size_t bulk_used;
	_Alignas(uint64_t) char bulk[EVENT_BATCH_BULK];
	void **spilled; /* what did not fit in bulk */
};

/* True if that filled it: clear it before the next. */
bool event_batch_add(struct event_batch *batch, const struct event *event);
/* Leaves nothing to be freed. */
void event_batch_clear(struct event_batch *batch);

/* Events in order, packed to a few bytes each. One thread may add while another takes. */
#pragma once

#include <stddef.h>

#include "events/event.h"

struct spool;

/* While it holds more than `limit` bytes, adding waits for them to be taken. */
struct spool *spool_new(size_t limit);
void spool_free(struct spool *spool); /* NULL is fine */

/* The stream must keep the rules of a capture. Events can be read once they are flushed. */
void spool_add(struct spool *spool, const struct event *event);
void spool_flush(struct spool *spool);
size_t spool_size(struct spool *spool);

/*
 * Each delivers what has been flushed: the first for good, the second leaving it for next time.
 * They log and fail at an event that breaks the rules, after which there are no more.
 */
int spool_take(struct spool *spool, const struct event_sink *sink);
int spool_replay(struct spool *spool, const struct event_sink *sink);

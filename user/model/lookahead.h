/*
 * In a large pool, nearly all of an event's time is the wait for memory. Asking for the blocks of
 * a whole batch first lets those waits overlap. It changes no result.
 */
#pragma once

#include <stddef.h>

#include "model/model.h"

#define LOOKAHEAD_EVENTS 32 /* a call takes 1 to this many */

void lookahead_fetch(struct model *model, const struct event *events, size_t count);

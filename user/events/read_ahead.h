/* Reads a capture on a thread of its own, while the caller's thread uses the events. */
#pragma once

#include <stddef.h>

#include "events/capture_reader.h"

/* The events last for the call. */
typedef void read_ahead_fn(void *context, const struct event *events, size_t count);

/* As capture_read(). filter, unless NULL, runs on the reading thread. */
int read_ahead(const char *path, const struct event_filter *filter, read_ahead_fn *take,
	       void *context, struct capture_status *status);

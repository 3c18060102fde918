/* Replays a capture file, in bounded memory, trusting nothing in it. */
#pragma once

#include <stdbool.h>

#include "events/event.h"

struct capture_status {
	bool complete;	  /* EVENT_STOP ended it, and nothing is missing or follows */
	char damage[128]; /* if not complete: what is wrong, and at which byte */
	uint64_t events;  /* delivered; 0 if even EVENT_START was lost */
};

/*
 * Delivers every event up to the end or the first damage, and returns 0. Logs and fails if the
 * file cannot be read, is no capture, or needs a newer tideline.
 *
 * The sink may rely on this: EVENT_START comes first and only once, enums are in range, ids are
 * defined in order and before use, and no address plus size wraps.
 */
int capture_read(const char *path, const struct event_sink *sink, struct capture_status *status);

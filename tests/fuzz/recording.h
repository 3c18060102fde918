/* A capture file in memory, and everything that tideline can do with one. */
#pragma once

#include "events/capture_format.h"
#include "tests/fuzz/fuzz.h"

/* Empties the file. field_counts is NULL, or says how many fields each kind has at most. */
void recording_begin(const uint8_t field_counts[EVENT_KINDS]);
/* Packs the streams with right sums. */
void recording_add_chunk(const uint32_t stream_bytes[CAPTURE_STREAMS], const void *streams);
/* Replays the file, and checks the model and the output that `choice` picks. */
void recording_examine(uint32_t choice);

/* Or, from events. This begins with EVENT_START. */
void recording_start(void);
void recording_add(void *unused, const struct event *event);
#define recording_tell(event_kind, ...) \
	recording_add(NULL, &(struct event){ .kind = event_kind, __VA_ARGS__ })
/* Adds EVENT_STOP, checks that the very same events read back, and examines them. */
void recording_finish(uint32_t choice);

/* readers.c */
void readers_check(const char *capture_path, uint32_t choice);

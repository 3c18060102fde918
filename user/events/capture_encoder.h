/* Packs events into the streams of one chunk after another. */
#pragma once

#include "events/capture_format.h"

struct capture_encoder;

struct capture_encoder *capture_encoder_new(void);
void capture_encoder_free(struct capture_encoder *encoder);

/* Returns true if the chunk is now full, and must be taken before the next event. */
bool capture_encoder_add(struct capture_encoder *encoder, const struct event *event);
/* Ends the chunk. Returns its streams end to end, for the caller to free, or NULL if empty. */
uint8_t *capture_encoder_take(struct capture_encoder *encoder,
			      uint32_t stream_bytes[CAPTURE_STREAMS]);
/* Of the chunk so far. */
size_t capture_encoder_size(const struct capture_encoder *encoder);

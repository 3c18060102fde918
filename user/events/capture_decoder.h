/* Turns the streams of one chunk after another back into events, and checks each. */
#pragma once

#include "events/capture_format.h"

/* Bytes that must be readable after the last stream. */
#define CAPTURE_DECODER_SLACK 8

struct capture_decoder;

/* No kind may have more fields in the header than in the schema. */
struct capture_decoder *capture_decoder_new(const struct capture_header *header,
					    const struct event_sink *sink);
void capture_decoder_free(struct capture_decoder *decoder); /* NULL is fine */

/* Delivers the chunk's events. Returns NULL, or what is wrong with the one it stopped at. */
const char *capture_decoder_run(struct capture_decoder *decoder, const struct chunk_header *chunk,
				const uint8_t *streams);
uint64_t capture_decoder_events(const struct capture_decoder *decoder);
bool capture_decoder_stopped(const struct capture_decoder *decoder);

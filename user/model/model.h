/* The state that events rebuild. Live tracing and replay feed it alike. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "events/event.h"

struct model;

struct model *model_new(void);
void model_free(struct model *model); /* NULL is fine */
void model_apply(struct model *model, const struct event *event);

#define MODEL_BATCH 32

/* The same for up to MODEL_BATCH events in turn; twice as fast where pools are large. */
void model_apply_batch(struct model *model, const struct event *events, size_t count);

/* For a status line. */
struct model_totals {
	uint64_t events;
	uint64_t lost;
	uint64_t live_bytes; /* of the largest pool */
	const char *pool;    /* its name, printable; NULL while there is no pool */
};

struct model_totals model_totals(const struct model *model);

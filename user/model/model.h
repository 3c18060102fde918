/* The state that events rebuild. Live tracing and replay feed it alike. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "events/event.h"

struct model;

struct model *model_new(void);
void model_free(struct model *model); /* NULL is fine */
void model_apply(struct model *model, const struct event *event);
/*
 * The same for each event in turn; twice as fast where pools are large. `after`, unless NULL, gets
 * each once the model has.
 */
void model_apply_batch(struct model *model, const struct event *events, size_t count,
		       const struct event_sink *after);

/* For a status line. */
struct model_totals {
	uint64_t events;
	uint64_t lost;
	uint64_t live_bytes; /* of the largest pool */
	const char *pool;    /* its name, printable; NULL while there is no pool */
};

struct model_totals model_totals(const struct model *model);

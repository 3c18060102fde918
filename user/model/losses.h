/* Events that went missing, by cause and by whose results they can have changed. */
#pragma once

#include "events/event.h"

struct loss_counts {
	uint64_t by_cause[LOSS_CAUSES];
};

/* *losses is a growable array with one element for each cause, source and allocator. */
void losses_add(struct event_loss **losses, const struct event_loss *loss);
/* Adds to *counts those that can have changed the results of source and allocator. */
void losses_count(const struct event_loss *losses, enum loss_source source, uint32_t allocator,
		  struct loss_counts *counts);

uint64_t loss_counts_total(const struct loss_counts *counts);
/* Without lost stacks, which change no total. */
uint64_t loss_counts_of_events(const struct loss_counts *counts);

const char *loss_cause_key(enum loss_cause cause);  /* for JSON: "ring_full" */
const char *loss_cause_text(enum loss_cause cause); /* for people: "the ring was full" */

/*
 * How a site's live bytes went, in constant space: the lowest level in each of up to 32 equal
 * spans of time since its first block. When they run out, neighbours merge. All zero is empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HISTORY_SPANS 32

struct history {
	uint64_t start_ns;
	uint64_t changed_ns;
	uint64_t rose_ns;
	uint8_t span_shift; /* a span lasts 2^span_shift ns; 0 while empty */
	uint8_t last_span;
	bool shrank;
	/* NULL while it has had only one block at a time, as most sites do; all are then 0. */
	float *floors;
};

/* The level went from `before` to `after`. With both the same, time has passed. */
void history_note(struct history *history, uint64_t time_ns, uint64_t before, uint64_t after);
void history_clear(struct history *history);

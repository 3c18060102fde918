/*
 * Evidence of a leak in a pool that is traced in windows. What becomes of a block after its window
 * is unknown, but one from a window's first third that is live at its end has at least lasted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pool;

/* Of one site. */
struct survival {
	uint64_t bytes;	 /* of early blocks that outlived their window, in all windows */
	float seconds;	 /* in which those were allocated */
	uint8_t windows; /* a bit for each of the last eight that had any; the newest is lowest */
};

/* A new array, indexed as the pool's sites: their evidence with that of the live blocks added. */
struct survival *survival_with_window(const struct pool *pool, uint64_t start_ns, uint64_t end_ns);
/* Whether its blocks outlived their window again and again, of that many windows, and still do. */
bool survival_is_suspect(const struct survival *survival, uint64_t windows);

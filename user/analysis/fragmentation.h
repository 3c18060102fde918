/* How the free space of a pool's segments is cut up. */
#pragma once

#include "model/pool.h"

struct fragmentation {
	/* NULL if the segments are the pool's own heaps; else the pool whose blocks they are. */
	const struct pool *inside;
	uint64_t segments;
	uint64_t segment_bytes;
	uint64_t free_bytes;
	uint64_t largest_gap_bytes;
};

/*
 * Segments are the pool's registered heaps, or else the blocks of a lower layer that hold all of
 * its own; a segment that is wholly free is then not seen. False if neither is known.
 */
bool fragmentation_measure(const struct pool *pool, struct fragmentation *result);

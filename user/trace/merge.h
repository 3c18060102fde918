/*
 * One pass over the event ring and its shards, in the order of the records' times.
 *
 * A ring is not sorted, as a probe can be interrupted between reading the clock and taking its
 * place. But all that lies ahead of a finished record is older than anything that follows from it.
 * So taking the oldest of the rings' first records never lets an effect pass its cause.
 */
#pragma once

#include "bpf/wire.h"
#include "trace/ring.h"

struct merge {
	struct merge_source {
		uint64_t time_ns; /* of `first` */
		const struct record *first;
		struct ring *ring;
		uint64_t due; /* what was made before the pass lies before this position */
		uint64_t end; /* and whatever led to any of that, before this one */
	} sources[MAX_SHARDS + 1], *heap[MAX_SHARDS + 1];
	size_t count; /* in the heap */
	size_t unfinished;
	bool has_given;
	bool is_stuck; /* the pass ended early */
};

void merge_begin(struct merge *merge, struct ring *const *rings, size_t count);
/*
 * A record, which lasts until the next call. NULL once all that were made before the pass have been
 * given, or if a probe has been stuck in the middle of one for a second.
 */
const struct record *merge_next(struct merge *merge);

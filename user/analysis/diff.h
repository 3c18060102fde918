/*
 * What changed between two censuses. Pools are matched by name and device, and processes added up,
 * as pids differ from run to run. Sites are matched by their functions and files, so that neither
 * addresses nor moved lines part them.
 */
#pragma once

#include "analysis/census.h"

enum {
	DIFF_BEFORE,
	DIFF_AFTER,
};

struct diff_side {
	bool present;
	uint64_t live_bytes;
	uint64_t live_blocks;
	double live_variance; /* where a heap was sampled */
	uint64_t allocs;
	uint64_t allocated_bytes;
	uint64_t reserved_bytes;
	bool knows_reserved;
};

struct diff_row {
	/* One of the entries that it sums, from the later side if that has any. */
	const struct census_entry *entry;
	int entry_side;
	struct diff_side sides[2];
	uint64_t live_error; /* of the change, as estimate_error(); 0 if both sides are exact */
};

/* Arrays are growable ones; rows are in order of change, the largest first. */
struct diff_pool {
	struct diff_row total;
	uint64_t lost;			     /* events that can have changed it, on either side */
	uint32_t sample_period;		     /* the largest on either side */
	bool windowed;			     /* it was not traced throughout */
	struct diff_row *rows[CENSUS_KINDS]; /* those that changed; none for CENSUS_POOL */
};

struct diff {
	const struct census *sides; /* two, which must outlive it */
	struct diff_pool *pools;
};

struct diff *diff_new(const struct census pair[2]);
void diff_free(struct diff *diff);

static inline int64_t diff_live_change(const struct diff_row *row)
{
	return row->sides[DIFF_AFTER].live_bytes - row->sides[DIFF_BEFORE].live_bytes;
}

static inline int64_t diff_allocated_change(const struct diff_row *row)
{
	return row->sides[DIFF_AFTER].allocated_bytes - row->sides[DIFF_BEFORE].allocated_bytes;
}

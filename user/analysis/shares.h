/* A pool divided among its owners, its operators, or the Ascend driver's modules. */
#pragma once

#include "model/pool.h"

enum share_kind {
	SHARE_OWNER,
	SHARE_OPERATOR,
	SHARE_DRIVER_MODULE,
	SHARE_KINDS
};

struct share {
	char *name; /* NULL for the blocks that have none */
	uint64_t live_bytes;
	uint64_t live_blocks;
	uint64_t bytes_at_peak;
	uint64_t allocs;
	uint64_t allocated_bytes;
	uint64_t step_leak_bytes; /* freed later or not */
};

/* A growable array, by bytes at the peak; empty if no block had a name of that kind. */
struct share *shares_of(const struct pool *pool, enum share_kind kind);
void shares_free(struct share *shares);

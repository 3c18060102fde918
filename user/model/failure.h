/* An allocation that failed, with the state of its process's device memory at that moment. */
#pragma once

#include "events/event.h"
#include "model/pool.h"

struct pool_snapshot {
	const struct pool *pool;
	uint64_t live_bytes;
	uint64_t live_blocks;
	uint64_t reserved_bytes;
	bool knows_reserved;
	/* Growable arrays, each in falling order. */
	struct block *largest;
	struct block *newest;
};

struct failure {
	const struct pool *pool;
	uint64_t time_ns;
	uint64_t size;
	uint32_t stack;
	uint32_t step;
	struct pool_snapshot *pools; /* the failing one first */
};

/* Keeps a process's first few failures and its last, in *failures, a growable array. */
void failures_add(struct failure **failures, struct pool *pool, const struct event *event);
void failures_free(struct failure *failures);

/* Who holds a capture's memory at its end, or at a step's: by pool, site, operator and owner. */
#pragma once

#include "model/state.h"

enum census_kind {
	CENSUS_POOL,
	CENSUS_SITE,
	CENSUS_OPERATOR,
	CENSUS_OWNER,
	CENSUS_KINDS
};

/* Entries that name the same thing are meant to be added up. */
struct census_entry {
	enum census_kind kind;
	const struct pool *pool;
	uint32_t stack; /* of a site */
	char *name;	/* of an operator or an owner */
	int64_t live_bytes;
	int64_t live_blocks;
	uint64_t live_doubt; /* see model/estimate.h */
	int64_t allocs;
	int64_t allocated_bytes;
	uint64_t reserved_bytes; /* of a pool */
	bool knows_reserved;
};

struct census {
	const struct model *model;    /* which must outlive it */
	uint32_t pid;		      /* 0: every process */
	uint32_t step;		      /* 0: the whole capture */
	uint32_t processes;	      /* that were counted */
	struct census_entry *entries; /* a growable array */
};

/* These two take a census whose model, pid and step are set. */

/* Of the whole capture, once the model has it all. */
void census_take(struct census *census);
/*
 * Of two steps; call it before the model's first event. What is live is of a step's end, and what
 * was allocated is of that step alone.
 */
void census_watch_steps(struct census pair[2], struct model *model);

void census_clear(struct census *census);

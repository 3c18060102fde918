/* A pool from step to step: leaks, balance and fluctuation. Step 1 warms up, and is exempt. */
#pragma once

#include "analysis/memory_filter.h"

struct step_leak_totals {
	struct amount never_freed;
	struct amount freed_later;
	uint64_t teardown_bytes; /* of those, freed only after the last step had ended */
};

struct step_leak_site {
	uint32_t site; /* index in the pool */
	struct step_leak_totals totals;
};

/* The blocks of one step that were still live when the next had ended. */
struct step_leak {
	uint32_t step;
	struct step_leak_totals totals;
	struct step_leak_site *sites; /* a growable array, largest first */
};

/* A growable array, in order of step. Only of what was sifted, unless that is NULL. */
struct step_leak *steps_find_leaks(const struct pool *pool, const struct sifted *sifted);
void steps_free_leaks(struct step_leak *leaks);
void step_leak_add(struct step_leak_totals *sum, const struct step_leak_totals *part);

static inline uint64_t step_leak_bytes(const struct step_leak_totals *totals)
{
	return totals->never_freed.bytes + totals->freed_later.bytes;
}

static inline uint64_t step_leak_blocks(const struct step_leak_totals *totals)
{
	return totals->never_freed.blocks + totals->freed_later.blocks;
}

struct step_balance {
	uint64_t steps;
	uint64_t unbalanced_steps; /* that ended at another level than they began */
	int64_t net_bytes;	   /* the sum of those differences */
	/* The steps of the lowest and the highest ratio; NULL if there is no step. */
	const struct pool_step *widest;
	const struct pool_step *steadiest;
};

struct step_balance steps_balance(const struct pool *pool);
/* Its lowest level over its highest; 1 for a step that held nothing. */
double step_fluctuation_ratio(const struct pool_step *step);

/*
 * How much of its time a process's worst thread has lost to probes in the last 30 seconds, and so
 * when the heap probes must come off and may go back on.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/wire.h"

#define BUDGET_SECONDS 30

struct budget {
	double share;	     /* of a thread's time that probes may take; 0: any */
	uint64_t reserve_ns; /* for the traps that go on while probes are set and removed */
	uint64_t second;     /* of the newest column */
	uint64_t updated_ns;
	uint64_t seen_ns[COST_LANES];
	uint64_t spent_ns[COST_LANES][BUDGET_SECONDS + 1];
	double recent_share; /* over about the last second */
};

/* totals are the probes' running sums. */
void budget_update(struct budget *budget, const struct cost_lane *totals, uint64_t now_ns);
bool budget_is_spent(const struct budget *budget);
bool budget_is_earned(const struct budget *budget);

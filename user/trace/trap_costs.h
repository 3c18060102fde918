/* What a probe costs on this host. It varies tenfold with hardware, hypervisor and kernel. */
#pragma once

#include "trace/closer.h"
#include "trace/probe_plan.h"
#include "trace/probes.h"

struct trap_costs {
	uint32_t emulated_ns;
	uint32_t stepped_ns;
	uint32_t return_ns; /* on top of the entry's */
};

/* Probes functions of our own. Logs its errors. */
int trap_costs_measure(struct probes *probes, bool uprobe_multi, bool allow_return_probes,
		       struct closer *closer, struct trap_costs *costs);
/* Of one hit, but for its stack, which the probes time themselves. */
uint32_t trap_costs_of(const struct trap_costs *costs, const struct planned_probe *probe);

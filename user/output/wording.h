/* How the reports name things. The texts are not yet printable, and are cut if very long. */
#pragma once

#include "analysis/steps.h"
#include "base/log.h"
#include "model/state.h"

struct words {
	char text[400];
};

PRINTF_LIKE(1) struct words words_of(const char *format, ...);

struct words wording_process(const struct process *process); /* "redis-server (pid 812)" */
struct words wording_pool(const struct pool *pool);	     /* "ptaCaching on device 0" */
struct words wording_ending(const struct process *process);  /* "exited with status 0" */
/* "12 events were lost (the ring buffer was full)"; lost stacks are left out. */
struct words wording_losses(const struct loss_counts *losses);
/* "1.50 GiB +/- 57.0 MiB"; without an error, "1.50 GiB". */
struct words wording_estimate(double bytes, uint64_t error);
/* "+/- 57.0 MiB", or "-": for a table. */
struct words wording_error(uint64_t error);
/* To follow the name of a pool whose figures are estimates. */
struct words wording_sampling(uint32_t period);
/* "steps 2-5, 9" */
struct words wording_steps(const struct step_leak *leaks);
/* "never freed", "all freed later", or how much of each */
struct words wording_fate(const struct step_leak_totals *totals);

/* `tideline diff`: what changed between two captures, or two steps of one, on standard output. */
#pragma once

#include "output/report_text.h"

struct comparison {
	const char *paths[2]; /* with steps, only the first */
	uint32_t steps[2];    /* or 0 */
	uint32_t pids[2];     /* 0: every process */
	bool json;
	struct report_options report;
};

/* Logs its errors. */
int compare_run(const struct comparison *options);

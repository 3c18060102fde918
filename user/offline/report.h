/* `tideline report`: one capture's findings on standard output, and the leak check. */
#pragma once

#include "analysis/memory_filter.h"
#include "elf/late_names.h"
#include "output/report_text.h"

struct report_job {
	const char *path;
	bool json;
	uint64_t at_ns;	     /* UINT64_MAX: the end */
	uint64_t leak_limit; /* UINT64_MAX: no check */
	struct report_options report;
	struct late_names_options names;
	struct memory_filter filter;
};

/* Logs its errors. *leaked tells whether the limit was passed. */
int report_run(const struct report_job *job, bool *leaked);

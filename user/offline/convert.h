/* `tideline requests`: request statistics as a timeline, a merged table and a summary. */
#pragma once

#include "requests/options.h"

struct conversion {
	struct request_options input;
	const char *trace_path;	 /* or NULL */
	const char *merged_path; /* or NULL */
	size_t top;
	bool json;
};

/* Logs its errors. */
int convert_run(const struct conversion *options);

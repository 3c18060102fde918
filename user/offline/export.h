/* `tideline export`: captures as a file for another tool. */
#pragma once

#include "elf/late_names.h"
#include "output/folded.h"
#include "requests/options.h"

struct export_job {
	const char **captures; /* a growable array; only a timeline takes more than one */
	const char *output;
	struct request_options requests; /* for a timeline */

	/* For the formats that hold pools. */
	const char *pool;
	uint32_t pid;
	enum folded_weight weight;
	bool with_stacks;
	struct late_names_options names;
};

/* Each logs its errors. */

/* Fails if the output would replace an input, or any other capture. */
int export_check_output(const struct export_job *job);

int export_chrome(const struct export_job *job);
int export_html(const struct export_job *job);
int export_pprof(const struct export_job *job);
int export_folded(const struct export_job *job);
int export_memscope(const struct export_job *job);

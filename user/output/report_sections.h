/* The parts of the text report, for report_text.c. */
#pragma once

#include "analysis/summary.h"
#include "output/report_text.h"

struct text_report {
	const struct model *model;
	const struct summary *summary;
	size_t top;
	size_t few; /* findings of one kind, and processes shown in full */
	bool brief; /* no number of rows was asked for, so slight sites are left out */
	bool full_stacks;
	FILE *out;
};

void report_findings_print(const struct text_report *report);
void report_pool_print(const struct text_report *report, const struct pool_summary *pool);
void report_failure_print(const struct text_report *report, const struct failure *failure);

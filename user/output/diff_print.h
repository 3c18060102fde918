/* A diff for people, and for programs. docs/pools-analysis.md describes the fields. */
#pragma once

#include "analysis/diff.h"
#include "output/report_text.h"

/* titles name the two sides: "before.tide", "step 3". */
void diff_print_text(const struct diff *diff, const char *const titles[2],
		     const struct report_options *options, FILE *out);
void diff_print_json(const struct diff *diff, const char *const titles[2],
		     const struct report_options *options, FILE *out);

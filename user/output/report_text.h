/* The report for people: findings in words, then tables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "model/model.h"

#define REPORT_DEFAULT_TOP 10

struct memory_filter;

/* All zero gives the default summary. */
struct report_options {
	uint64_t top;	  /* rows of each list; 0 is 10 in text, and all in JSON */
	bool full_stacks; /* fold and abbreviate nothing */
	bool live_only;	  /* JSON leaves out the sites that hold no block */
	const struct memory_filter *filter; /* or NULL */
};

void report_text_print(const struct model *model, const struct report_options *options, FILE *out);

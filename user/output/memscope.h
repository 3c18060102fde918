/* A capture as msMemScope's dump file: one CSV row for each allocation, free, mark and range. */
#pragma once

#include <stdio.h>

#include "output/pool_choice.h"

struct memscope_options {
	/* Of a model that has had the whole capture, and so knows every name and device. */
	const struct pool_choice *choice;
	uint32_t pid; /* 0: every process */
	bool with_stacks;
};

/* Those that msMemScope would record: of drivers, runtimes and frameworks. May be empty. */
struct pool_choice memscope_choose(const struct model *model, uint32_t pid);
/* Reads the capture once more. Logs its errors; a failed write shows in ferror(out). */
int memscope_print(const char *capture_path, const struct memscope_options *options, FILE *out);

/* The text of a workbook's cells, sheet by sheet and row by row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/containers.h"
#include "base/units.h"

/* For a workbook's sheets and strings together. 16 ranks of 16,383 steps take 40 MiB. */
#define XLSX_INFLATED_LIMIT (64 * MIB)

struct xlsx_cell {
	size_t column;	  /* from 1 */
	const char *text; /* trimmed, and never empty */
};

struct xlsx_row {
	size_t sheet; /* from 1 */
	size_t number;
	struct xlsx_cell *cells;
	size_t count; /* never 0 */
};

/* Set data and size, and leave the rest zero. */
struct xlsx {
	const char *data;
	size_t size;
	struct xlsx_row *rows; /* stb array */
	char *problem;	       /* what is wrong with it, or NULL */
	stbds_string_arena texts;
};

bool xlsx_is_zip(const char *data, size_t size);
/* Fills in each workbook's rows or its problem, on several threads: a run has thousands. */
void xlsx_unpack(struct xlsx *workbooks, size_t count);
void xlsx_release(struct xlsx *workbook);

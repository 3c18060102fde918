/* The text of a workbook's cells, sheet by sheet and row by row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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
	const struct xlsx_cell *cells;
	size_t count; /* never 0 */
};

/* Returns NULL to go on, or why the reading must stop, allocated. */
typedef char *xlsx_row_fn(void *context, const struct xlsx_row *row);

bool xlsx_is_zip(const char *data, size_t size);
/* Returns NULL, or what is wrong with the workbook, which the caller frees. */
char *xlsx_read(const char *data, size_t size, xlsx_row_fn *on_row, void *context);

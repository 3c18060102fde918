/*
 * A CSV table, read by the names of its columns. Finds the header below any title rows, and the
 * separator from the header.
 *
 * The first bad row or cell is logged with its line and ends the reading, so a reader takes all
 * of a row's cells and looks for an error once.
 */
#pragma once

#include "requests/request_set.h"
#include "requests/source.h"

enum column_need {
	COLUMN_OPTIONAL,
	COLUMN_EXPECTED, /* its absence is worth a warning */
	COLUMN_REQUIRED,
};

struct table_column {
	const char *name;
	enum column_need need;
};

/* Cells are asked for by index into `columns`. */
struct table_layout {
	const struct table_column *columns;
	size_t count;
};

struct table;

/* How many of the layout's columns the likeliest header in the first lines of text names. */
size_t table_match(const char *text, const struct table_layout *layout);

/* source must be whole and decoded, and outlive the table. A cut last row is remarked in set. */
struct table *table_open(const struct source *source, const struct table_layout *layout,
			 struct request_set *set);
/* Frees it. Returns the first error. */
int table_close(struct table *table);

bool table_has(const struct table *table, size_t column);
/* If it lacks the column, the one fails the table and the other warns. */
void table_require(struct table *table, size_t column);
void table_expect(const struct table *table, size_t column);

/* Moves to the next row that holds data. False at the end, or after an error. */
bool table_next(struct table *table);
size_t table_line(const struct table *table);
PRINTF_LIKE(2) void table_fail(struct table *table, const char *format, ...);

/* An absent column reads as empty cells, and an empty cell as "" or UNKNOWN. */
const char *table_text(const struct table *table, size_t column);
int64_t table_count(struct table *table, size_t column);
int64_t table_flag(struct table *table, size_t column);
int64_t table_ms_as_ns(struct table *table, size_t column);
/* Unix seconds or date text; 0 is UNKNOWN too. *local is set for a date without a zone. */
int64_t table_time_us(struct table *table, size_t column, bool *local);
/* Fails, or for milliseconds warns, if the span's ends lost fractions that its length still has. */
void table_check_precision(struct table *table, struct span span, size_t length_ms_column);

/* All of the file's columns, by position. Cells have decimal points, whatever the file has. */
size_t table_width(const struct table *table);
const char *table_name_at(const struct table *table, size_t position);
const char *table_cell_at(struct table *table, size_t position);

/* Headings, paragraphs and tables for a terminal. Whatever text they are given is made printable.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/log.h"
#include "base/units.h"

/* After an empty line; bold on a terminal. */
PRINTF_LIKE(3) void layout_heading(FILE *out, int indent, const char *format, ...);
/* Wrapped. `lead` opens the first line, and as many blanks open the others. */
PRINTF_LIKE(3) void layout_paragraph(FILE *out, const char *lead, const char *format, ...);

/* A table. */
struct grid;

/* Titles are parted by '|'. One that starts with '<' aligns left. A column of "-" is left out. */
struct grid *grid_new(const char *titles);
/* Cells fill row after row. */
PRINTF_LIKE(2) void grid_cell(struct grid *grid, const char *format, ...);
void grid_bytes(struct grid *grid, double bytes);
void grid_count(struct grid *grid, uint64_t count);
/* Frees the table, and prints nothing if it has no row. */
void grid_print(struct grid *grid, int indent, FILE *out);

struct phrase {
	char text[80];
};

struct phrase layout_count_of(uint64_t count, const char *noun); /* "1 block", "1,200 blocks" */
struct phrase layout_signed_bytes(double bytes);		 /* "+1.50 MiB", "0 B" */

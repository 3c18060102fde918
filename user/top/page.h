/*
 * Lines of styled text, made printable and cut to a width, for a screen or a stream.
 * A cut is marked, and never leaves a part of a figure.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/log.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_HEADING,
	STYLE_ACCENT,
	STYLE_WARNING,
	STYLE_SELECTED,
	STYLES
};

struct span {
	int line;
	int column;
	enum style style;
	char *text;
};

/* Set the first two; the rest starts as zero. */
struct page {
	int width;
	bool unicode; /* else what is not ASCII becomes '?' */
	int line;     /* where the next text goes */
	int column;
	struct span *spans; /* a growable array, in reading order */
};

void page_clear(struct page *page);

PRINTF_LIKE(3) void page_add(struct page *page, enum style style, const char *format, ...);
/* Cut or padded to that many columns; to the left if it is negative, as in printf. */
void page_cell(struct page *page, enum style style, int columns, const char *text);
void page_end_line(struct page *page);
/* Whole lines, broken at blanks. */
void page_paragraph(struct page *page, enum style style, const char *text);

int page_columns_of(const char *text);
/* Without styles. */
void page_print(const struct page *page, FILE *out);

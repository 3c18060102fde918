#include "output/layout.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <uniwidth.h>

#include "base/containers.h"
#include "base/text.h"

#define PAGE_WIDTH 100
/* A longer cell pushes the rest of its own row aside, rather than every row. */
#define MAX_COLUMN_WIDTH 60

struct column {
	bool left;
	bool has_data;
	int width;
};

struct grid {
	struct column *columns;
	ptrdiff_t next_column;
	char **cells; /* the titles first */
};

static char *format_printable(const char *format, va_list args)
{
	char *raw, *printable;

	printable = text_printable(xchecked(vasprintf(&raw, format, args) < 0 ? NULL : raw));
	free(raw);
	return printable;
}

static int width_of(const char *text, size_t length)
{
	return u8_width((const uint8_t *)text, length, "UTF-8");
}

void layout_heading(FILE *out, int indent, const char *format, ...)
{
	bool bold = text_wants_colour(out);
	va_list args;
	char *text;

	va_start(args, format);
	text = format_printable(format, args);
	va_end(args);
	fprintf(out, "\n%*s%s%s%s\n", indent, "", bold ? "\033[1m" : "", text,
		bold ? "\033[m" : "");
	free(text);
}

/* A number stays with the word after it, which is mostly its unit. */
static size_t word_length(const char *text)
{
	size_t length = strcspn(text, " ");

	if (length && text[length] && strspn(text, "+-(0123456789.,") == length &&
	    isdigit((unsigned char)text[length - 1]))
		length += 1 + strcspn(text + length + 1, " ");
	return length;
}

void layout_paragraph(FILE *out, const char *lead, const char *format, ...)
{
	int indent = strlen(lead), column = indent;
	va_list args;
	char *text;

	va_start(args, format);
	text = format_printable(format, args);
	va_end(args);
	fputs(lead, out);
	for (const char *word = text; *word; word += strspn(word, " ")) {
		size_t length = word_length(word);
		int width = width_of(word, length);

		if (word != text && column + 1 + width > PAGE_WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		else if (word != text)
			column += fprintf(out, " ");
		fwrite(word, 1, length, out);
		column += width;
		word += length;
	}
	fputc('\n', out);
	free(text);
}

struct grid *grid_new(const char *titles)
{
	struct grid *grid = xcalloc(1, sizeof(*grid));

	do {
		bool left = *titles == '<';
		int length = strcspn(titles + left, "|");

		arrput(grid->columns, ((struct column){ .left = left, .width = length }));
		arrput(grid->cells, xasprintf("%.*s", length, titles + left));
		titles += left + length;
	} while (*titles++);
	return grid;
}

void grid_cell(struct grid *grid, const char *format, ...)
{
	struct column *column = &grid->columns[grid->next_column];
	va_list args;
	char *text;

	va_start(args, format);
	text = format_printable(format, args);
	va_end(args);
	column->width = MAX(column->width, MIN(width_of(text, strlen(text)), MAX_COLUMN_WIDTH));
	column->has_data |= strcmp(text, "-") != 0;
	arrput(grid->cells, text);
	if (++grid->next_column == arrlen(grid->columns))
		grid->next_column = 0;
}

void grid_bytes(struct grid *grid, double bytes)
{
	grid_cell(grid, "%s", units_bytes(bytes).text);
}

void grid_count(struct grid *grid, uint64_t count)
{
	grid_cell(grid, "%s", units_count(count).text);
}

static void print_row(const struct grid *grid, char *const *cells, int indent, FILE *out)
{
	int blanks = indent;

	array_for_each(column, grid->columns) {
		const char *cell = *cells++;
		int padding = MAX(column->width - width_of(cell, strlen(cell)), 0);

		if (!column->has_data)
			continue;
		fprintf(out, "%*s%s", blanks + (column->left ? 0 : padding), "", cell);
		blanks = 2 + (column->left ? padding : 0);
	}
	fputc('\n', out);
}

void grid_print(struct grid *grid, int indent, FILE *out)
{
	size_t columns = arrlenu(grid->columns), cells = arrlenu(grid->cells);

	for (size_t first = 0; cells > columns && first + columns <= cells; first += columns)
		print_row(grid, grid->cells + first, indent, out);
	array_for_each(cell, grid->cells)
		free(*cell);
	arrfree(grid->cells);
	arrfree(grid->columns);
	free(grid);
}

struct phrase layout_count_of(uint64_t count, const char *noun)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", units_count(count).text, noun,
		 count == 1 ? "" : "s");
	return phrase;
}

struct phrase layout_signed_bytes(double bytes)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s%s", bytes > 0 ? "+" : "",
		 units_bytes(bytes).text);
	return phrase;
}

#include "top/page.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/containers.h"
#include "base/text.h"

#define UNIT_LETTERS 5 /* as in "KiB/s" */

void page_clear(struct page *page)
{
	array_for_each(span, page->spans)
		free(span->text);
	arrfree(page->spans);
	page->line = page->column = 0;
}

int page_columns_of(const char *text)
{
	char *safe = text_printable(text);
	int columns = u8_strwidth((const uint8_t *)safe, "UTF-8");

	free(safe);
	return columns;
}

/* Keeps as much of printable text as fits, and returns the columns that it takes. */
static int cut(char *text, int room, bool unicode)
{
	const uint8_t *in = (const uint8_t *)text, *next;
	char *out = text;
	int columns = 0;

	for (ucs4_t c; (next = u8_next(&c, in)); in = next) {
		bool replaced = c > 0x7f && !unicode;
		int width = replaced ? 1 : MAX(uc_width(c, "UTF-8"), 0);
		size_t size = replaced ? 1 : next - in;

		if (columns + width > room)
			break;
		columns += width;
		memmove(out, replaced ? (const uint8_t *)"?" : in, size);
		out += size;
	}
	*out = '\0';
	return columns;
}

/* A part of a number, or a number without all of its unit, reads as another number. */
static void drop_last_figure(char *text)
{
	char *const end = strchr(text, '\0');
	char *start = end;

	while (start > text && end - start < UNIT_LETTERS &&
	       (isalpha((uint8_t)start[-1]) || start[-1] == '/'))
		start--;
	if (start > text && start[-1] == ' ')
		start--;
	if (start > text && start == end && strchr(".,", start[-1]))
		start--;
	if (start == text || !isdigit((uint8_t)start[-1]))
		return;
	while (start > text && strchr("0123456789.,", start[-1]))
		start--;
	*start = '\0';
}

static void add_span(struct page *page, enum style style, const char *text, int room)
{
	struct span span = { page->line, page->column, style, xstrdup(text) };

	page->column += cut(span.text, room, page->unicode);
	arrput(page->spans, span);
}

static void pad_to(struct page *page, enum style style, int column)
{
	char *blanks = xasprintf("%*s", MAX(column - page->column, 0), "");

	add_span(page, style, blanks, page->width - page->column);
	free(blanks);
}

/* What does not fit before column `end` is cut, and marked as such. */
static void add_text(struct page *page, enum style style, const char *text, int end)
{
	const char *mark = page->unicode ? "\u2026" : "..";
	char *safe = text_printable(text);
	int room = end - page->column, blanks = 0;

	for (const char *last = strchr(safe, '\0'); last > safe && last[-1] == ' '; last--)
		blanks++;
	if (u8_strwidth((const uint8_t *)safe, "UTF-8") - blanks <= room) {
		add_span(page, style, safe, room);
	} else {
		cut(safe, room - page_columns_of(mark), page->unicode);
		drop_last_figure(safe);
		add_span(page, style, safe, room);
		add_span(page, style, mark, end - page->column);
		pad_to(page, style, end);
	}
	free(safe);
}

void page_add(struct page *page, enum style style, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	add_text(page, style, text, page->width);
}

void page_cell(struct page *page, enum style style, int columns, const char *text)
{
	int end = MIN(page->column + abs(columns), page->width);

	if (columns > 0)
		pad_to(page, style, end - page_columns_of(text));
	add_text(page, style, text, end);
	pad_to(page, style, end);
}

void page_end_line(struct page *page)
{
	page->line++;
	page->column = 0;
}

void page_paragraph(struct page *page, enum style style, const char *text)
{
	char *copy = xstrdup(text), *rest = copy;

	for (const char *word; (word = strsep(&rest, " "));) {
		if (page->column && page->column + 1 + page_columns_of(word) > page->width)
			page_end_line(page);
		page_add(page, style, "%s%s", page->column ? " " : "", word);
	}
	page_end_line(page);
	free(copy);
}

void page_print(const struct page *page, FILE *out)
{
	ptrdiff_t next = 0;

	for (int line = 0; line < page->line; line++) {
		char *text = NULL;

		for (; next < arrlen(page->spans) && page->spans[next].line == line; next++)
			for (const char *byte = page->spans[next].text; *byte; byte++)
				arrput(text, *byte);
		while (arrlen(text) && arrlast(text) == ' ')
			arrsetlen(text, arrlen(text) - 1);
		arrput(text, '\n');
		fwrite(text, 1, arrlenu(text), out);
		arrfree(text);
	}
}

#include "tests/support/request_workbook.h"

#include <stdio.h>
#include <zip.h>

#include "tests/support/test.h"

#define NAMESPACE "xmlns=\"http://schemas.openxmlformats.org/spreadsheetml/2006/main\""

struct xml {
	FILE *out;
	char *text;
	size_t size;
};

static void begin_xml(struct xml *xml, const char *opening)
{
	xml->out = xchecked(open_memstream(&xml->text, &xml->size));
	fprintf(xml->out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n%s", opening);
}

/* The archive takes over the data. */
static void add_part(zip_t *zip, const char *name, void *data, size_t size)
{
	zip_int64_t index = zip_file_add(zip, name, zip_source_buffer(zip, data, size, true), 0);

	assert_true(index >= 0);
	assert_int_equal(zip_set_file_compression(zip, index, ZIP_CM_DEFLATE, 1), 0);
}

static void end_xml(struct xml *xml, const char *closing, zip_t *zip, const char *name)
{
	fputs(closing, xml->out);
	fclose(xml->out);
	add_part(zip, name, xml->text, xml->size);
}

static void write_reference(FILE *out, int column, int row)
{
	char letters[8] = "", *first = letters + sizeof(letters) - 1;

	for (; column; column = (column - 1) / 26)
		*--first = 'A' + (column - 1) % 26;
	fprintf(out, "<c r=\"%s%d\"", first, row);
}

static void write_row(FILE *out, char *cells, int row, FILE *shared, int *shared_count)
{
	int column = 0;

	fprintf(out, "<row r=\"%d\">", row);
	for (const char *cell; (cell = strsep(&cells, "|"));) {
		write_reference(out, ++column, row);
		if (!*cell) {
			fputs("/>", out);
		} else if (shared) {
			fprintf(shared, "<si><t>%s</t></si>", cell);
			fprintf(out, " t=\"s\"><v>%d</v></c>", (*shared_count)++);
		} else {
			fprintf(out, " t=\"inlineStr\"><is><t>%s</t></is></c>", cell);
		}
	}
	fputs("</row>", out);
}

void workbook_write(const char *path, const char *cells, enum workbook_strings strings)
{
	zip_t *zip = xchecked(zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL));
	char *copy = xstrdup(cells), *sheets = copy, name[48];
	struct xml sheet, shared = { 0 };
	int sheet_count = 0, shared_count = 0;

	if (strings == SHARED_STRINGS)
		begin_xml(&shared, "<sst " NAMESPACE ">");
	for (char *rows; (rows = strsep(&sheets, "\f"));) {
		int row = 0;

		begin_xml(&sheet, "<worksheet " NAMESPACE "><sheetData>");
		for (char *line; (line = strsep(&rows, "\n"));)
			write_row(sheet.out, line, ++row, shared.out, &shared_count);
		snprintf(name, sizeof(name), "xl/worksheets/sheet%d.xml", ++sheet_count);
		end_xml(&sheet, "</sheetData></worksheet>", zip, name);
	}
	if (shared.out)
		end_xml(&shared, "</sst>", zip, "xl/sharedStrings.xml");
	assert_int_equal(zip_close(zip), 0);
	free(copy);
}

void workbook_write_xml(const char *path, const char *xml, size_t size)
{
	zip_t *zip = xchecked(zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL));

	add_part(zip, "xl/worksheets/sheet1.xml", xmemdup(xml, size), size);
	assert_int_equal(zip_close(zip), 0);
}

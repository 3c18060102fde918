#include "requests/xlsx.h"

#include <ctype.h>
#include <expat.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <zip.h>

#define MOST_THREADS	4
#define DEEPEST_NESTING 64
/* Far above any id or step. A shared string is looked at once per use, so it must be short. */
#define LONGEST_TEXT   1024
#define NO_BREAK_SPACE "\xc2\xa0"

struct part {
	const char *name;
	zip_uint64_t index;
	zip_uint64_t size;
	bool strings;
};

struct reader {
	struct xlsx *workbook;
	XML_Parser parser;
	char *problem;

	const char **shared;
	struct xlsx_row row;
	struct xlsx_cell *cells;
	size_t column;

	int depth;
	bool cell_is_shared;
	bool in_text;
	bool in_phonetics;
	size_t length;
	char text[LONGEST_TEXT + 1];
};

static void stop(struct reader *reader, char *problem)
{
	if (reader->problem)
		free(problem);
	else
		reader->problem = problem;
	XML_StopParser(reader->parser, XML_FALSE);
}

static const char *local_name(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon ? colon + 1 : name;
}

static const char *attribute(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2) {
		if (!strcmp(attributes[0], name))
			return attributes[1];
	}
	return "";
}

/* "AB7" is in column 28. */
static size_t column_number(const char *reference)
{
	size_t column = 0;

	for (; isupper((unsigned char)*reference); reference++)
		column = column * 26 + (*reference - 'A' + 1);
	return column;
}

static void on_start(void *context, const char *element, const char **attributes)
{
	const char *name = local_name(element);
	struct reader *reader = context;

	if (++reader->depth > DEEPEST_NESTING) {
		stop(reader, xasprintf("its XML nests deeper than %d levels", DEEPEST_NESTING));
	} else if (!strcmp(name, "c")) {
		reader->column = column_number(attribute(attributes, "r")) ?: reader->column + 1;
		reader->cell_is_shared = !strcmp(attribute(attributes, "t"), "s");
		reader->length = 0;
	} else if (!strcmp(name, "t") || !strcmp(name, "v")) {
		reader->in_text = !reader->in_phonetics;
	} else if (!strcmp(name, "si")) {
		reader->length = 0;
	} else if (!strcmp(name, "row")) {
		reader->row.number =
			strtoul(attribute(attributes, "r"), NULL, 10) ?: reader->row.number + 1;
		reader->column = 0;
	} else if (!strcmp(name, "rPh")) {
		reader->in_phonetics = true;
	}
}

static void on_text(void *context, const char *text, int length)
{
	struct reader *reader = context;
	size_t taken = MIN((size_t)length, LONGEST_TEXT - reader->length);

	if (!reader->in_text)
		return;
	memcpy(reader->text + reader->length, text, taken);
	reader->length += taken;
}

static char *take_text(struct reader *reader)
{
	char *text = reader->text, *end = text + reader->length;

	*end = '\0';
	for (char *space = text; (space = strstr(space, NO_BREAK_SPACE)); end--) {
		*space = ' ';
		memmove(space + 1, space + 2, end - space - 1);
	}
	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	reader->length = 0;
	return text;
}

static void end_cell(struct reader *reader)
{
	char *own = take_text(reader), *end;
	const char *text;
	size_t index;

	if (!*own)
		return;
	if (reader->cell_is_shared) {
		index = strtoul(own, &end, 10);
		if (*end || !reader->shared || index >= arrlenu(reader->shared)) {
			stop(reader,
			     xasprintf("row %zu of sheet %zu uses a shared string that is missing",
				       reader->row.number, reader->row.sheet));
			return;
		}
		text = reader->shared[index];
	} else {
		text = stbds_stralloc(&reader->workbook->texts, own);
	}
	if (*text)
		arrput(reader->cells, ((struct xlsx_cell){ reader->column, text }));
}

static void end_row(struct reader *reader)
{
	struct xlsx_row row = reader->row;

	row.count = arrlenu(reader->cells);
	if (!row.count)
		return;
	row.cells = xmemdup(reader->cells, row.count * sizeof(*row.cells));
	arrput(reader->workbook->rows, row);
	array_clear(reader->cells);
}

static void on_end(void *context, const char *element)
{
	const char *name = local_name(element);
	struct reader *reader = context;

	reader->depth--;
	reader->in_text = false;
	if (!strcmp(name, "c"))
		end_cell(reader);
	else if (!strcmp(name, "si"))
		arrput(reader->shared, stbds_stralloc(&reader->workbook->texts, take_text(reader)));
	else if (!strcmp(name, "row"))
		end_row(reader);
	else if (!strcmp(name, "rPh"))
		reader->in_phonetics = false;
}

/* Entities would get round the limit on size. */
static void on_doctype(void *context, const char *name, const char *system __attribute__((unused)),
		       const char *public __attribute__((unused)),
		       int subset __attribute__((unused)))
{
	stop(context,
	     xasprintf("its XML declares a document type (%.40s), as no workbook does", name));
}

static void parse_part(struct reader *reader, const struct part *part, const char *xml)
{
	XML_Parser parser = reader->parser = xchecked(XML_ParserCreate(NULL));

	reader->row.sheet += !part->strings;
	reader->row.number = 0;
	XML_SetUserData(parser, reader);
	XML_SetElementHandler(parser, on_start, on_end);
	XML_SetCharacterDataHandler(parser, on_text);
	XML_SetStartDoctypeDeclHandler(parser, on_doctype);
	/* In one piece: expat before 2.6 scans a long token again for each piece that it spans. */
	if (XML_Parse(parser, xml, part->size, XML_TRUE) != XML_STATUS_OK && !reader->problem)
		reader->problem = xasprintf("%s is broken at line %lu, column %lu: %s", part->name,
					    XML_GetCurrentLineNumber(parser),
					    XML_GetCurrentColumnNumber(parser) + 1,
					    XML_ErrorString(XML_GetErrorCode(parser)));
	XML_ParserFree(parser);
}

static void read_part(struct reader *reader, zip_t *zip, const struct part *part)
{
	zip_file_t *file = zip_fopen_index(zip, part->index, 0);
	zip_int64_t size, excess;
	char *xml;

	if (!file) {
		reader->problem = xasprintf("cannot unpack %s: %s", part->name, zip_strerror(zip));
		return;
	}
	xml = xrealloc(NULL, part->size + 1);
	size = zip_fread(file, xml, part->size);
	/* Reading on makes libzip check the sum, and shows a size that was understated. */
	excess = zip_fread(file, xml + part->size, 1);
	if (size < 0 || excess < 0)
		reader->problem =
			xasprintf("cannot unpack %s: %s", part->name, zip_file_strerror(file));
	else if (excess || (zip_uint64_t)size != part->size)
		reader->problem = xasprintf(
			"%s does not inflate to the size that it states (the limit is %s)",
			part->name, units_bytes(XLSX_INFLATED_LIMIT).text);
	else
		parse_part(reader, part, xml);
	zip_fclose(file);
	free(xml);
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return COMPARE(b->strings, a->strings) ?: strverscmp(a->name, b->name);
}

/* The strings, then the sheets. */
static struct part *list_parts(zip_t *zip)
{
	struct part *parts = NULL;
	zip_stat_t entry;

	for (zip_int64_t index = 0; index < zip_get_num_entries(zip, 0); index++) {
		bool strings;

		if (zip_stat_index(zip, index, 0, &entry))
			continue;
		strings = !strcasecmp(entry.name, "xl/sharedStrings.xml");
		if (strings || !fnmatch("xl/worksheets/*.xml", entry.name, FNM_PATHNAME))
			arrput(parts, ((struct part){ entry.name, index, entry.size, strings }));
	}
	array_sort(parts, compare_parts);
	return parts;
}

static void read_parts(struct reader *reader, zip_t *zip)
{
	struct part *parts = list_parts(zip);
	double inflated = 0;

	array_for_each(part, parts)
		inflated += part->size;
	if (inflated > XLSX_INFLATED_LIMIT)
		reader->problem = xasprintf("it would inflate to %s, past the limit of %s",
					    units_bytes(inflated).text,
					    units_bytes(XLSX_INFLATED_LIMIT).text);
	array_for_each(part, parts) {
		if (!reader->problem)
			read_part(reader, zip, part);
	}
	arrfree(parts);
}

bool xlsx_is_zip(const char *data, size_t size)
{
	return size >= 4 && !memcmp(data, "PK\3\4", 4);
}

static void unpack(struct xlsx *workbook)
{
	struct reader reader = { .workbook = workbook };
	zip_source_t *source =
		xchecked(zip_source_buffer_create(workbook->data, workbook->size, 0, NULL));
	zip_error_t error;
	zip_t *zip;

	zip_error_init(&error);
	zip = zip_open_from_source(source, ZIP_RDONLY, &error);
	if (zip) {
		read_parts(&reader, zip);
		zip_discard(zip);
	} else {
		reader.problem = xasprintf("it is cut short, or not an xlsx workbook (%s)",
					   zip_error_strerror(&error));
		zip_source_free(source);
	}
	zip_error_fini(&error);
	arrfree(reader.shared);
	arrfree(reader.cells);
	workbook->problem = reader.problem;
}

struct queue {
	struct xlsx *workbooks;
	size_t count;
	atomic_size_t next;
};

static void *unpack_queued(void *argument)
{
	struct queue *queue = argument;

	for (size_t index; (index = queue->next++) < queue->count;)
		unpack(&queue->workbooks[index]);
	return NULL;
}

void xlsx_unpack(struct xlsx *workbooks, size_t count)
{
	size_t wanted = MIN(count, (size_t)MIN(get_nprocs(), MOST_THREADS)), started = 0;
	struct queue queue = { .workbooks = workbooks, .count = count };
	pthread_t helpers[MOST_THREADS];

	/* libzip sets up a static on its first call, without a lock. */
	if (count)
		unpack(&workbooks[queue.next++]);
	while (started + 1 < wanted &&
	       !pthread_create(&helpers[started], NULL, unpack_queued, &queue))
		started++;
	unpack_queued(&queue);
	while (started)
		pthread_join(helpers[--started], NULL);
}

void xlsx_release(struct xlsx *workbook)
{
	array_for_each(row, workbook->rows)
		free(row->cells);
	arrfree(workbook->rows);
	stbds_strreset(&workbook->texts);
	free(workbook->problem);
}

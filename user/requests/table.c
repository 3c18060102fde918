#include "requests/table.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "requests/cell.h"

#define SEPARATORS	 ",;\t"
#define BYTE_ORDER_MARK	 "\xef\xbb\xbf"
#define MOST_TITLE_LINES 50
#define NAME_SIZE	 64
#define ABSENT		 SIZE_MAX

struct table {
	const struct source *source;
	const struct table_layout *layout;
	struct request_set *set;
	struct csv_parser parser;
	int err;

	const char *unread;
	size_t lines_read;
	size_t line; /* where the current row begins */
	bool row_ended;
	char *row;	     /* its cells, each terminated */
	size_t *cell_starts; /* in row */

	size_t header_cells; /* with any that are empty */
	char **names;
	size_t *positions; /* of the layout's columns */
	char decimal_mark; /* the first that was seen */
	bool warned_of_rounding;
};

/* The header */

/* " Start Time" and "start_time" are one name. */
static void normalise_name(const char *text, size_t length, char name[NAME_SIZE])
{
	size_t used = 0;

	for (size_t i = 0; i < length && used < NAME_SIZE - 2; i++) {
		if (!isalnum((unsigned char)text[i]))
			continue;
		if (used && !isalnum((unsigned char)text[i - 1]))
			name[used++] = '_';
		name[used++] = tolower((unsigned char)text[i]);
	}
	name[used] = '\0';
}

static size_t find_column(const struct table_layout *layout, const char *name)
{
	for (size_t column = 0; column < layout->count; column++) {
		if (!strcmp(layout->columns[column].name, name))
			return column;
	}
	return ABSENT;
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\r\n");
	line += *line == '\r';
	return line + (*line == '\n');
}

static size_t count_names(const char *line, const struct table_layout *layout)
{
	size_t count = 0, length;
	char name[NAME_SIZE];

	for (;; line += length + 1) {
		length = strcspn(line, SEPARATORS "\r\n");
		normalise_name(line, length, name);
		count += find_column(layout, name) != ABSENT;
		if (!line[length] || !strchr(SEPARATORS, line[length]))
			return count;
	}
}

struct header {
	const char *start;
	size_t lines_above;
	size_t names;
};

static struct header find_header(const char *text, const struct table_layout *layout)
{
	struct header best = { .start = text };

	for (size_t line = 0; *text && line <= MOST_TITLE_LINES; line++, text = next_line(text)) {
		size_t names = count_names(text, layout);

		if (names > best.names)
			best = (struct header){ text, line, names };
		if (2 * names > layout->count)
			break;
	}
	return best;
}

size_t table_match(const char *text, const struct table_layout *layout)
{
	return find_header(text, layout).names;
}

static char commonest_separator(const char *line)
{
	size_t length = strcspn(line, "\r\n"), most = 0;
	char commonest = ',';

	for (const char *separator = SEPARATORS; *separator; separator++) {
		size_t count = 0;

		for (size_t i = 0; i < length; i++)
			count += line[i] == *separator;
		if (count > most) {
			most = count;
			commonest = *separator;
		}
	}
	return commonest;
}

/* Rows */

void table_fail(struct table *table, const char *format, ...)
{
	char problem[1024];
	va_list args;

	if (table->err)
		return;
	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	table->err =
		log_error(-EINVAL, "'%s', line %zu: %s", table->source->path, table->line, problem);
}

static void on_cell(void *data, size_t size, void *context)
{
	struct table *table = context;
	const char *text = data;
	char *copy;

	/* libcsv trims only outside quotes. */
	for (; size && *text == ' '; size--)
		text++;
	while (size && text[size - 1] == ' ')
		size--;
	arrput(table->cell_starts, arrlenu(table->row));
	copy = arraddnptr(table->row, size + 1);
	*(char *)mempcpy(copy, size ? text : "", size) = '\0';
}

static void on_row_end(int terminator __attribute__((unused)), void *context)
{
	((struct table *)context)->row_ended = true;
}

static char *cell_at(const struct table *table, size_t position)
{
	return table->row + table->cell_starts[position];
}

/* Feeds libcsv a line at a time, to know the line of each row. False if a quote stays open. */
static bool parse_row(struct table *table)
{
	array_clear(table->row);
	array_clear(table->cell_starts);
	table->row_ended = false;
	table->line = table->lines_read + 1;
	while (!table->row_ended && *table->unread) {
		const char *line = table->unread;
		size_t size = (table->unread = next_line(line)) - line;

		table->lines_read++;
		if (csv_parse(&table->parser, line, size, on_cell, on_row_end, table) < size) {
			table_fail(table, "a quote is out of place");
			return true;
		}
	}
	return table->row_ended || csv_fini(&table->parser, on_cell, on_row_end, table) == 0;
}

/* The number of cells up to the last that is not empty. */
static size_t filled_width(const struct table *table)
{
	size_t width = arrlenu(table->cell_starts);

	while (width && !*cell_at(table, width - 1))
		width--;
	return width;
}

/* Files that were joined end to end have it at each seam. */
static bool repeats_header(const struct table *table)
{
	char name[NAME_SIZE];

	for (size_t position = 0; position < table_width(table); position++) {
		const char *text;

		if (position == arrlenu(table->cell_starts))
			return false;
		text = cell_at(table, position);
		normalise_name(text, strlen(text), name);
		if (strcmp(*name ? name : text, table->names[position]) != 0)
			return false;
	}
	return filled_width(table) == table_width(table);
}

bool table_next(struct table *table)
{
	while (!table->err && *table->unread) {
		bool closed = parse_row(table);
		size_t cells = arrlenu(table->cell_starts), width = table_width(table);
		bool unended = !*table->unread && !strchr("\r\n", table->unread[-1]);

		if (closed && (!filled_width(table) || repeats_header(table)))
			continue;
		if ((!closed || cells < width) && unended && table->line == table->lines_read)
			request_set_remark(table->set, LEFT_OUT_CUT_ROW, 1, "'%s', line %zu",
					   table->source->path, table->line);
		else if (!closed)
			table_fail(table, "a quote is never closed");
		else if (cells < width || filled_width(table) > table->header_cells)
			table_fail(table, "the header has %zu cells, but this row has %zu", width,
				   cells);
		else
			return !table->err;
	}
	return false;
}

static void read_header(struct table *table)
{
	const struct table_layout *layout = table->layout;
	char name[NAME_SIZE];
	size_t width;

	if (!parse_row(table))
		table_fail(table, "a quote is never closed");
	table->header_cells = arrlenu(table->cell_starts);
	width = filled_width(table);
	for (size_t position = 0; position < width; position++) {
		const char *text = cell_at(table, position);
		size_t column;

		normalise_name(text, strlen(text), name);
		arrput(table->names, xstrdup(*name ? name : text));
		column = find_column(layout, name);
		if (column == ABSENT)
			continue;
		if (table_has(table, column))
			table_fail(table, "the header has two columns named %s", name);
		table->positions[column] = position;
	}
	for (size_t column = 0; column < layout->count; column++) {
		if (layout->columns[column].need == COLUMN_REQUIRED)
			table_require(table, column);
	}
	for (size_t column = 0; column < layout->count; column++) {
		if (layout->columns[column].need == COLUMN_EXPECTED)
			table_expect(table, column);
	}
}

struct table *table_open(const struct source *source, const struct table_layout *layout,
			 struct request_set *set)
{
	struct table *table = xcalloc(1, sizeof(*table));
	size_t mark = strlen(BYTE_ORDER_MARK);
	struct header header = find_header(
		source->data + (strncmp(source->data, BYTE_ORDER_MARK, mark) ? 0 : mark), layout);

	*table = (struct table){ source, layout, set, .unread = header.start,
				 .lines_read = header.lines_above };
	table->positions = xcalloc(layout->count, sizeof(*table->positions));
	for (size_t column = 0; column < layout->count; column++)
		table->positions[column] = ABSENT;
	csv_init(&table->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
	csv_set_delim(&table->parser, commonest_separator(header.start));
	csv_set_blk_size(&table->parser, MIB);
	read_header(table);
	return table;
}

int table_close(struct table *table)
{
	int err = table->err;

	csv_free(&table->parser);
	array_for_each(name, table->names)
		free(*name);
	arrfree(table->names);
	arrfree(table->row);
	arrfree(table->cell_starts);
	free(table->positions);
	free(table);
	return err;
}

bool table_has(const struct table *table, size_t column)
{
	return table->positions[column] != ABSENT;
}

void table_require(struct table *table, size_t column)
{
	if (!table_has(table, column))
		table_fail(table, "the header has no column %s",
			   table->layout->columns[column].name);
}

void table_expect(const struct table *table, size_t column)
{
	if (!table_has(table, column) && !table->err)
		log_warning("'%s', line %zu: the header has no column %s; going on without it",
			    table->source->path, table->line, table->layout->columns[column].name);
}

size_t table_line(const struct table *table)
{
	return table->line;
}

/* Cells */

const char *table_text(const struct table *table, size_t column)
{
	return table_has(table, column) ? cell_at(table, table->positions[column]) : "";
}

static bool is_missing(const char *text)
{
	static const char *const spellings[] = { "", "nan", "nat", "na", "n/a", "none", "null" };

	for (size_t i = 0; i < ARRAY_SIZE(spellings) && !isdigit((unsigned char)*text); i++) {
		if (!strcasecmp(text, spellings[i]))
			return true;
	}
	return false;
}

static int64_t refuse(struct table *table, size_t column, const char *problem)
{
	table_fail(table, "%s is '%.60s', %s", table->layout->columns[column].name,
		   table_text(table, column), problem);
	return UNKNOWN;
}

static bool parse_number(struct table *table, size_t column, int decimals, struct decimal *number)
{
	if (!cell_parse_decimal(table_text(table, column), decimals, number))
		return false;
	if (!table->decimal_mark)
		table->decimal_mark = number->mark;
	if (number->mark && number->mark != table->decimal_mark)
		refuse(table, column,
		       "but earlier numbers have the other decimal mark; save the file without thousands separators");
	return true;
}

int64_t table_count(struct table *table, size_t column)
{
	const char *text = table_text(table, column);
	size_t whole = strcspn(text, ".,");
	struct decimal number;

	if (is_missing(text))
		return UNKNOWN;
	if (whole <= 3 && *text != '0' && strlen(text) == whole + strlen(".000"))
		return refuse(
			table, column,
			"which can be read in two ways; save the file without thousands separators");
	if (!cell_parse_decimal(text, 0, &number) || !number.exact || number.value < 0 ||
	    number.value > INT32_MAX)
		return refuse(table, column, "not a count in plain digits");
	return number.value;
}

int64_t table_flag(struct table *table, size_t column)
{
	const char *text = table_text(table, column);
	struct decimal number;

	if (!strcasecmp(text, "true") || !strcasecmp(text, "false"))
		return tolower(*text) == 't';
	if (is_missing(text))
		return UNKNOWN;
	if (!cell_parse_decimal(text, 0, &number) || !number.exact || (uint64_t)number.value > 1)
		return refuse(table, column, "not True or False");
	return number.value;
}

int64_t table_ms_as_ns(struct table *table, size_t column)
{
	struct decimal number;

	if (is_missing(table_text(table, column)))
		return UNKNOWN;
	if (!parse_number(table, column, 6, &number))
		return refuse(
			table, column,
			"not milliseconds in plain digits, without a unit or thousands separators");
	return number.value;
}

int64_t table_time_us(struct table *table, size_t column, bool *local)
{
	const char *text = table_text(table, column);
	struct decimal number;
	bool zoneless = false;

	if (is_missing(text))
		return UNKNOWN;
	if ((!parse_number(table, column, 6, &number) &&
	     !cell_parse_date(text, &number.value, &zoneless)) ||
	    (number.value && !cell_is_unix_time(number.value)))
		return refuse(
			table, column,
			"neither Unix seconds without thousands separators nor a date like 2025-12-10 11:58:21.416489");
	if (local)
		*local = zoneless;
	return number.value ?: UNKNOWN;
}

static bool ends_on_multiples(struct span span, int64_t grain_us)
{
	return span.start_us % grain_us == 0 && span.end_us % grain_us == 0;
}

void table_check_precision(struct table *table, struct span span, size_t length_ms_column)
{
	struct decimal length_us;
	int64_t error_us;

	if (!known(span.start_us) || !known(span.end_us) || !ends_on_multiples(span, US_PER_MS) ||
	    !cell_parse_decimal(table_text(table, length_ms_column), 3, &length_us))
		return;
	error_us = labs(span.end_us - span.start_us - length_us.value);
	/* The length may have been rounded too, to whole milliseconds. */
	if (ends_on_multiples(span, 10 * US_PER_MS) && error_us > US_PER_MS) {
		refuse(table, length_ms_column,
		       "which the row's times are too coarse to give: a spreadsheet has rounded them. Use the original file, or show six decimals before saving");
	} else if (error_us > 1 && !table->warned_of_rounding && !table->err) {
		log_warning(
			"'%s', line %zu: times were rounded to milliseconds, so figures may be 1 ms off; the original file has microseconds",
			table->source->path, table->line);
		table->warned_of_rounding = true;
	}
}

size_t table_width(const struct table *table)
{
	return arrlenu(table->names);
}

const char *table_name_at(const struct table *table, size_t position)
{
	return table->names[position];
}

const char *table_cell_at(struct table *table, size_t position)
{
	char *text = cell_at(table, position);
	struct decimal number;

	if (table->decimal_mark == ',' && cell_parse_decimal(text, 0, &number) && number.mark)
		text[strcspn(text, ",.")] = '.';
	return text;
}

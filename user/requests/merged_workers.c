#include "requests/merged_workers.h"

#include <csv.h>
#include <errno.h>
#include <string.h>

#include "base/out_file.h"
#include "requests/cell.h"
#include "requests/filter.h"

#define INSTANCE_COLUMN "instance"

static void write_cell(FILE *out, const char *before, const char *text)
{
	struct decimal number;
	/* A spreadsheet would run it. */
	bool formula = *text && strchr("=+-@\t\r", *text) && !cell_parse_decimal(text, 0, &number);
	char *inert = formula ? xasprintf("'%s", text) : NULL;

	text = inert ?: text;
	fputs(before, out);
	if (strpbrk(text, ",\"\r\n"))
		csv_fwrite(out, text, strlen(text));
	else
		fputs(text, out);
	free(inert);
}

/* A table that was merged before has the added column already. */
static void write_row(FILE *out, const char *instance, const char **cells, size_t width,
		      size_t old_instance_column)
{
	write_cell(out, "", instance);
	for (size_t column = 0; column < width; column++) {
		if (column != old_instance_column)
			write_cell(out, ",", cells[column] ?: "");
		cells[column] = NULL;
	}
	fputc('\n', out);
}

int merged_workers_write(const struct request_set *set, const char *path)
{
	size_t width = shlenu(set->worker_columns), old_instance_column = width;
	struct out_file *file;
	const char **cells;
	int err;

	if (!set->input_counts[INPUT_WORKER_TABLE])
		return log_error(
			-ENOENT,
			"--merged-workers needs worker files, and there are none among the inputs");
	err = out_file_open(path, &file);
	if (err)
		return err;
	cells = xcalloc(width, sizeof(*cells));
	for (size_t column = 0; column < width; column++) {
		cells[column] = set->worker_columns[column].key;
		if (!strcmp(cells[column], INSTANCE_COLUMN))
			old_instance_column = column;
	}
	write_row(out_file_stream(file), INSTANCE_COLUMN, cells, width, old_instance_column);

	array_for_each(worker, set->workers) {
		array_for_each(step, (*worker)->steps) {
			if (!filter_shows((*worker)->instance, step_span(step)))
				continue;
			for (const struct worker_cell *cell = &set->worker_cells[step->first_cell];
			     cell->text; cell++)
				cells[cell->column] = cell->text;
			write_row(out_file_stream(file), (*worker)->instance->address, cells, width,
				  old_instance_column);
		}
	}
	free(cells);
	return out_file_commit(file);
}

/*
 * A workbook has no header. A row with the request's id is followed by three for each worker:
 *
 *	<id>            | response_length_tokens 3 / llm_time_sec 97 ms / ...
 *	<worker> sum    | total 78 ms / ...
 *	<worker> detail | t10-p-b1 33 | t11-d-b1 23
 *	<worker> wait   |             | time-0 step-0 batch-0.0
 *
 * Rows are told apart by what they hold, so titles above them and notes beside them do no harm.
 */
#include <string.h>

#include "requests/readers.h"

#define OUTPUT_LEN_LABEL "response_length_tokens"
#define MODEL_MS_LABEL	 "llm_time_sec"

struct reader {
	struct request_set *set;
	const char *path;
	size_t sheet;
	bool is_summary;
	char *id;
	bool id_is_sure;
	int64_t output_len;
	int64_t model_ms;
	struct worker *worker;
	size_t *step_columns; /* of the last listing, until its waits have been read */
};

/* Each take_*() moves *text past what it takes. */

static bool take_word(const char **text, const char *word)
{
	if (strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static bool take_number(const char **text, uint32_t *number)
{
	size_t digits;

	*text += strspn(*text, " ");
	digits = strspn(*text, "0123456789");
	if (!digits || digits > 9)
		return false;
	for (*number = 0; digits--; (*text)++)
		*number = *number * 10 + (**text - '0');
	if (**text == '.')
		*text += 1 + strspn(*text + 1, "0123456789");
	return true;
}

static bool parse_step(const char *text, struct listed_step *step)
{
	*step = (struct listed_step){ 0 };
	return take_word(&text, "t") && take_number(&text, &step->number) &&
	       ((step->with_prefill = take_word(&text, "-p-b")) || take_word(&text, "-d-b")) &&
	       take_number(&text, &step->batch) && take_number(&text, &step->length_ms) && !*text;
}

static bool parse_wait(const char *text, uint32_t *wait_ms)
{
	*wait_ms = 0;
	/* Steps that overlap have a negative gap. */
	return take_word(&text, "time-") && (*text == '-' || take_number(&text, wait_ms));
}

static bool is_step(const char *text)
{
	struct listed_step step;

	return parse_step(text, &step);
}

static bool is_wait(const char *text)
{
	uint32_t wait_ms;

	return parse_wait(text, &wait_ms);
}

static bool any_cell(const struct xlsx_row *row, bool (*is)(const char *text))
{
	for (size_t i = 0; i < row->count; i++) {
		if (is(row->cells[i].text))
			return true;
	}
	return false;
}

static void remark_odd_cell(struct reader *reader, const struct xlsx_row *row,
			    const struct xlsx_cell *cell)
{
	request_set_remark(reader->set, LEFT_OUT_ODD_CELL, 1, "'%s', row %zu, column %zu ('%.60s')",
			   reader->path, row->number, cell->column, cell->text);
}

static char *read_steps(struct reader *reader, const struct xlsx_row *row)
{
	struct listing listing = { .path = reader->path,
				   .worker = reader->worker,
				   .order = arrlenu(reader->set->listings),
				   .output_len = reader->output_len,
				   .model_ms = reader->model_ms };
	struct listed_step step;

	if (!reader->worker || is_step(row->cells[0].text))
		return xasprintf("row %zu lists steps, but its first column names no worker",
				 row->number);
	if (!reader->id)
		return xasprintf(
			"row %zu lists steps, but no row above it begins with a request's id",
			row->number);
	listing.id = request_set_base_id(reader->set, reader->id);
	array_clear(reader->step_columns);
	for (const struct xlsx_cell *cell = row->cells + 1; cell < row->cells + row->count;
	     cell++) {
		if (parse_step(cell->text, &step)) {
			arrput(listing.steps, step);
			arrput(reader->step_columns, cell->column);
		} else {
			remark_odd_cell(reader, row, cell);
		}
	}
	arrput(reader->set->listings, listing);
	reader->id_is_sure = false; /* the next request may follow */
	return NULL;
}

/* A wait stands below the step that it came before. */
static void read_waits(struct reader *reader, const struct xlsx_row *row)
{
	size_t step = 0, steps = arrlenu(reader->step_columns);
	uint32_t wait_ms;

	for (const struct xlsx_cell *cell = row->cells + 1; cell < row->cells + row->count;
	     cell++) {
		while (step < steps && reader->step_columns[step] < cell->column)
			step++;
		if (!parse_wait(cell->text, &wait_ms))
			remark_odd_cell(reader, row, cell);
		else if (step < steps && reader->step_columns[step] == cell->column)
			arrlast(reader->set->listings).steps[step].wait_ms = wait_ms;
	}
	array_clear(reader->step_columns);
}

static int64_t number_after(const char *sentence, const char *label)
{
	const char *text = strcasestr(sentence, label);
	uint32_t number;

	return text && take_word(&text, label) && take_number(&text, &number) && number ? number
											: UNKNOWN;
}

static void read_heading(struct reader *reader, const struct xlsx_row *row)
{
	const char *id = row->cells[0].text, *sentence = row->count > 1 ? row->cells[1].text : "";
	bool is_sure = strcasestr(sentence, OUTPUT_LEN_LABEL) || request_id_turn(id);

	reader->is_summary |= !strncasecmp(sentence, "rollout_e2etime", strlen("rollout_e2etime"));
	/* Anything else is a title or a note, unless it has to serve for the id. */
	if (reader->id && reader->id_is_sure && !is_sure)
		return;
	reader->id_is_sure = is_sure;
	free(reader->id);
	reader->id = strcasestr(id, OUTPUT_LEN_LABEL) ? NULL : xstrdup(id);
	reader->output_len = number_after(sentence, OUTPUT_LEN_LABEL);
	reader->model_ms = number_after(sentence, MODEL_MS_LABEL);
}

static bool is_bare_label(const char *text)
{
	return !strcasecmp(text, "sum") || !strcasecmp(text, "detail") || !strcasecmp(text, "wait");
}

static char *read_row(struct reader *reader, const struct xlsx_row *row)
{
	const char *label = row->cells[0].text;
	struct worker *worker = request_set_worker(reader->set, label);
	const char *last_word = strrchr(label, ' ');

	if (row->sheet != reader->sheet) {
		reader->sheet = row->sheet;
		reader->worker = NULL;
		reader->id_is_sure = false;
		array_clear(reader->step_columns);
	}
	reader->worker = worker ?: reader->worker;
	if (any_cell(row, is_step))
		return read_steps(reader, row);
	if (any_cell(row, is_wait) || (worker && last_word && !strcasecmp(last_word, " wait")))
		read_waits(reader, row);
	else if (worker && last_word && !strcasecmp(last_word, " detail") && row->count > 1)
		return xasprintf("row %zu has '%.60s' where a step like 't68-p-b1 35' should be",
				 row->number, row->cells[1].text);
	else if (!worker && !is_bare_label(last_word ? last_word + 1 : label))
		read_heading(reader, row);
	return NULL;
}

char *workbook_read(struct request_set *set, const char *path, const struct xlsx *workbook)
{
	struct reader reader = { set, .path = request_set_copy(set, path) };
	size_t listings_before = arrlenu(set->listings);
	char *problem = workbook->problem ? xstrdup(workbook->problem) : NULL;

	array_for_each(row, workbook->rows)
		problem = problem ?: read_row(&reader, row);
	reader.is_summary |= strstr(basename(path), "_summary_statistic.") != NULL;
	if (!problem && arrlenu(set->listings) == listings_before && !reader.is_summary)
		problem = xstrdup(
			"no row lists steps like 't68-p-b1 35' (request and worker tables must be saved as CSV)");
	while (problem && arrlenu(set->listings) > listings_before) {
		struct listing listing = arrpop(set->listings);

		arrfree(listing.steps);
	}
	arrfree(reader.step_columns);
	free(reader.id);
	return problem;
}

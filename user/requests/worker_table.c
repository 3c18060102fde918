#include <string.h>

#include "requests/readers.h"

/* A step's parts come first, in the order in which they run. */
enum {
	TITLE = STEP_PARTS,
	START,
	END,
	TOTAL,
	INTER,
	WITH_PREFILL,
	ATTN_STATE,
	BATCH,
	TOKENS,
	SEQ_LENS,
	DUMMY,
};

static const struct table_column columns[] = {
	{ "prepare_input_time", COLUMN_EXPECTED },
	{ "aclgraph_dispatcher_time", COLUMN_EXPECTED },
	{ "forward_time", COLUMN_EXPECTED },
	{ "kvconnectoroutput_time", COLUMN_EXPECTED },
	{ "post_process_time", COLUMN_EXPECTED },
	{ "pop_captured_sync_time", COLUMN_EXPECTED },
	[TITLE] = { "title", COLUMN_REQUIRED },
	[START] = { "step_start_time", COLUMN_REQUIRED },
	[END] = { "step_finished_time", COLUMN_REQUIRED },
	[TOTAL] = { "step_total_time", COLUMN_OPTIONAL },
	[INTER] = { "step_inter_time", COLUMN_EXPECTED },
	[WITH_PREFILL] = { "with_prefill", COLUMN_EXPECTED },
	[ATTN_STATE] = { "attn_state", COLUMN_EXPECTED },
	[BATCH] = { "batch_num", COLUMN_EXPECTED },
	[TOKENS] = { "num_actual_tokens", COLUMN_EXPECTED },
	[SEQ_LENS] = { "seq_lens", COLUMN_EXPECTED },
	[DUMMY] = { "is_dummy_run", COLUMN_OPTIONAL },
};

const struct table_layout worker_table_layout = { columns, ARRAY_SIZE(columns) };

struct reader {
	struct request_set *set;
	const char *path;
	struct table *table;
	size_t *merged_columns; /* by position, if cells are kept */
	/* A file has one worker as a rule, so its name is looked up once. */
	struct worker *worker;
	char *worker_name;
};

const char *worker_table_part_name(int part)
{
	return columns[part].name;
}

/* Text columns hold 0 where nothing was measured. */
static const char *measured_text(const struct table *table, size_t column)
{
	const char *text = table_text(table, column);

	return *text && strcmp(text, "0") != 0 && strcmp(text, "0.0") != 0 ? text : NULL;
}

/* "[881, 230]": one for each seat, or else there is no telling whose is which. */
static void read_seq_lens(const char *list, struct seat *seats, size_t count)
{
	size_t found = 0;
	char *end;

	for (; *(list += strcspn(list, "0123456789")); list = end, found++) {
		uint64_t length = strtoull(list, &end, 10);

		if (found < count && length <= INT32_MAX)
			seats[found].seq_len = (int64_t)length;
	}
	for (size_t i = 0; found != count && i < count; i++)
		seats[i].seq_len = UNKNOWN;
}

static void read_seats(struct request_set *set, char *keys, struct step *step)
{
	step->first_seat = arrlenu(set->seats);
	for (const char *key; (key = strsep(&keys, "|"));) {
		if (*key)
			arrput(set->seats,
			       ((struct seat){ request_set_intern(set, key), UNKNOWN }));
	}
	step->seat_count = arrlenu(set->seats) - step->first_seat;
	if (step->seq_lens && step->seat_count)
		read_seq_lens(step->seq_lens, set->seats + step->first_seat, step->seat_count);
}

/* "<worker>/<device>/<keys>/<counter>", where the keys may hold slashes of their own. */
static bool read_title(struct reader *reader, char *title, struct step *step)
{
	char *rest = strstr(title, "pid=") ?: title, *device, *counter;

	strsep(&rest, "/");
	device = strsep(&rest, "/");
	counter = rest ? strrchr(rest, '/') : NULL;
	if (!counter)
		return false;
	if (!reader->worker_name || strcmp(title, reader->worker_name) != 0) {
		free(reader->worker_name);
		reader->worker_name = xstrdup(title);
		reader->worker = request_set_worker(reader->set, title);
		if (!reader->worker)
			return false;
		reader->worker->device = request_set_intern(reader->set, device);
	}
	step->signature = stbds_hash_string(rest, step->tokens);
	step->dummy |= !strncmp(rest, "dummy_run_", strlen("dummy_run_"));
	*counter = '\0';
	if (!step->dummy)
		read_seats(reader->set, rest, step);
	return true;
}

/* A step on an inner stage of a pipeline returns before its end is stamped. */
static void rebuild_end(struct reader *reader, struct step *step, int64_t total_ns)
{
	int64_t parts_ns = 0;

	for (int part = 0; part < STEP_PARTS; part++)
		parts_ns += MAX(step->part_ns[part], 0);
	step->end_us = step->start_us + ns_to_us(parts_ns ?: MAX(total_ns, 0));
	step->end_rebuilt = true;
	request_set_remark(reader->set, MARKED_END_REBUILT, 1, "'%s', line %zu", reader->path,
			   table_line(reader->table));
}

static void keep_cells(struct reader *reader, struct step *step)
{
	struct request_set *set = reader->set;

	step->first_cell = arrlenu(set->worker_cells);
	for (size_t position = 0; position < arrlenu(reader->merged_columns); position++) {
		const char *text = request_set_copy(set, table_cell_at(reader->table, position));

		arrput(set->worker_cells,
		       ((struct worker_cell){ text, reader->merged_columns[position] }));
	}
	arrput(set->worker_cells, ((struct worker_cell){ NULL, 0 }));
}

static void read_row(struct reader *reader)
{
	struct table *table = reader->table;
	const char *attn_state = measured_text(table, ATTN_STATE);
	const char *seq_lens = measured_text(table, SEQ_LENS);
	struct step step = { .rank_lag_us = UNKNOWN };
	int64_t total_ns;
	bool local = false, titled;
	char *title;

	step.start_us = table_time_us(table, START, &local);
	step.end_us = table_time_us(table, END, NULL);
	reader->set->local_steps |= local;
	table_check_precision(table, (struct span){ step.start_us, step.end_us }, TOTAL);
	total_ns = table_ms_as_ns(table, TOTAL);
	for (int part = 0; part < STEP_PARTS; part++)
		step.part_ns[part] = table_ms_as_ns(table, part);
	step.inter_ns = table_ms_as_ns(table, INTER);
	step.batch = table_count(table, BATCH);
	step.tokens = table_count(table, TOKENS);
	step.with_prefill = table_flag(table, WITH_PREFILL);
	step.dummy = table_flag(table, DUMMY) == 1;
	step.attn_state = attn_state ? request_set_intern(reader->set, attn_state) : NULL;
	step.seq_lens = seq_lens ? request_set_copy(reader->set, seq_lens) : NULL;
	if (!known(step.start_us)) {
		request_set_remark(reader->set, LEFT_OUT_STEP_WITHOUT_START, 1, "'%s', line %zu",
				   reader->path, table_line(table));
		return;
	}

	title = xstrdup(table_text(table, TITLE));
	titled = read_title(reader, title, &step);
	free(title);
	if (!titled) {
		table_fail(
			table,
			"title is '%.80s', not '<ip> <process> pid=<pid>/<device>/<keys>/<counter>'",
			table_text(table, TITLE));
		return;
	}
	if (step.end_us < step.start_us)
		rebuild_end(reader, &step, total_ns);
	if (reader->merged_columns)
		keep_cells(reader, &step);
	arrput(reader->worker->steps, step);
}

int worker_table_read(struct request_set *set, const struct source *source, bool with_cells)
{
	struct reader reader = { set, source->path,
				 .table = table_open(source, &worker_table_layout, set) };

	for (size_t position = 0; with_cells && position < table_width(reader.table); position++) {
		const char *name = table_name_at(reader.table, position);

		arrput(reader.merged_columns, text_set_add(&set->worker_columns, name));
	}
	while (table_next(reader.table))
		read_row(&reader);
	arrfree(reader.merged_columns);
	free(reader.worker_name);
	return table_close(reader.table);
}

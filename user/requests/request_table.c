#include <string.h>

#include "requests/readers.h"

/* The times come first, in the order of enum tick. */
enum {
	REQUEST_ID = TICKS,
	REQUEST_KEY,
	APP_ID,
	ADDRESS,
	PROMPT_LEN,
	OUTPUT_LEN,
	ROUTER_MS,
	ENGINE_MS,
};

static const struct table_column columns[] = {
	[TICK_SENT] = { "start_time", COLUMN_EXPECTED },
	[TICK_ADDED] = { "add_tick", COLUMN_OPTIONAL },
	[TICK_SCHEDULED] = { "schedule_tick", COLUMN_OPTIONAL },
	[TICK_FIRST_TOKEN] = { "prefill_done_tick", COLUMN_OPTIONAL },
	[TICK_FINISHED] = { "finish_tick", COLUMN_OPTIONAL },
	[TICK_ANSWERED] = { "end_time", COLUMN_EXPECTED },
	[REQUEST_ID] = { "request_id", COLUMN_EXPECTED },
	[REQUEST_KEY] = { "original_request_key", COLUMN_OPTIONAL },
	[APP_ID] = { "app_id", COLUMN_REQUIRED },
	[ADDRESS] = { "address", COLUMN_REQUIRED },
	[PROMPT_LEN] = { "prompt_len", COLUMN_OPTIONAL },
	[OUTPUT_LEN] = { "output_len", COLUMN_OPTIONAL },
	[ROUTER_MS] = { "duration_ms", COLUMN_OPTIONAL },
	[ENGINE_MS] = { "total_execution_ms", COLUMN_OPTIONAL },
};

const struct table_layout request_table_layout = { columns, ARRAY_SIZE(columns) };

/* The router's own table has none of the engine's columns; the joined one has them all. */
static void check_columns(struct table *table)
{
	bool joined = table_has(table, REQUEST_KEY);

	if (!joined)
		table_require(table, REQUEST_ID);
	for (int tick = TICK_ADDED; tick <= TICK_FINISHED; tick++)
		joined |= table_has(table, tick);
	if (!joined) {
		table_require(table, TICK_SENT);
		return;
	}
	for (int tick = TICK_ADDED; tick <= TICK_FINISHED; tick++)
		table_require(table, tick);
	table_expect(table, PROMPT_LEN);
	table_expect(table, OUTPUT_LEN);
}

static const char *read_group(struct request_set *set, const struct request *request,
			      const char *text, enum remark if_empty)
{
	request_set_remark(set, if_empty, !*text, "'%s', line %zu", request->path, request->line);
	return request_set_intern(set, *text ? text : UNKNOWN_GROUP);
}

static void read_row(struct request_set *set, struct table *table, const char *path)
{
	const char *id = table_text(table, REQUEST_ID), *key = table_text(table, REQUEST_KEY);
	struct request *request;
	bool local[TICKS] = { 0 };
	int64_t at[TICKS];

	for (int tick = 0; tick < TICKS; tick++)
		at[tick] = table_time_us(table, tick, &local[tick]);
	table_check_precision(table, (struct span){ at[TICK_SENT], at[TICK_ANSWERED] }, ROUTER_MS);
	table_check_precision(table, (struct span){ at[TICK_ADDED], at[TICK_FINISHED] }, ENGINE_MS);
	if (!*id && !*key) {
		request_set_remark(set, LEFT_OUT_NO_ID, 1, "'%s', line %zu", path,
				   table_line(table));
		return;
	}

	request = request_set_add(set, request_set_base_id(set, *key ? key : id));
	if (*key)
		request->key = request_set_intern(set, key);
	request->path = path;
	request->line = table_line(table);
	memcpy(request->tick_us, at, sizeof(at));
	request->local_time = local[TICK_SENT];
	request->local_ticks = local[TICK_ADDED];
	request->prompt_len = table_count(table, PROMPT_LEN) ?: UNKNOWN;
	request->output_len = table_count(table, OUTPUT_LEN) ?: UNKNOWN;
	request->app_id = read_group(set, request, table_text(table, APP_ID), MARKED_NO_APP_ID);
	request->address = read_group(set, request, table_text(table, ADDRESS), MARKED_NO_ADDRESS);
}

int request_table_read(struct request_set *set, const struct source *source)
{
	struct table *table = table_open(source, &request_table_layout, set);
	const char *path = request_set_copy(set, source->path);

	check_columns(table);
	while (table_next(table))
		read_row(set, table, path);
	return table_close(table);
}

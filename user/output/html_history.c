/*
 * The second reading of a capture. The first told how long it is, when each pool peaked and which
 * I/O matters; this one takes address maps at those moments, and counts latencies over time.
 */
#include "output/html_parts.h"

#include "base/containers.h"
#include "base/units.h"
#include "events/read_ahead.h"

#define MOMENTS	     16 /* of a major pool, beside its peak and its end */
#define HEAT_COLUMNS 100
#define HEAT_ROWS    128 /* half octaves */

struct watched_pool {
	const struct html_pool *html;
	uint64_t interval_ns;
	uint64_t due_ns;
	bool has_peak;
};

struct heat_map {
	const struct html_io_row *html;
	uint64_t column_ns;
	uint64_t counts[HEAT_COLUMNS][HEAT_ROWS];
};

struct history_reader {
	const struct html_page *page;
	struct model *model;
	uint64_t events_left; /* the file may have grown */
	struct watched_pool *watched;
	struct {
		const struct pool *key;
		struct watched_pool *value; /* NULL if the page leaves it out */
	} * pools;
	const struct pool *recent_pool;
	struct watched_pool *recent;
	struct heat_map *heat_maps;
};

/* Both readings make processes, and their pools, in the same order. */
static struct watched_pool *find_twin(const struct history_reader *reader, const struct pool *pool)
{
	const struct pool *twin = process_twin_pool(
		reader->page->model->processes[pool->family->process->index], pool);

	array_for_each(watched, reader->watched)
		if (watched->html->summary->pool == twin)
			return watched;
	return NULL;
}

static struct watched_pool *watched_of(struct history_reader *reader, const struct pool *pool)
{
	if (pool != reader->recent_pool) {
		if (hmgeti(reader->pools, pool) < 0) {
			struct watched_pool *twin = find_twin(reader, pool);

			hmput(reader->pools, pool, twin);
		}
		reader->recent_pool = pool;
		reader->recent = hmget(reader->pools, pool);
	}
	return reader->recent;
}

static void note_pool(void *reader, const struct pool *pool, uint64_t time_ns)
{
	struct watched_pool *watched = watched_of(reader, pool);
	const struct pool *final;

	if (!watched)
		return;
	final = watched->html->summary->pool;
	if (!watched->has_peak && pool->live_bytes && pool->live_bytes == final->peak_bytes &&
	    time_ns >= final->peak_ns) {
		watched->has_peak = true;
		html_add_map(watched->html, pool, time_ns, "peak");
	} else if (time_ns >= watched->due_ns) {
		watched->due_ns = time_ns + watched->interval_ns;
		html_add_map(watched->html, pool, time_ns, NULL);
	}
}

/* Adds to the heat map of that row, if the page has it. */
static void count_heat(const struct history_reader *reader, const struct io_row *like,
		       uint64_t time_ns, const struct histogram_bucket *buckets, size_t count)
{
	time_ns -= MIN(time_ns, reader->page->model->carried_ns);
	array_for_each(map, reader->heat_maps) {
		const struct io_row *row = map->html->row;
		uint64_t *column = map->counts[MIN(time_ns / map->column_ns, HEAT_COLUMNS - 1)];

		if (row->device != like->device || row->op != like->op ||
		    row->owner.kind != like->owner.kind || row->owner.pid != like->owner.pid)
			continue;
		for (size_t i = 0; i < count; i++)
			column[buckets[i].index / (HISTOGRAM_STEPS / 2)] += buckets[i].count;
	}
}

static void note_request(const struct history_reader *reader, const struct event *event)
{
	const struct io_row like = {
		.device = io_stats_disk_name(reader->page->model->io, event->io.disk),
		.op = event->io.op,
		.owner = { .kind = IO_OWNER_PROCESS, .pid = event->pid },
	};

	count_heat(reader, &like, event->time_ns,
		   &(struct histogram_bucket){ histogram_index(event->io.device_ns), 1 }, 1);
}

static void note_interval(const struct history_reader *reader, const struct event *event)
{
	const struct event_io_interval *interval = &event->io_interval;
	const struct io_row like = {
		.device = io_stats_disk_name(reader->page->model->io, interval->disk),
		.op = interval->op,
		.owner = { .kind = interval->kernel_only ? IO_OWNER_KERNEL : IO_OWNER_ANYONE },
	};
	/* It is stamped with its end. */
	uint64_t middle_ns = event->time_ns - MIN(event->time_ns, NS_PER_SEC / 2);
	struct histogram times = { 0 };

	if (histogram_unpack(&times, interval->device_ns.items, interval->device_ns.count) == 0)
		count_heat(reader, &like, middle_ns, times.buckets, arrlenu(times.buckets));
	histogram_clear(&times);
}

static void note_io(void *reader, const struct event *event)
{
	if (event->kind == EVENT_IO)
		note_request(reader, event);
	else if (event->kind == EVENT_IO_INTERVAL)
		note_interval(reader, event);
}

static void take(void *context, const struct event *events, size_t count)
{
	struct history_reader *reader = context;

	count = MIN(count, reader->events_left);
	reader->events_left -= count;
	model_apply_batch(reader->model, events, count, &(struct event_sink){ note_io, reader });
}

/* "cells" is flat: the column, the lowest and highest latency and the count of each in turn. */
static void add_heat_map(const struct heat_map *map)
{
	cJSON *json = cJSON_AddObjectToObject(map->html->json, "heat");
	cJSON *cells = cJSON_AddArrayToObject(json, "cells");

	json_add_u64(json, "column_ns", map->column_ns);
	for (int column = 0; column < HEAT_COLUMNS; column++) {
		for (int row = 0; row < HEAT_ROWS; row++) {
			if (!map->counts[column][row])
				continue;
			html_append_u64(cells, column);
			html_append_u64(cells, histogram_bucket_low(row * HISTOGRAM_STEPS / 2));
			html_append_u64(cells,
					histogram_bucket_high((row + 1) * HISTOGRAM_STEPS / 2 - 1));
			html_append_u64(cells, map->counts[column][row]);
		}
	}
}

static void prepare(struct history_reader *reader)
{
	const struct model *model = reader->page->model;
	uint64_t column_ns = (model->last_event_ns - model->carried_ns) / HEAT_COLUMNS + 1;

	array_for_each(html, reader->page->pools) {
		uint64_t start_ns = MIN(MAX(html->summary->pool->first_alloc_ns, model->carried_ns),
					html->summary->end_ns);
		uint64_t interval_ns = (html->summary->end_ns - start_ns) / (MOMENTS + 1) + 1;
		struct watched_pool watched = {
			.html = html,
			.interval_ns = interval_ns,
			.due_ns = html->major ? start_ns + interval_ns : UINT64_MAX,
		};

		arrput(reader->watched, watched);
	}
	array_for_each(html, reader->page->io_rows) {
		struct heat_map *map = memset(arraddnptr(reader->heat_maps, 1), 0, sizeof(*map));

		map->html = html;
		/* A whole device is summed once a second. */
		map->column_ns = html->row->owner.kind == IO_OWNER_PROCESS
					 ? column_ns
					 : roundup(column_ns, NS_PER_SEC);
	}
}

int html_add_history(const struct html_page *page, const char *capture_path)
{
	struct history_reader reader = {
		.page = page,
		.model = model_new(),
		.events_left = page->model->events,
	};
	struct capture_status status;
	int err;

	prepare(&reader);
	model_observe(reader.model,
		      &(struct model_observer){ .pool_changed = note_pool, .context = &reader });
	err = read_ahead(capture_path, NULL, take, &reader, &status);
	array_for_each(map, reader.heat_maps)
		add_heat_map(map);
	arrfree(reader.heat_maps);
	arrfree(reader.watched);
	hmfree(reader.pools);
	model_free(reader.model);
	return err;
}

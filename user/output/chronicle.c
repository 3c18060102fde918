#include "output/chronicle.h"

#include "base/containers.h"
#include "model/replay.h"

/* Shared among all counters, so that a capture of many processes stays small too. */
#define MAX_COUNTER_POINTS 400000
#define MIN_SERIES_POINTS  16
/* In a flood, the first few of each name outweigh every other. */
#define RARE_ORDINAL 16
#define RARE_WEIGHT  (1ULL << 63)

static struct chronicle_process *process_at(struct chronicle *chronicle, uint32_t index)
{
	while (arrlenu(chronicle->processes) <= index)
		arrput(chronicle->processes, (struct chronicle_process){ 0 });
	return &chronicle->processes[index];
}

static void add_change(struct series *series, uint64_t time_ns, uint64_t value)
{
	if (!series->added || series->last.value != value)
		series_add(series, time_ns, value);
}

static void note_pool(void *context, const struct pool *pool, uint64_t time_ns)
{
	struct chronicle *chronicle = context;
	struct chronicle_pool *track;

	if (!chronicle->pools || chronicle->pools[chronicle->recent_pool].key != pool) {
		if (hmgeti(chronicle->pools, pool) < 0)
			hmputs(chronicle->pools, (struct chronicle_pool){ .key = pool });
		chronicle->recent_pool = hmgeti(chronicle->pools, pool);
	}
	track = &chronicle->pools[chronicle->recent_pool];
	add_change(&track->live, time_ns, pool->live_bytes);
	if (pool_is_estimated(pool) || track->live_error.added)
		add_change(&track->live_error, time_ns, pool_live_error(pool));
	if (pool->knows_reserved || track->reserved.added)
		add_change(&track->reserved, time_ns, pool->reserved_bytes);
	if (pool->has_own_count)
		add_change(&track->own_count, time_ns, pool->own_count_bytes);
}

static void note_slice(void *context, const struct process *process, const struct slice *slice)
{
	struct chronicle *chronicle = context;
	struct chronicle_process *tracks = process_at(chronicle, process->index);
	struct chronicle_slice kept = { slice->end_ns - slice->start_ns, process->index, *slice };
	bool rare = slice->ordinal && slice->ordinal <= RARE_ORDINAL;

	if (slice->kind == SLICE_MARK) {
		/* Scrambled, so that the marks that stay are spread evenly. */
		kept.weight = chronicle->marks.offered * 0x9e3779b97f4a7c15ULL >> 1;
		bins_add(&tracks->marks, slice->end_ns, 0, 0);
	} else {
		bins_add(&tracks->slices, slice->end_ns, 0, kept.weight);
	}
	if (rare || slice->step)
		kept.weight |= RARE_WEIGHT;
	sieve_offer(slice->kind == SLICE_MARK ? &chronicle->marks : &chronicle->slices, &kept);
}

static struct bins *requests_to(struct chronicle_process *tracks, uint32_t disk)
{
	array_for_each(known, tracks->disks)
		if (known->disk == disk)
			return &known->requests;
	arrput(tracks->disks, (struct chronicle_disk){ .disk = disk });
	return &arrlast(tracks->disks).requests;
}

static void note_request(struct chronicle *chronicle, uint32_t process, const struct event *event)
{
	const struct event_io *io = &event->io;
	struct chronicle_request kept = { io->queue_ns + io->device_ns, process, event->tid,
					  event->time_ns, *io };

	if (io->failed)
		kept.weight |= RARE_WEIGHT;
	sieve_offer(&chronicle->requests, &kept);
	bins_add(requests_to(process_at(chronicle, process), io->disk), event->time_ns, io->bytes,
		 io->device_ns);
}

static void note_event(void *context, const struct event *event)
{
	struct chronicle *chronicle = context;
	const struct process *process;
	struct chronicle_process *tracks;

	if (event->kind != EVENT_IO && event->kind != EVENT_RSS)
		return;
	process = model_process(chronicle->model, event->pid);
	if (process && event->kind == EVENT_IO) {
		note_request(chronicle, process->index, event);
	} else if (process && process->has_rss) {
		tracks = process_at(chronicle, process->index);
		add_change(&tracks->rss, event->time_ns, process->last_rss.total_bytes);
		add_change(&tracks->anonymous_rss, event->time_ns,
			   process->last_rss.anonymous_bytes);
	}
}

static int compare_slices(const void *left, const void *right)
{
	const struct chronicle_slice *a = left, *b = right;

	if (a->process != b->process)
		return COMPARE(a->process, b->process);
	if (a->slice.tid != b->slice.tid)
		return COMPARE(a->slice.tid, b->slice.tid);
	return COMPARE(a->slice.start_ns, b->slice.start_ns)
		       ?: COMPARE(b->slice.end_ns, a->slice.end_ns);
}

static int compare_requests(const void *left, const void *right)
{
	const struct chronicle_request *a = left, *b = right;

	if (a->process != b->process)
		return COMPARE(a->process, b->process);
	if (a->io.disk != b->io.disk)
		return COMPARE(a->io.disk, b->io.disk);
	return COMPARE(chronicle_request_start_ns(a), chronicle_request_start_ns(b));
}

static struct series **list_series(struct chronicle *chronicle)
{
	struct series **all = NULL;

	array_for_each(tracks, chronicle->processes) {
		arrput(all, &tracks->rss);
		arrput(all, &tracks->anonymous_rss);
	}
	map_for_each(track, chronicle->pools) {
		arrput(all, &track->live);
		arrput(all, &track->live_error);
		arrput(all, &track->reserved);
		arrput(all, &track->own_count);
	}
	return all;
}

static void finish(struct chronicle *chronicle)
{
	struct series **all;
	size_t long_series = 1;

	array_for_each(process, chronicle->model->processes) {
		process_at(chronicle, (*process)->index);
		process_report_open_slices(*process,
					   model_process_end_ns(chronicle->model, *process));
	}
	sieve_finish(&chronicle->slices, compare_slices);
	sieve_finish(&chronicle->marks, compare_slices);
	sieve_finish(&chronicle->requests, compare_requests);
	all = list_series(chronicle);
	array_for_each(series, all)
		long_series += arrlen((*series)->points) > MIN_SERIES_POINTS;
	array_for_each(series, all)
		series_finish(*series, MAX(MAX_COUNTER_POINTS / long_series, MIN_SERIES_POINTS));
	arrfree(all);
}

int chronicle_load(const char *capture_path, struct chronicle **out)
{
	struct chronicle *chronicle = xcalloc(1, sizeof(*chronicle));
	int err;

	*chronicle = (struct chronicle){
		.model = model_new(),
		.slices = { sizeof(struct chronicle_slice), .limit = CHRONICLE_MAX_SLICES },
		.marks = { sizeof(struct chronicle_slice), .limit = CHRONICLE_MAX_MARKS },
		.requests = { sizeof(struct chronicle_request), .limit = CHRONICLE_MAX_REQUESTS },
	};
	model_observe(chronicle->model,
		      &(struct model_observer){ note_pool, note_slice, .context = chronicle });
	err = model_replay(chronicle->model, capture_path, NULL,
			   &(struct event_sink){ note_event, chronicle });
	if (err) {
		chronicle_free(chronicle);
		return err;
	}
	finish(chronicle);
	*out = chronicle;
	return 0;
}

void chronicle_free(struct chronicle *chronicle)
{
	struct series **all;

	if (!chronicle)
		return;
	all = list_series(chronicle);
	array_for_each(series, all)
		arrfree((*series)->points);
	arrfree(all);
	array_for_each(tracks, chronicle->processes) {
		array_for_each(disk, tracks->disks)
			arrfree(disk->requests.bins);
		arrfree(tracks->disks);
		arrfree(tracks->slices.bins);
		arrfree(tracks->marks.bins);
	}
	arrfree(chronicle->processes);
	hmfree(chronicle->pools);
	free(chronicle->slices.items);
	free(chronicle->marks.items);
	free(chronicle->requests.items);
	model_free(chronicle->model);
	free(chronicle);
}

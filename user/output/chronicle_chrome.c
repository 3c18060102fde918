#include "output/chronicle_chrome.h"

#include "base/containers.h"
#include "base/units.h"
#include "events/io_row.h"
#include "output/report_json.h"
#include "output/stack_text.h"
#include "output/wording.h"

/* Of tracks in a process; its threads have 0. */
enum {
	ORDER_STEPS = -1,
	ORDER_OVERLAPS = 1,
	ORDER_GAPS,
	ORDER_DISKS,
};

struct thread_track {
	uint32_t key; /* tid */
	struct chrome_track value;
};

/* Writes one process after another. */
struct exporter {
	const struct chronicle *chronicle;
	const struct model *model;
	struct chrome_writer *writer;
	size_t next_slice;
	size_t next_mark;
	size_t next_request;

	const struct process *process;
	int pid; /* in the trace */
	struct thread_track *threads;
};

static int64_t wall_ns(const struct exporter *exporter, uint64_t time_ns)
{
	return exporter->model->start_unix_ns + time_ns;
}

static bool was_thinned(const struct sieve *sieve)
{
	return sieve->offered > sieve->count;
}

static void write_sample(struct exporter *exporter, const char *name, const char *key,
			 uint64_t time_ns, uint64_t value)
{
	chrome_counter(exporter->writer, exporter->pid, "memory", name, wall_ns(exporter, time_ns));
	chrome_arg_uint(exporter->writer, key, value);
}

static void write_series(struct exporter *exporter, const char *name, const char *key,
			 const struct series *series)
{
	uint64_t end_ns = model_process_end_ns(exporter->model, exporter->process);

	array_for_each(point, series->points)
		write_sample(exporter, name, key, point->time_ns, point->value);
	/* Some viewers draw nothing after a counter's last sample. */
	if (series->added && series->last.time_ns < end_ns)
		write_sample(exporter, name, key, end_ns, series->last.value);
}

static void write_gaps(struct exporter *exporter, const struct family *family)
{
	uint64_t end_ns = model_process_end_ns(exporter->model, exporter->process);
	struct words name = words_of("%s not traced", family->name);
	struct chrome_track track;

	if (family_traced_throughout(family))
		return;
	track = chrome_thread(exporter->writer, exporter->pid, 0, name.text);
	chrome_thread_order(exporter->writer, track, ORDER_GAPS);
	array_for_each(window, family->windows) {
		uint64_t until_ns =
			window == &arrlast(family->windows) ? end_ns : window[1].start_ns;

		if (window->end_ns < until_ns)
			chrome_slice(exporter->writer, track, "tideline", name.text,
				     wall_ns(exporter, window->end_ns),
				     wall_ns(exporter, until_ns));
	}
}

static void write_memory(struct exporter *exporter, const struct chronicle_process *tracks)
{
	struct chronicle_pool *pools = exporter->chronicle->pools;

	array_for_each(pool, exporter->process->pools) {
		const struct chronicle_pool *track = pools ? hmgetp_null(pools, *pool) : NULL;
		struct words name = wording_pool(*pool);

		if (!track)
			continue;
		write_series(exporter, name.text, "live_bytes", &track->live);
		write_series(exporter, name.text, "sampling_error_bytes", &track->live_error);
		write_series(exporter, name.text, "reserved_bytes", &track->reserved);
		write_series(exporter, name.text, "own_count_bytes", &track->own_count);
	}
	write_series(exporter, "RSS", "total_bytes", &tracks->rss);
	write_series(exporter, "RSS", "anonymous_bytes", &tracks->anonymous_rss);
	array_for_each(family, exporter->process->families)
		write_gaps(exporter, *family);
}

static void write_incidents(struct exporter *exporter)
{
	const struct process *process = exporter->process;
	struct chrome_track whole = { .pid = exporter->pid };

	array_for_each(failure, process->failures) {
		chrome_instant(exporter->writer, whole, "tideline", "allocation failed",
			       wall_ns(exporter, failure->time_ns));
		chrome_arg_text(exporter->writer, "pool", wording_pool(failure->pool).text);
		chrome_arg_uint(exporter->writer, "bytes", failure->size);
		chrome_arg_text(exporter->writer, "site",
				stack_text_label(exporter->model->stacks, failure->stack).text);
	}
	if (process->ended)
		chrome_instant(exporter->writer, whole, "tideline", wording_ending(process).text,
			       wall_ns(exporter, process->end_ns));
}

static const char *thread_name(const struct exporter *exporter, uint32_t tid)
{
	return activity_thread_name(&exporter->process->activity, tid) ?: "thread";
}

static struct chrome_track thread_track(struct exporter *exporter, uint32_t tid)
{
	if (hmgeti(exporter->threads, tid) < 0) {
		/* Viewers take the thread whose id is its process's for the main one. */
		int wanted = tid == exporter->process->pid ? exporter->pid : (int)tid;
		struct chrome_track track = chrome_thread(exporter->writer, exporter->pid, wanted,
							  thread_name(exporter, tid));

		hmput(exporter->threads, tid, track);
	}
	return hmget(exporter->threads, tid);
}

static void write_slice(struct exporter *exporter, struct chrome_track track,
			const struct slice *slice)
{
	const char *name = names_text(&exporter->process->activity.names, slice->label.name) ?: "";
	const char *category = slice->label.nvtx ? "nvtx" : "mstx";
	struct chrome_writer *writer = exporter->writer;

	if (slice->kind == SLICE_MARK)
		chrome_instant(writer, track, category, name, wall_ns(exporter, slice->start_ns));
	else
		chrome_slice(writer, track, category, name, wall_ns(exporter, slice->start_ns),
			     wall_ns(exporter, slice->end_ns));
	chrome_arg_text(writer, "domain", model_domain_name(exporter->model, slice->label.domain));
	if (slice->stream)
		chrome_arg_address(writer, "stream", slice->stream);
	if (slice->step)
		chrome_arg_uint(writer, "step", slice->step);
	if (slice->end_tid != slice->tid)
		chrome_arg_uint(writer, "end_tid", slice->end_tid);
	if (slice->unfinished)
		chrome_arg_bool(writer, "unfinished", true);
}

static const struct slice *slice_at(const struct exporter *exporter, const struct sieve *sieve,
				    size_t index)
{
	const struct chronicle_slice *slices = sieve->items;

	return index < sieve->count && slices[index].process == exporter->process->index
		       ? &slices[index].slice
		       : NULL;
}

/* *open_ends are those of the slices that enclose the last one, outermost first. */
static bool nest(uint64_t **open_ends, const struct slice *slice)
{
	while (arrlen(*open_ends) && arrlast(*open_ends) <= slice->start_ns)
		(void)arrpop(*open_ends);
	if (arrlen(*open_ends) && arrlast(*open_ends) < slice->end_ns)
		return false;
	arrput(*open_ends, slice->end_ns);
	return true;
}

static struct chrome_track take_lane(struct exporter *exporter, struct chrome_lanes *lanes,
				     const struct slice *slice)
{
	return chrome_lanes_take(lanes, wall_ns(exporter, slice->start_ns),
				 wall_ns(exporter, slice->end_ns));
}

static void write_thread_slices(struct exporter *exporter, uint32_t tid, struct chrome_lanes *steps)
{
	struct chrome_lanes *overlaps = chrome_lanes_new(
		exporter->writer, exporter->pid,
		words_of("%s %u, overlapping", thread_name(exporter, tid), tid).text,
		ORDER_OVERLAPS);
	struct chrome_track own = thread_track(exporter, tid);
	uint64_t *open_ends = NULL;
	const struct slice *slice;

	for (; (slice = slice_at(exporter, &exporter->chronicle->slices, exporter->next_slice)) &&
	       slice->tid == tid;
	     exporter->next_slice++) {
		write_slice(exporter,
			    nest(&open_ends, slice) ? own : take_lane(exporter, overlaps, slice),
			    slice);
		if (slice->step)
			chrome_slice(exporter->writer, take_lane(exporter, steps, slice), "step",
				     words_of("step %u", slice->step).text,
				     wall_ns(exporter, slice->start_ns),
				     wall_ns(exporter, slice->end_ns));
	}
	arrfree(open_ends);
	chrome_lanes_free(overlaps);
}

/* Stands for the events that were not kept. */
static void write_rates(struct exporter *exporter, const char *category, const char *name,
			const struct bins *bins)
{
	uint64_t width_ns = bins_width_ns(bins), sum = 0, longest_ns = 0;
	size_t count = arrlenu(bins->bins);

	array_for_each(bin, bins->bins) {
		sum |= bin->sum;
		longest_ns |= bin->longest_ns;
	}
	for (size_t i = 0; count && i <= count; i++) {
		struct bin bin = i < count ? bins->bins[i] : (struct bin){ 0 };

		chrome_counter(exporter->writer, exporter->pid, category, name,
			       wall_ns(exporter, i * width_ns));
		chrome_arg_uint(exporter->writer, "per_s",
				(double)bin.count * NS_PER_SEC / width_ns);
		if (sum)
			chrome_arg_double(exporter->writer, "bytes_per_s",
					  (double)bin.sum * NS_PER_SEC / width_ns);
		if (longest_ns)
			chrome_arg_fixed(exporter->writer, "longest_us", bin.longest_ns, 3);
	}
}

static void write_activity(struct exporter *exporter, const struct chronicle_process *tracks)
{
	struct chrome_lanes *steps =
		chrome_lanes_new(exporter->writer, exporter->pid, "steps", ORDER_STEPS);
	const struct chronicle *chronicle = exporter->chronicle;
	const struct slice *slice;

	while ((slice = slice_at(exporter, &chronicle->slices, exporter->next_slice)))
		write_thread_slices(exporter, slice->tid, steps);
	chrome_lanes_free(steps);
	for (; (slice = slice_at(exporter, &chronicle->marks, exporter->next_mark));
	     exporter->next_mark++)
		write_slice(exporter, thread_track(exporter, slice->tid), slice);
	if (was_thinned(&chronicle->slices))
		write_rates(exporter, "mstx", "all ranges", &tracks->slices);
	if (was_thinned(&chronicle->marks))
		write_rates(exporter, "mstx", "all marks", &tracks->marks);
}

static void write_request(struct exporter *exporter, struct chrome_lanes *lanes,
			  const struct chronicle_request *request)
{
	int64_t start_ns = wall_ns(exporter, chronicle_request_start_ns(request));
	int64_t end_ns = wall_ns(exporter, request->completed_ns);
	struct chrome_writer *writer = exporter->writer;
	const struct event_io *io = &request->io;

	chrome_slice(writer, chrome_lanes_take(lanes, start_ns, end_ns), "io", io_op_name(io->op),
		     start_ns, end_ns);
	chrome_arg_text(writer, "device", io_stats_disk_name(exporter->model->io, io->disk));
	chrome_arg_uint(writer, "bytes", io->bytes);
	chrome_arg_uint(writer, "sector", io->sector);
	chrome_arg_uint(writer, "tid", request->tid);
	if (io->queue_ns)
		chrome_arg_fixed(writer, "queue_us", io->queue_ns, 3);
	if (io->failed)
		chrome_arg_bool(writer, "failed", true);
}

static struct words disk_title(const struct exporter *exporter, uint32_t disk)
{
	return words_of("%s requests", io_stats_disk_name(exporter->model->io, disk) ?: "disk");
}

static void write_io(struct exporter *exporter, const struct chronicle_process *tracks)
{
	const struct sieve *sieve = &exporter->chronicle->requests;
	const struct chronicle_request *requests = sieve->items;
	struct chrome_lanes *lanes = NULL;

	for (size_t i = exporter->next_request;
	     i < sieve->count && requests[i].process == exporter->process->index;
	     exporter->next_request = ++i) {
		if (!lanes || requests[i].io.disk != requests[i - 1].io.disk) {
			chrome_lanes_free(lanes);
			lanes = chrome_lanes_new(exporter->writer, exporter->pid,
						 disk_title(exporter, requests[i].io.disk).text,
						 ORDER_DISKS);
		}
		write_request(exporter, lanes, &requests[i]);
	}
	chrome_lanes_free(lanes);
	if (was_thinned(sieve))
		array_for_each(disk, tracks->disks)
			write_rates(exporter, "io", disk_title(exporter, disk->disk).text,
				    &disk->requests);
}

static void note_thinning(cJSON *left_out, const char *what, const char *which,
			  const struct sieve *sieve)
{
	json_add_u64(left_out, what, sieve->offered - sieve->count);
	if (was_thinned(sieve))
		log_info("of %s %s, the trace has %s, %s; a counter shows the rate of all",
			 units_count(sieve->offered).text, what, units_count(sieve->count).text,
			 which);
}

static void write_notes(const struct chronicle *chronicle, struct chrome_writer *writer)
{
	cJSON *other = chrome_writer_other_data(writer), *capture, *left_out;
	const struct model *model = chronicle->model;

	capture = json_append_object(cJSON_GetObjectItem(other, "captures")
					     ?: cJSON_AddArrayToObject(other, "captures"));
	json_add_text(capture, "host", model->host);
	json_add_u64(capture, "start_unix_us", model->start_unix_ns / NS_PER_US);
	cJSON_AddBoolToObject(capture, "complete", model_is_complete(model));
	report_json_add_losses(capture, &model->lost);
	if (loss_counts_of_events(&model->lost))
		log_warning("%s in recording, and the trace lacks them",
			    wording_losses(&model->lost).text);
	left_out = cJSON_AddObjectToObject(capture, "left_out");
	note_thinning(left_out, "ranges", "the longest", &chronicle->slices);
	note_thinning(left_out, "marks", "an even sample", &chronicle->marks);
	note_thinning(left_out, "requests", "the slowest", &chronicle->requests);
}

int *chronicle_chrome_write(const struct chronicle *chronicle, bool with_host,
			    struct chrome_writer *writer)
{
	struct exporter exporter = { chronicle, chronicle->model, .writer = writer };
	int *pids = NULL;

	write_notes(chronicle, writer);
	array_for_each(each, chronicle->model->processes) {
		const struct process *process = exporter.process = *each;
		const struct chronicle_process *tracks = &chronicle->processes[process->index];
		struct words name = wording_process(process);

		if (with_host)
			name = words_of("%s on %s", name.text, chronicle->model->host);
		exporter.pid = chrome_process(writer, process->pid, name.text);
		arrput(pids, exporter.pid);
		write_memory(&exporter, tracks);
		write_incidents(&exporter);
		write_activity(&exporter, tracks);
		write_io(&exporter, tracks);
		hmfree(exporter.threads);
	}
	return pids;
}

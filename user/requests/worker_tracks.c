#include <inttypes.h>
#include <string.h>

#include "requests/filter.h"
#include "requests/readers.h"
#include "requests/tracks.h"

/* A shorter gap between steps is the scheduler at work, and no drop in the load. */
#define IDLE_GAP_US (5 * US_PER_MS)

void tracks_add_step_args(struct chrome_writer *writer, const struct step *step)
{
	chrome_arg_int(writer, "step_number", step->number);
	chrome_arg_text(writer, "attn_state", step->attn_state);
	if (known(step->with_prefill))
		chrome_arg_bool(writer, "with_prefill", step->with_prefill);
	tracks_add_arg(writer, "batch_num", step->batch, 0);
	tracks_add_arg(writer, "num_actual_tokens", step->tokens, 0);
	tracks_add_arg(writer, "step_inter_time", step->inter_ns, 6);
	if (step->end_rebuilt)
		chrome_arg_bool(writer, "end_rebuilt", true);
	if (step->end_rebuilt || step->estimated)
		chrome_arg_bool(writer, "estimated", true);
}

/* Rounds the running sum, so that the parts meet and the float noise in them cancels. */
static void write_parts(struct chrome_writer *writer, struct chrome_track track,
			const struct step *step)
{
	struct span span = { .end_us = step->start_us };
	int64_t elapsed_ns = 0;
	char name[32];

	for (int part = 0; part < STEP_PARTS; part++) {
		const char *column = worker_table_part_name(part);

		elapsed_ns += MAX(step->part_ns[part], 0);
		span = (struct span){ span.end_us,
				      MIN(step->start_us + ns_to_us(elapsed_ns), step->end_us) };
		*(char *)mempcpy(name, column, strlen(column) - strlen("_time")) = '\0';
		if (span.end_us > span.start_us)
			tracks_add_slice(writer, track, "worker_part", name, span);
	}
}

static const char *step_name(const struct step *step)
{
	if (step->dummy)
		return "Dummy run";
	if (!known(step->with_prefill))
		return "Step";
	return step->with_prefill ? "Step with prefill" : "Decode-only step";
}

/* The batch by the names that its requests' own slices have. */
static void add_members(const struct request_set *set, struct chrome_writer *writer,
			const struct step *step)
{
	char *names, *end;

	if (!step->seat_count)
		return;
	names = end = xcalloc(step->seat_count, sizeof(struct short_name) + 1);
	for (size_t i = 0; i < step->seat_count; i++) {
		end = stpcpy(end, i ? " " : "");
		end = stpcpy(end, request_short_name(set->seats[step->first_seat + i].key).text);
	}
	chrome_arg_text(writer, "requests", names);
	free(names);
}

void track_of_worker(const struct request_set *set, struct chrome_writer *writer,
		     const struct worker *worker, int pid)
{
	char *name = xasprintf("Worker %s %s", worker->name, worker->device);
	struct chrome_lanes *lanes = chrome_lanes_new(writer, pid, name, -1);

	array_for_each(step, worker->steps) {
		struct chrome_track track;

		if (!filter_shows(worker->instance, step_span(step)))
			continue;
		track = tracks_take_lane(lanes, step_span(step));
		tracks_add_slice(writer, track, "worker", step_name(step), step_span(step));
		tracks_add_step_args(writer, step);
		chrome_arg_text(writer, "seq_lens", step->seq_lens);
		tracks_add_arg(writer, "rank_lag_ms", step->rank_lag_us, 3);
		add_members(set, writer, step);
		write_parts(writer, track, step);
	}
	chrome_lanes_free(lanes);
	free(name);
}

/* Counters: each is a pair of levels that changes move up and down. */

struct counter {
	const char *name;
	const char *keys[2];
	bool unknown[2];
	struct change {
		int64_t time_us;
		int64_t by[2];
	} * changes;
};

struct load {
	struct counter batch;
	struct counter requests;
};

static void raise_during(struct counter *counter, struct span span, int64_t first, int64_t second)
{
	if (!known(span.start_us) || span.end_us <= span.start_us)
		return;
	arrput(counter->changes, ((struct change){ span.start_us, { first, second } }));
	arrput(counter->changes, ((struct change){ span.end_us, { -first, -second } }));
}

static void count_batches(struct counter *counter, const struct worker *worker)
{
	array_for_each(step, worker->steps) {
		const struct step *next =
			step + 1 < worker->steps + arrlen(worker->steps) ? step + 1 : NULL;
		struct span span = step_span(step);

		if (known(step->rank_lag_us) || (step->dummy && worker->leader != worker))
			continue;
		if (next && next->start_us - step->end_us < IDLE_GAP_US)
			span.end_us = next->start_us;
		counter->unknown[1] |= !known(step->tokens) && !step->dummy;
		raise_during(counter, span, step->seat_count,
			     step->dummy ? 0 : known_or(step->tokens, 0));
	}
}

static void count_request(struct counter *counter, const struct request *request)
{
	const int64_t *at = request->tick_us;
	int64_t first_step_us = request->steps ? request->steps[0].step->start_us : UNKNOWN;
	int64_t running_us = known_or(at[TICK_SCHEDULED], first_step_us);
	int64_t end_us = known_or(at[TICK_FINISHED], request_engine_end_us(request));

	if (request->status == REQUEST_INCONSISTENT)
		return;
	counter->unknown[1] &= !known(at[TICK_ADDED]);
	raise_during(counter, (struct span){ running_us, end_us }, 1, 0);
	raise_during(counter, (struct span){ at[TICK_ADDED], running_us }, 0, 1);
}

static int compare_changes(const void *a, const void *b)
{
	return COMPARE(((const struct change *)a)->time_us, ((const struct change *)b)->time_us);
}

/* The filters cut it to a time, but it counts every request: they all weigh on those shown. */
static void write_counter(struct chrome_writer *writer, int pid, struct counter *counter,
			  struct span shown)
{
	size_t count = arrlenu(counter->changes);
	int64_t levels[2] = { 0, 0 };

	array_sort(counter->changes, compare_changes);
	for (size_t i = 0; i < count && counter->changes[i].time_us <= shown.end_us; i++) {
		const struct change *change = &counter->changes[i];
		int64_t time_us = MAX(change->time_us, shown.start_us);

		levels[0] += change->by[0];
		levels[1] += change->by[1];
		if (i + 1 < count && change[1].time_us <= time_us)
			continue;
		chrome_counter(writer, pid, "load", counter->name, us_to_ns(time_us));
		for (int key = 0; key < 2; key++)
			tracks_add_arg(writer, counter->keys[key],
				       counter->unknown[key] ? UNKNOWN : levels[key], 0);
	}
}

void tracks_of_counters(const struct request_set *set, struct chrome_writer *writer,
			const int *pids)
{
	struct load *loads = xcalloc(arrlenu(set->instances) + 1, sizeof(*loads));

	array_for_each(instance, set->instances)
		loads[(*instance)->index] = (struct load){
			.batch = { "batch", .keys = { "size", "tokens" } },
			.requests = { "requests",
				      { "running", "queued" },
				      .unknown = { false, true } },
		};
	array_for_each(worker, set->workers) {
		if ((*worker)->steps)
			count_batches(&loads[(*worker)->instance->index].batch, *worker);
	}
	array_for_each(request, set->requests)
		count_request(&loads[(*request)->instance->index].requests, *request);

	array_for_each(instance, set->instances) {
		struct load *load = &loads[(*instance)->index];
		const struct span *shown = (*instance)->shown;

		if (shown) {
			struct span hull = { shown[0].start_us, shown[arrlen(shown) - 1].end_us };

			write_counter(writer, pids[(*instance)->index], &load->batch, hull);
			write_counter(writer, pids[(*instance)->index], &load->requests, hull);
		}
		arrfree(load->batch.changes);
		arrfree(load->requests.changes);
	}
	free(loads);
}

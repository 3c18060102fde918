/* Categories, stages and argument names are those of AgentSDK's converter, which users query. */
#include <inttypes.h>
#include <string.h>

#include "requests/readers.h"
#include "requests/tracks.h"

/* A copy of seq_lens for each of a batch's requests grows with the square of its size. */
#define LONGEST_REPEATED_LIST 64

enum track_kind {
	ROUTER,
	SCHEDULE,
	TOTAL,
	PREFILL,
	DECODE,
	TRACK_KINDS
};

static const struct {
	const char *label;
	const char *category;
	const char *stage;
	const char *step_stage;
} kinds[TRACK_KINDS] = {
	[ROUTER] = { "Router", "router", .stage = "router" },
	[SCHEDULE] = { "Schedule", "schedule", .stage = "schedule_dur" },
	[TOTAL] = { "Total", "total_execution", .stage = "total_execution" },
	[PREFILL] = { "Prefill", "prefill", "prefill", "prefill_step" },
	[DECODE] = { "Decode", "decode", "decode", "decode_step" },
};

/* A trajectory's tracks in one instance. */
struct track_group {
	const struct instance *key;
	struct chrome_lanes *lanes[TRACK_KINDS];
};

/* The slice at which a flow meets a request. */
struct anchor {
	struct chrome_track track;
	struct span span;
};

struct painter {
	struct chrome_writer *writer;
	const int *pids;
	struct track_group *groups; /* of the current trajectory */
	int next_order;
	const struct request *request;
	struct short_name name;
	struct anchor anchor;
};

static struct chrome_track take_lane(struct painter *painter, const struct instance *instance,
				     enum track_kind kind, struct span span)
{
	struct track_group *group = hmgetp_null(painter->groups, instance);
	struct track_group added = { .key = instance };
	struct chrome_track track;
	char name[48];

	for (int each = 0; !group && each < TRACK_KINDS; each++) {
		snprintf(name, sizeof(name), "%s %s",
			 trajectory_short_name(painter->request->app_id).text, kinds[each].label);
		added.lanes[each] =
			chrome_lanes_new(painter->writer, painter->pids[instance->index], name,
					 ++painter->next_order);
	}
	if (!group)
		hmputs(painter->groups, added);
	track = tracks_take_lane((group ?: &added)->lanes[kind], span);
	if (!painter->anchor.track.pid && span.end_us > span.start_us)
		painter->anchor = (struct anchor){ track, span };
	return track;
}

static void end_trajectory(struct painter *painter)
{
	map_for_each(group, painter->groups) {
		for (int kind = 0; kind < TRACK_KINDS; kind++)
			chrome_lanes_free(group->lanes[kind]);
	}
	hmfree(painter->groups);
}

static void add_request_args(struct painter *painter, const struct instance *instance,
			     const char *stage)
{
	chrome_arg_text(painter->writer, "request_key", painter->request->key);
	chrome_arg_text(painter->writer, "request_display", painter->name.text);
	chrome_arg_text(painter->writer, "app_id", painter->request->app_id);
	chrome_arg_text(painter->writer, "address", instance->address);
	chrome_arg_text(painter->writer, "stage", stage);
}

static void add_tick(struct painter *painter, enum tick tick)
{
	tracks_add_arg(painter->writer, request_table_layout.columns[tick].name,
		       painter->request->tick_us[tick], 6);
}

static void add_interval(struct painter *painter, const char *key, enum tick from, enum tick to)
{
	tracks_add_arg(painter->writer, key, request_interval_us(painter->request, from, to), 3);
}

/* The slice of a whole phase; one without its closing tick ends at last_known_us. */
static struct anchor write_phase(struct painter *painter, enum track_kind kind, enum tick from,
				 enum tick to, int64_t last_known_us)
{
	const struct request *request = painter->request;
	const int64_t *at = request->tick_us;
	struct anchor phase = { .span = { at[from],
					  MAX(known_or(at[to], last_known_us), at[from]) } };
	char name[64];

	snprintf(name, sizeof(name), "%s: %s%s", kinds[kind].label, painter->name.text,
		 known(at[to]) ? "" : " (no end)");
	phase.track = take_lane(painter, request->instance, kind, phase.span);
	tracks_add_slice(painter->writer, phase.track, kinds[kind].category, name, phase.span);
	add_request_args(painter, request->instance, kinds[kind].stage);
	add_tick(painter, from);
	add_tick(painter, to);
	if (!known(at[to]))
		chrome_arg_bool(painter->writer, "unfinished", true);
	if (request->status != REQUEST_OK)
		chrome_arg_text(painter->writer, "status", request_status_name(request->status));
	return phase;
}

static void write_outer_phases(struct painter *painter)
{
	const struct request *request = painter->request;
	const int64_t *at = request->tick_us;

	if (known(at[TICK_SENT]))
		write_phase(painter, ROUTER, TICK_SENT, TICK_ANSWERED, request->span.end_us);
	if (!known(at[TICK_ADDED]))
		return;
	write_phase(painter, TOTAL, TICK_ADDED, TICK_FINISHED, request_engine_end_us(request));
	add_interval(painter, "total_time_ms", TICK_ADDED, TICK_FINISHED);
	add_interval(painter, "schedule_time_ms", TICK_ADDED, TICK_SCHEDULED);
	add_interval(painter, "prefill_time_ms", TICK_SCHEDULED, TICK_FIRST_TOKEN);
	add_interval(painter, "decode_time_ms", TICK_FIRST_TOKEN, TICK_FINISHED);
	tracks_add_arg(painter->writer, "prompt_len", request->prompt_len, 0);
	tracks_add_arg(painter->writer, "output_len", request->output_len, 0);
	tracks_add_arg(painter->writer, "restart_tick", request->restarted_us, 6);
	if (!known(at[TICK_SCHEDULED]))
		return;
	write_phase(painter, SCHEDULE, TICK_ADDED, TICK_SCHEDULED, UNKNOWN);
	add_interval(painter, "wait_time_ms", TICK_ADDED, TICK_SCHEDULED);
	if (known(request->restarted_us))
		chrome_arg_bool(painter->writer, "estimated", true);
}

static void write_step(struct painter *painter, struct chrome_track track,
		       const struct request_step *served)
{
	enum track_kind kind = served->prefill ? PREFILL : DECODE;
	const int64_t *at = painter->request->tick_us;
	struct chrome_writer *writer = painter->writer;
	const struct step *step = served->step;
	char sequence[40], name[96], *end;

	snprintf(sequence, sizeof(sequence), "t%" PRIu32 "-%c-b%" PRId64, step->number,
		 known_or(step->with_prefill, served->prefill) ? 'p' : 'd',
		 known_or(step->batch, step->seat_count));
	end = stpcpy(stpcpy(stpcpy(name, kinds[kind].label), "-"), sequence);
	stpcpy(stpcpy(stpcpy(end, ": "), painter->name.text),
	       step->estimated ? " (estimated)" : "");

	tracks_add_slice(writer, track, kinds[kind].category, name, step_span(step));
	add_request_args(painter, served->instance, kinds[kind].step_stage);
	chrome_arg_text(writer, "step_type", served->prefill ? "P" : "D");
	chrome_arg_text(writer, "step_sequence", sequence);
	tracks_add_arg(writer, "step_duration_ms", step->end_us - step->start_us, 3);
	tracks_add_arg(writer, "absolute_start_time", step->start_us, 6);
	tracks_add_arg(writer, "absolute_end_time", step->end_us, 6);
	if (known(at[TICK_ADDED]))
		tracks_add_arg(writer, "relative_start", step->start_us - at[TICK_ADDED], 6);
	tracks_add_step_args(writer, step);
	for (int part = 0; part < STEP_PARTS; part++)
		tracks_add_arg(writer, worker_table_part_name(part), step->part_ns[part], 6);
	if (step->seat_count <= LONGEST_REPEATED_LIST)
		chrome_arg_text(writer, "seq_lens", step->seq_lens);
	tracks_add_arg(writer, "seq_len", served->seq_len, 0);
	chrome_arg_text(writer, "worker", served->worker->name);
	if (!known(at[TICK_FIRST_TOKEN]))
		chrome_arg_bool(writer, "phase_inferred", true);
}

static bool fits_phase(const struct request *request, const struct request_step *served,
		       const struct anchor *phase)
{
	return phase->track.pid && served->instance == request->instance &&
	       served->step->start_us >= phase->span.start_us &&
	       served->step->end_us <= phase->span.end_us;
}

static bool follows_on(const struct request_step *served)
{
	return served->prefill == served[-1].prefill && served->instance == served[-1].instance &&
	       served->step->start_us >= served[-1].step->end_us;
}

/* Steps lie inside their phase's slice where they fit. Runs of others share a lane of their own. */
static void write_steps(struct painter *painter, enum track_kind kind, struct anchor phase)
{
	const struct request *request = painter->request;
	size_t count = arrlenu(request->steps);

	for (size_t first = 0, end; first < count; first = end) {
		const struct request_step *steps = request->steps;
		struct chrome_track track = phase.track;

		end = first + 1;
		if (steps[first].prefill != (kind == PREFILL))
			continue;
		if (fits_phase(request, &steps[first], &phase)) {
			phase.span.start_us = steps[first].step->end_us;
		} else {
			while (end < count && follows_on(&steps[end]) &&
			       !fits_phase(request, &steps[end], &phase))
				end++;
			track = take_lane(painter, steps[first].instance, kind,
					  (struct span){ steps[first].step->start_us,
							 steps[end - 1].step->end_us });
		}
		for (size_t i = first; i < end; i++)
			write_step(painter, track, &steps[i]);
	}
}

static void write_request(struct painter *painter)
{
	const struct request *request = painter->request;
	int64_t engine_end_us = request_engine_end_us(request);
	struct anchor prefill = { 0 }, decode = { 0 };
	const int64_t *at = request->tick_us;

	write_outer_phases(painter);
	/* Where the first step gave several tokens, nothing says when prefill ended. */
	if (known(at[TICK_SCHEDULED]) &&
	    (known(at[TICK_FIRST_TOKEN]) ||
	     (!known(at[TICK_FINISHED]) && engine_end_us > at[TICK_SCHEDULED])))
		prefill = write_phase(painter, PREFILL, TICK_SCHEDULED, TICK_FIRST_TOKEN,
				      engine_end_us);
	write_steps(painter, PREFILL, prefill);
	if (known(at[TICK_FIRST_TOKEN]) &&
	    (known(at[TICK_FINISHED]) || engine_end_us > at[TICK_FIRST_TOKEN]))
		decode = write_phase(painter, DECODE, TICK_FIRST_TOKEN, TICK_FINISHED,
				     engine_end_us);
	write_steps(painter, DECODE, decode);
}

/* A slice begins at each anchor's start, so the next nanosecond is surely inside one. */
static void link_turns(struct painter *painter, struct anchor from, struct anchor to)
{
	if (from.track.pid && to.track.pid && from.span.start_us < to.span.start_us &&
	    strcmp(painter->request->app_id, UNKNOWN_GROUP) != 0)
		chrome_flow(painter->writer, "trajectory", "next turn", from.track,
			    us_to_ns(from.span.start_us) + 1, to.track,
			    us_to_ns(to.span.start_us) + 1);
}

void tracks_of_trajectories(const struct request_set *set, struct chrome_writer *writer,
			    const int *pids)
{
	struct painter painter = { .writer = writer, .pids = pids };

	array_for_each(request, set->requests) {
		struct anchor previous = painter.anchor;

		painter.anchor = (struct anchor){ 0 };
		if (!(*request)->selected)
			continue;
		if (painter.request && painter.request->app_id != (*request)->app_id) {
			end_trajectory(&painter);
			previous = painter.anchor;
		}
		painter.request = *request;
		painter.name = request_short_name((*request)->key);
		write_request(&painter);
		link_turns(&painter, previous, painter.anchor);
	}
	end_trajectory(&painter);
}

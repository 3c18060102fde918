#include "requests/join.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* Zones differ by multiples of this. */
#define QUARTER_HOUR_US (900 * US_PER_SEC)
/* A one-token answer's finish is stamped just before its first token. */
#define TINY_INVERSION_US (100 * US_PER_MS)
#define STRAY_STEP_US	  US_PER_SEC

/* add_tick follows start_time by milliseconds, so a wrong zone shows as whole hours between them.
 */
static int check_zone(const struct request_set *set, const char *zone)
{
	const struct request *example = NULL;
	int64_t *delays = NULL, delay_us;
	bool local = set->local_steps;
	long minutes;
	struct tm date;
	time_t sent;

	array_for_each(each, set->requests) {
		const struct request *request = *each;

		local |= request->local_time || request->local_ticks;
		if (request->local_time && !request->local_ticks &&
		    known(request->tick_us[TICK_ADDED])) {
			arrput(delays, request->tick_us[TICK_ADDED] - request->tick_us[TICK_SENT]);
			example = example ?: request;
		}
	}
	if (!example) {
		if (local && !zone)
			log_warning(
				"date text was read in this machine's time zone, and no add_tick confirms that; name the zone with --timezone");
		return 0;
	}
	samples_sort(delays);
	delay_us = samples_percentile(delays, 50);
	arrfree(delays);
	minutes = 15 * lround((double)delay_us / QUARTER_HOUR_US);
	if (!minutes)
		return 0;
	sent = example->tick_us[TICK_SENT] / US_PER_SEC;
	minutes = localtime_r(&sent, &date)->tm_gmtoff / 60 - minutes;
	return log_error(
		-EINVAL,
		"'%s', line %zu: start_time, read in %s%s, is %.2f hours from add_tick; --timezone=%c%02ld:%02ld would make them agree",
		example->path, example->line, zone ? "the time zone " : "this machine's time zone",
		zone ?: "", fabs((double)delay_us) / (4 * QUARTER_HOUR_US), minutes < 0 ? '-' : '+',
		labs(minutes) / 60, labs(minutes) % 60);
}

static void seat_requests(struct request_set *set, struct request_index *index,
			  struct worker *worker)
{
	array_for_each(step, worker->steps) {
		for (size_t i = 0; i < step->seat_count && !known(step->rank_lag_us); i++) {
			const struct seat *seat = &set->seats[step->first_seat + i];
			struct request *request =
				request_index_resolve(index, seat->key, step->start_us);

			arrput(request->steps,
			       ((struct request_step){ step, worker, .seq_len = seat->seq_len }));
		}
	}
}

static int compare_served(const void *left, const void *right)
{
	const struct request_step *a = left, *b = right;

	return COMPARE(a->step->start_us, b->step->start_us) ?:
	       COMPARE(b->prefill, a->prefill) ?: COMPARE(a->step->number, b->step->number);
}

/* Without a tick for the first token: prefill goes on while the context grows by more than one. */
static bool looks_like_prefill(const struct request *request, const struct request_step *served)
{
	const struct request_step *previous = served > request->steps ? served - 1 : NULL;

	if (served->step->with_prefill == 0 || (previous && !previous->prefill))
		return false;
	if (known(request->prompt_len) && known(served->seq_len))
		return served->seq_len <= request->prompt_len;
	return !previous || (known(previous->seq_len) && served->seq_len > previous->seq_len + 1);
}

static void assign_phases(struct request *request)
{
	int64_t first_token_us = request->tick_us[TICK_FIRST_TOKEN];

	array_sort(request->steps, compare_served);
	array_for_each(served, request->steps)
		served->prefill = known(first_token_us) ? served->step->start_us < first_token_us
							: looks_like_prefill(request, served);
}

/* A restart after preemption overwrites schedule_tick. The first step still shows the original. */
static void undo_restart(struct request_set *set, struct request *request)
{
	int64_t *at = request->tick_us;

	if (!known(at[TICK_FIRST_TOKEN]) || at[TICK_SCHEDULED] <= at[TICK_FIRST_TOKEN] ||
	    (known(at[TICK_FINISHED]) && at[TICK_SCHEDULED] > at[TICK_FINISHED]))
		return;
	request->restarted_us = at[TICK_SCHEDULED];
	at[TICK_SCHEDULED] = request->steps && request->steps[0].prefill
				     ? request->steps[0].step->start_us
				     : UNKNOWN;
	request_set_remark(set, MARKED_PREEMPTED, 1, "%s", request->key);
}

static bool precedes(const struct request *request, enum tick a, enum tick b, int64_t margin_us)
{
	return request_interval_us(request, a, b) > margin_us;
}

static enum request_status judge_status(const struct request *request)
{
	bool in_engine = false, ordered = !precedes(request, TICK_ANSWERED, TICK_SENT, 0);

	for (int tick = TICK_ADDED; tick <= TICK_FINISHED; tick++) {
		in_engine |= known(request->tick_us[tick]);
		for (int later = tick + 1; later <= TICK_FINISHED; later++)
			ordered &= !precedes(request, later, tick, TINY_INVERSION_US);
	}
	if (!request->path)
		return REQUEST_STEPS_ONLY;
	if (!ordered)
		return REQUEST_INCONSISTENT;
	if (!in_engine)
		return REQUEST_NO_ENGINE_RECORD;
	return known(request->tick_us[TICK_FINISHED]) ? REQUEST_OK : REQUEST_UNFINISHED;
}

static bool steps_stray(const struct request *request)
{
	const int64_t *at = request->tick_us;
	int64_t start_us = request->steps ? request->steps[0].step->start_us : UNKNOWN;

	return known(start_us) &&
	       ((known(at[TICK_ADDED]) && start_us < at[TICK_ADDED] - STRAY_STEP_US) ||
		(known(at[TICK_FINISHED]) && start_us > at[TICK_FINISHED] + STRAY_STEP_US));
}

static void remark_on(struct request_set *set, const struct request *request)
{
	const size_t *files = set->input_counts;
	const int64_t *at = request->tick_us;
	enum request_status status = request->status;
	const bool applies[REMARKS] = {
		[MARKED_ONE_TOKEN] = request->output_len == 1,
		[MARKED_UNFINISHED] = status == REQUEST_UNFINISHED,
		[MARKED_NO_ENGINE_RECORD] = status == REQUEST_NO_ENGINE_RECORD,
		[MARKED_NO_FIRST_TOKEN] = status == REQUEST_OK && !known(at[TICK_FIRST_TOKEN]),
		[MARKED_NO_ROUTER_START] = request->line && !known(at[TICK_SENT]),
		[MARKED_NO_ROUTER_END] = known(at[TICK_SENT]) && !known(at[TICK_ANSWERED]),
		[MARKED_NO_QUEUE_TICK] = status == REQUEST_OK && !known(request->restarted_us) &&
					 !(known(at[TICK_ADDED]) && known(at[TICK_SCHEDULED])),
		[MARKED_INCONSISTENT] = status == REQUEST_INCONSISTENT,
		[MARKED_CLOCK_SKEW] = precedes(request, TICK_ADDED, TICK_SENT, 0) ||
				      precedes(request, TICK_ANSWERED, TICK_FINISHED, 0),
		[MARKED_STEPS_ONLY] = status == REQUEST_STEPS_ONLY &&
				      (files[INPUT_REQUEST_TABLE] || files[INPUT_SCHEDULER_DUMP]),
		[MARKED_NO_STEPS] = known(at[TICK_SCHEDULED]) && !request->steps &&
				    (files[INPUT_WORKER_TABLE] || files[INPUT_WORKBOOK]),
		[MARKED_STEPS_ELSEWHEN] = steps_stray(request),
	};

	for (int remark = FIRST_MARKED; remark < REMARKS; remark++) {
		if (applies[remark] && request->line)
			request_set_remark(set, remark, 1, "'%s', line %zu", request->path,
					   request->line);
		else if (applies[remark])
			request_set_remark(set, remark, 1, "%s", request->key);
	}
}

static const char *trajectory_of(struct request_set *set, const char *id)
{
	const char *turn = request_id_turn(id), *app_id;
	char *prefix = xasprintf("%.*s", turn ? (int)(turn - id) : 0, id);

	app_id = request_set_intern(set, *prefix ? prefix : UNKNOWN_GROUP);
	free(prefix);
	return app_id;
}

/* False if there is nothing to show of it. */
static bool settle(struct request_set *set, struct request *request)
{
	const int64_t *at = request->tick_us;

	if (request->steps && request->steps[arrlen(request->steps) - 1].step->estimated)
		array_sort(request->steps, compare_served);
	request->span.start_us = request_earliest_us(request);
	request->span.end_us =
		MAX(request_engine_end_us(request), MAX(at[TICK_SENT], at[TICK_ANSWERED]));
	if (!known(request->span.start_us)) {
		request_set_remark(set, LEFT_OUT_NO_TIME, 1, "%s in '%s'", request->key,
				   request->path);
		return false;
	}
	request->app_id = request->app_id ?: trajectory_of(set, request->id);
	request->status = judge_status(request);
	remark_on(set, request);
	return true;
}

static int compare_turns(const void *left, const void *right)
{
	const struct request *a = *(struct request *const *)left,
			     *b = *(struct request *const *)right;

	return (a->app_id == b->app_id ? 0 : strverscmp(a->app_id, b->app_id)) ?:
	       COMPARE(a->span.start_us, b->span.start_us) ?: strverscmp(a->key, b->key);
}

int join_requests(struct request_set *set, const char *zone)
{
	struct request_index *index = request_index_build(set);
	int err = check_zone(set, zone);
	size_t kept = 0;

	if (err) {
		request_index_free(index);
		return err;
	}
	join_ranks(set);
	array_for_each(worker, set->workers)
		seat_requests(set, index, *worker);
	array_for_each(request, set->requests) {
		assign_phases(*request);
		undo_restart(set, *request);
	}
	set->on_wall_clock = known(request_set_earliest_us(set));
	join_listings(set, index);
	request_index_free(index);

	array_for_each(request, set->requests) {
		if (settle(set, *request))
			set->requests[kept++] = *request;
		else
			free(*request);
	}
	arrsetlen(set->requests, kept);
	array_sort(set->requests, compare_turns);
	join_instances(set);
	set->start_us = request_set_earliest_us(set);
	return 0;
}

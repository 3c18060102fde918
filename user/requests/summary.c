#include "requests/summary.h"

#include "requests/filter.h"

static int64_t interval_ns(const struct request *request, enum tick from, enum tick to)
{
	return us_to_ns(request_interval_us(request, from, to));
}

int64_t summary_metric_ns(const struct request *request, enum metric metric)
{
	int64_t decode_ns = interval_ns(request, TICK_FIRST_TOKEN, TICK_FINISHED);
	int64_t router_ns = interval_ns(request, TICK_SENT, TICK_ANSWERED);
	int64_t engine_ns = interval_ns(request, TICK_ADDED, TICK_FINISHED);

	if (request->status == REQUEST_INCONSISTENT)
		return UNKNOWN;
	switch (metric) {
	case METRIC_QUEUE_WAIT:
		return interval_ns(request, TICK_ADDED, TICK_SCHEDULED);
	case METRIC_TTFT:
		return interval_ns(request, TICK_ADDED, TICK_FIRST_TOKEN);
	case METRIC_TPOT:
		return known(decode_ns) && request->output_len > 1
			       ? decode_ns / (request->output_len - 1)
			       : UNKNOWN;
	case METRIC_END_TO_END:
		return router_ns;
	case METRIC_ENGINE:
		return engine_ns;
	case METRIC_ROUTER_OVERHEAD:
		return known(engine_ns) && router_ns >= engine_ns ? router_ns - engine_ns : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

/* The last prefill step gives the first token, so every decode step but a first ends a gap. */
static int64_t token_gap_us(const struct request *request, const struct request_step *served)
{
	if (served == request->steps || served->prefill || served->step->estimated ||
	    served[-1].step->estimated)
		return UNKNOWN;
	return MAX(served->step->end_us - served[-1].step->end_us, 0);
}

/*
 * A request loses the time by which a batch with prefill outlasts the worker's median step
 * without any, and the whole of each such batch that it has to sit out.
 */
struct stall summary_stall(const struct request *request)
{
	struct stall stall = { .lost_us = UNKNOWN };

	array_for_each(served, request->steps) {
		int64_t gap_us = token_gap_us(request, served),
			usual_us = served->worker->plain_decode_us;
		const struct step *step = served->step, *previous;
		int64_t lost_us = 0;

		if (!known(gap_us) || !known(usual_us) || !known(step->with_prefill))
			continue;
		previous = served[-1].step;
		if (step->with_prefill) {
			lost_us = MAX(step->end_us - step->start_us - usual_us, 0);
			stall.shared_steps++;
		}
		if (served->worker == served[-1].worker && step > previous) {
			lost_us += step->prefill_before_us - previous[1].prefill_before_us;
			stall.missed_steps += step - previous - 1;
		}
		stall.lost_us = known_or(stall.lost_us, 0) + MIN(lost_us, gap_us);
		stall.decode_us += gap_us;
	}
	return stall;
}

static int64_t sum_of_known(int64_t a, int64_t b)
{
	return known(a) && known(b) ? a + b : MAX(a, b);
}

static void add_request(struct summary_group *group, const struct request *request)
{
	struct stall stall = summary_stall(request);

	group->requests++;
	group->steps += arrlenu(request->steps);
	group->output_tokens = sum_of_known(group->output_tokens, request->output_len);
	for (int metric = 0; metric < METRICS; metric++) {
		int64_t sample_ns = summary_metric_ns(request, metric);

		if (known(sample_ns))
			arrput(group->samples_ns[metric], sample_ns);
	}
	array_for_each(served, request->steps) {
		int64_t gap_us = token_gap_us(request, served);

		if (known(gap_us))
			arrput(group->samples_ns[METRIC_TOKEN_GAP], us_to_ns(gap_us));
	}
	group->stall.lost_us = sum_of_known(group->stall.lost_us, stall.lost_us);
	group->stall.decode_us += stall.decode_us;
	group->stall.shared_steps += stall.shared_steps;
	group->stall.missed_steps += stall.missed_steps;
}

static struct summary_group empty_group(const char *address)
{
	return (struct summary_group){ address, .output_tokens = UNKNOWN,
				       .stall.lost_us = UNKNOWN };
}

static void sort_samples(struct summary_group *group)
{
	for (int metric = 0; metric < METRICS; metric++)
		samples_sort(group->samples_ns[metric]);
}

void summary_compute(struct summary *summary, const struct request_set *set, size_t slowest)
{
	struct summary_group *groups = xcalloc(arrlenu(set->instances) + 1, sizeof(*groups));

	*summary = (struct summary){
		set, { INT64_MAX, UNKNOWN }, empty_group(NULL), .slowest = filter_by_slowness(set)
	};
	array_for_each(instance, set->instances)
		groups[(*instance)->index] = empty_group((*instance)->address);
	array_for_each(each, summary->slowest) {
		const struct request *request = *each;

		add_request(&summary->overall, request);
		add_request(&groups[request->instance->index], request);
		summary->span.start_us = MIN(summary->span.start_us, request->span.start_us);
		summary->span.end_us = MAX(summary->span.end_us, request->span.end_us);
	}
	if (!summary->slowest)
		summary->span = (struct span){ set->start_us, set->start_us };
	else if (arrlenu(summary->slowest) > slowest)
		arrsetlen(summary->slowest, slowest);

	sort_samples(&summary->overall);
	for (size_t index = 0; index < arrlenu(set->instances); index++) {
		sort_samples(&groups[index]);
		if (groups[index].requests)
			arrput(summary->instances, groups[index]);
	}
	free(groups);
}

static void release_group(struct summary_group *group)
{
	for (int metric = 0; metric < METRICS; metric++)
		arrfree(group->samples_ns[metric]);
}

void summary_release(struct summary *summary)
{
	release_group(&summary->overall);
	array_for_each(group, summary->instances)
		release_group(group);
	arrfree(summary->instances);
	arrfree(summary->slowest);
}

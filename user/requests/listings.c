/*
 * A workbook gives each step's length and the wait before it, both rounded down to milliseconds,
 * and no times. Where worker files exist they say all of that better. Otherwise the steps are
 * spread between the request's ticks, and failing those, laid out by their row numbers.
 */
#include <ctype.h>
#include <string.h>

#include "requests/join.h"

/* Keeps absurd cells from overflowing the clock. */
#define LONGEST_ESTIMATE_US (30 * 86400 * US_PER_SEC)

/* A worker's row, and when it began on a clock that runs only during steps. */
struct clocked_row {
	uint32_t number;
	uint32_t length_ms;
	int64_t start_us;
};

struct row_clock {
	struct worker *key;
	struct clocked_row *rows;
	int64_t offset_us; /* to the wall clock, by a request with ticks */
};

struct estimator {
	struct request_set *set;
	struct request_index *index;
	struct row_clock *clocks;
};

static int64_t wait_us(const struct listed_step *step)
{
	return step->wait_ms * US_PER_MS;
}

static int64_t length_us(const struct listed_step *step)
{
	return step->length_ms * US_PER_MS;
}

static struct request *find_request(struct estimator *estimator, const struct listing *listing)
{
	struct request *request = request_index_find(estimator->index, listing->id);
	char *lowered;

	if (request)
		return request;
	/* The id stands where a header would, and gets capitalised like one. */
	lowered = xstrdup(listing->id);
	for (char *letter = lowered; *letter; letter++)
		*letter = tolower((unsigned char)*letter);
	request = request_index_find(estimator->index, request_set_intern(estimator->set, lowered));
	free(lowered);
	return request;
}

static int64_t anchor_us(const struct request *request)
{
	const int64_t *at = request ? request->tick_us : NULL;

	return at ? known_or(at[TICK_SCHEDULED], known_or(at[TICK_ADDED], at[TICK_SENT])) : UNKNOWN;
}

/* Workbooks match ids as substrings, so turn 1's also lists turns 10 to 19, long after its end. */
static void drop_foreign_steps(struct request_set *set, struct listing *listing,
			       const struct request *request)
{
	int64_t longest_us =
		known(listing->model_ms) ? (listing->model_ms + 1) * US_PER_MS : UNKNOWN;
	size_t count = arrlenu(listing->steps);
	int64_t elapsed_us = 0;

	if (request) {
		longest_us =
			MAX(longest_us, request_interval_us(request, TICK_SENT, TICK_ANSWERED));
		longest_us =
			MAX(longest_us, request_interval_us(request, TICK_ADDED, TICK_FINISHED));
	}
	for (size_t i = 1; known(longest_us) && i < count; i++) {
		const struct listed_step *step = &listing->steps[i];

		elapsed_us += length_us(step - 1) + wait_us(step);
		if (step->number != step[-1].number + 1 && elapsed_us > longest_us) {
			request_set_remark(set, LEFT_OUT_FOREIGN_CELL, count - i, "'%s'",
					   listing->path);
			arrsetlen(listing->steps, i);
			return;
		}
	}
}

static void check_against_rows(struct request_set *set, const struct listing *listing,
			       const struct request *request)
{
	size_t rows = 0;

	array_for_each(served, request ? request->steps : NULL)
		rows += served->worker->leader == listing->worker->leader;
	if (arrlenu(listing->steps) > rows)
		request_set_remark(set, LEFT_OUT_CELL_WITHOUT_ROW, arrlenu(listing->steps) - rows,
				   "'%s'", listing->path);
}

/* Whether the request has the listing's first step already, from another rank or workbook. */
static bool is_covered(const struct listing *listing, const struct request *request)
{
	const struct listed_step *first = listing->steps;

	array_for_each(served, request->steps) {
		const struct step *step = served->step;
		bool same_count = arrlenu(request->steps) == arrlenu(listing->steps);

		if ((step->number == first->number || (same_count && !step->estimated)) &&
		    step->batch == first->batch && step->with_prefill == first->with_prefill)
			return true;
	}
	return false;
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct clocked_row *)a)->number,
		       ((const struct clocked_row *)b)->number);
}

/* Rows that no workbook lists are taken to be as long as the one before. */
static void run_clock(struct row_clock *clock)
{
	array_sort(clock->rows, compare_rows);
	for (struct clocked_row *row = clock->rows + 1; row < clock->rows + arrlen(clock->rows);
	     row++) {
		double passed_us =
			(double)(row->number - row[-1].number) * row[-1].length_ms * US_PER_MS;

		row->start_us = MIN(row[-1].start_us + passed_us, LONGEST_ESTIMATE_US);
	}
}

static int64_t clock_start_us(struct estimator *estimator, const struct listing *listing,
			      struct row_clock **out)
{
	struct row_clock *clock = *out = hmgetp(estimator->clocks, listing->worker);
	struct clocked_row wanted = { .number = listing->steps[0].number };
	const struct clocked_row *row =
		bsearch(&wanted, clock->rows, arrlenu(clock->rows), sizeof(wanted), compare_rows);

	return row->start_us;
}

static void build_clocks(struct estimator *estimator)
{
	int64_t earliest_us;
	struct row_clock *clock;

	array_for_each(listing, estimator->set->listings) {
		if (listing->worker->steps)
			continue;
		if (hmgeti(estimator->clocks, listing->worker) < 0)
			hmputs(estimator->clocks, ((struct row_clock){ .key = listing->worker }));
		clock = hmgetp(estimator->clocks, listing->worker);
		array_for_each(step, listing->steps)
			arrput(clock->rows,
			       ((struct clocked_row){ step->number, step->length_ms, 0 }));
	}
	earliest_us = known_or(request_set_earliest_us(estimator->set), 0);
	map_for_each(each, estimator->clocks) {
		run_clock(each);
		each->offset_us = earliest_us;
	}
}

static int64_t find_start_us(struct estimator *estimator, const struct listing *listing,
			     const struct request *request)
{
	struct row_clock *clock;
	int64_t clocked_us = clock_start_us(estimator, listing, &clock);

	if (known(anchor_us(request)))
		clock->offset_us = anchor_us(request) - clocked_us;
	return MAX(clocked_us + clock->offset_us, 0);
}

/* The batch's flag is also set by others' prefill, so the request's own steps lead the run of them.
 */
static size_t count_prefill_steps(const struct listing *listing, const struct request *request,
				  int64_t start_us)
{
	int64_t output_len = known_or(request->output_len, listing->output_len);
	int64_t first_token_us = request->tick_us[TICK_FIRST_TOKEN];
	size_t count = arrlenu(listing->steps), prefills = 1;

	for (; prefills < count && listing->steps[prefills].with_prefill; prefills++) {
		const struct listed_step *step = &listing->steps[prefills];

		start_us += length_us(step - 1) + wait_us(step);
		if (known(first_token_us)
			    ? start_us + length_us(step) / 2 >= first_token_us
			    : !known(output_len) || (int64_t)(count - prefills) < output_len)
			break;
	}
	return prefills;
}

/* Spreads steps over a span, sharing what rounding lost among the gaps; returns their end. */
static int64_t lay_out(struct listing *listing, size_t first, size_t end, struct span span)
{
	double needed_us = 0, scale = 1, slack_us = 0, at_us = 0;

	for (size_t i = first; i < end; i++)
		needed_us += (i ? wait_us(&listing->steps[i]) : 0) + length_us(&listing->steps[i]);
	if (span.end_us <= span.start_us)
		span.end_us = span.start_us + MIN(needed_us, LONGEST_ESTIMATE_US);
	if (needed_us > span.end_us - span.start_us)
		scale = (span.end_us - span.start_us) / needed_us;
	else if (end > first)
		slack_us = (span.end_us - span.start_us - needed_us) / (end - first);

	for (size_t i = first; i < end; i++) {
		const struct listed_step *listed = &listing->steps[i];
		struct step *step = &listing->estimates[i];

		*step = (struct step){ .number = listed->number,
				       .batch = listed->batch,
				       .with_prefill = listed->with_prefill,
				       .estimated = true,
				       .tokens = UNKNOWN,
				       .inter_ns = UNKNOWN,
				       .rank_lag_us = UNKNOWN };
		for (int part = 0; part < STEP_PARTS; part++)
			step->part_ns[part] = UNKNOWN;
		at_us += i ? wait_us(listed) * scale : 0;
		step->start_us = span.start_us + (int64_t)at_us;
		at_us += length_us(listed) * scale;
		step->end_us = span.start_us + (int64_t)at_us;
		at_us += slack_us;
	}
	return span.end_us;
}

static void estimate(struct estimator *estimator, struct listing *listing, struct request *request)
{
	int64_t first_token_us = request->tick_us[TICK_FIRST_TOKEN], prefilled_us = UNKNOWN, at_us;
	size_t count = arrlenu(listing->steps), prefills = 0;

	array_for_each(served, request->steps) {
		if (served->prefill || served->step->estimated)
			prefilled_us = MAX(prefilled_us, served->step->end_us);
	}
	listing->estimates = xcalloc(count, sizeof(*listing->estimates));
	if (known(prefilled_us)) {
		/* A separate decode instance carries on. */
		at_us = MAX(prefilled_us, first_token_us);
	} else if (!listing->steps[0].with_prefill && known(first_token_us)) {
		at_us = first_token_us;
	} else {
		at_us = find_start_us(estimator, listing, request);
		prefills = listing->steps[0].with_prefill
				   ? count_prefill_steps(listing, request, at_us)
				   : 0;
		at_us = lay_out(listing, 0, prefills, (struct span){ at_us, first_token_us });
	}
	lay_out(listing, prefills, count, (struct span){ at_us, request->tick_us[TICK_FINISHED] });

	for (size_t i = 0; i < count; i++)
		arrput(request->steps,
		       ((struct request_step){ &listing->estimates[i], listing->worker,
					       .seq_len = UNKNOWN, .prefill = i < prefills }));
	listing->worker->estimated = true;
	request_set_remark(estimator->set, MARKED_ESTIMATED, count, "'%s'", listing->path);
}

/* A request's prefill comes before its decode instance; then by row, to keep the clocks close. */
static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return COMPARE(b->steps[0].with_prefill, a->steps[0].with_prefill) ?:
	       COMPARE(a->steps[0].number, b->steps[0].number) ?: COMPARE(a->order, b->order);
}

void join_listings(struct request_set *set, struct request_index *index)
{
	struct estimator estimator = { .set = set, .index = index };

	array_sort(set->listings, compare_listings);
	build_clocks(&estimator);
	array_for_each(listing, set->listings) {
		struct request *request = find_request(&estimator, listing);

		if (!listing->worker->steps && request && is_covered(listing, request))
			continue;
		drop_foreign_steps(set, listing, request);
		if (listing->worker->steps)
			check_against_rows(set, listing, request);
		else
			estimate(&estimator, listing,
				 request ?: request_index_resolve(index, listing->id, 0));
	}
	map_for_each(clock, estimator.clocks)
		arrfree(clock->rows);
	hmfree(estimator.clocks);
}

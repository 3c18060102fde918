#include "analysis/turnover.h"

#include "base/containers.h"
#include "model/estimate.h"
#include "model/stacks.h"

/* Of what was freed, in the first half of the time. A program's clean-up at its exit has none. */
#define MIN_EARLY_SHARE 0.125
#define MIN_FREED_SHARE 0.33 /* of the growth */
#define MAX_ERRORS	1.5  /* three standard deviations */

/* The lowest level in the span that lies `offset` from the one of that time. */
static double floor_near(const struct site *site, uint64_t time_ns, int offset)
{
	const struct history *history = &site->history;
	int64_t span = ((int64_t)(time_ns - history->start_ns) >> history->span_shift) + offset;

	if (span > history->last_span || time_ns >= history->changed_ns)
		return site->tally.live_bytes;
	return history->floors && span >= 0 ? history->floors[span] : 0;
}

/* Where a span straddles a moment, its doubt goes against a leak. */
struct turnover turnover_of(const struct pool *pool, uint64_t end_ns)
{
	struct turnover turnover = { .pool = pool };

	if (!pool_has_inherited(pool))
		return turnover;
	array_for_each(site, pool->sites) {
		uint64_t start_ns = site->history.start_ns, quarter_ns;
		double level, freed, freed_early;

		if (site->key != STACK_INHERITED)
			continue;
		quarter_ns = (MAX(end_ns, start_ns) - start_ns) / 4;
		turnover.from_ns = start_ns + 2 * quarter_ns;
		level = floor_near(site, turnover.from_ns, -1);
		freed = level - site->tally.live_bytes;
		freed_early = level - floor_near(site, turnover.from_ns + quarter_ns, 0);
		if (freed > 0 && freed_early >= MIN_EARLY_SHARE * freed)
			turnover.freed_bytes = freed;
	}
	return turnover;
}

void turnover_add_growing(struct turnover *turnover, const struct site *site)
{
	double grown = site->tally.live_bytes - floor_near(site, turnover->from_ns, 1);

	turnover->grown_bytes += grown;
	/* The blocks that they replace would be of the same sizes. */
	turnover->doubt += 2 * site_doubt_of(site, MAX(grown, 0));
}

bool turnover_explains_growth(const struct turnover *turnover)
{
	double error = estimate_error(turnover->pool->sample_period, turnover->doubt);

	return turnover->grown_bytes > 0 &&
	       turnover->freed_bytes >= MIN_FREED_SHARE * turnover->grown_bytes &&
	       turnover->grown_bytes <= turnover->freed_bytes + MAX_ERRORS * error;
}

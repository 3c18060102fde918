/*
 * What counts is memory that came to stay: at each moment, the lowest level from then to the end.
 * That curve never falls. A site is growing when the curve has risen several times, over a fair
 * share of the pool's life, by much more than the site ever gave back, and has neither faded out
 * nor paused for longer than it used to.
 */
#include "analysis/growth.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"

#define MIN_LIFE_NS	     (100 * NS_PER_MS) /* a shorter one is all start-up */
#define MIN_RISES	     3
#define MIN_SHARE_OF_LIFE    0.1
#define MIN_SHARE_OF_GROWTH  0.01 /* a smaller rise is a straggler */
#define MAX_SHARE_GIVEN_BACK 0.33
#define MIN_LATE_TO_EARLY    0.45 /* growth in the later half, against the earlier */
/* The curve starts at the lowest of many noisy levels, and a heap has many sites to try. */
#define MIN_DEVIATIONS 4

struct curve {
	const struct history *history;
	uint64_t end_ns;
	double grain;
	int spans;
	double kept[HISTORY_SPANS + 1]; /* at the start of each span, and at the end */
};

struct rises {
	int count;
	int first; /* spans */
	int last;
	int longest_gap;
};

static void draw_curve(struct curve *curve, uint64_t live_bytes)
{
	const struct history *history = curve->history;
	int spans = curve->spans = history->last_span + 1;

	curve->kept[spans] = (float)live_bytes;
	for (int span = spans - 1; span >= 0; span--)
		curve->kept[span] = MIN(curve->kept[span + 1], history->floors[span]);
	/* Where blocks come and go, the newest have not yet had the time to go. */
	if (history->shrank && spans > 1)
		curve->kept[spans] = curve->kept[spans - 1] = curve->kept[spans - 2];
}

static uint64_t time_at(const struct curve *curve, int span)
{
	return MIN(curve->history->start_ns + ((uint64_t)span << curve->history->span_shift),
		   curve->end_ns);
}

static struct rises find_rises(const struct curve *curve, int from, double least)
{
	struct rises rises = { 0 };

	for (int span = from; span < curve->spans; span++) {
		if (curve->kept[span + 1] - curve->kept[span] <= least)
			continue;
		if (rises.count++)
			rises.longest_gap = MAX(rises.longest_gap, span - rises.last);
		else
			rises.first = span;
		rises.last = span;
	}
	return rises;
}

/* The last span is left out, as it is not over. */
static double given_back(const struct curve *curve, int from)
{
	double most = 0;

	for (int span = from; span < curve->spans - 1; span++)
		most = MAX(most, curve->history->floors[span] - curve->kept[span]);
	return most;
}

static bool goes_on(const struct curve *curve, const struct rises *rises)
{
	int length = rises->last + 1 - rises->first;
	int pause = curve->spans - 1 - rises->last;
	double early = curve->kept[rises->first + length / 2] - curve->kept[rises->first];
	double late = curve->kept[rises->last + 1] - curve->kept[rises->last + 1 - length / 2];

	return late >= MIN_LATE_TO_EARLY * early &&
	       pause <= MAX(length / 3.0, rises->longest_gap * 1.5);
}

static bool may_be_noise(const struct curve *curve, const struct rises *rises)
{
	double low = curve->kept[rises->first + 1], high = curve->kept[rises->last + 1];

	return high - low < MIN_DEVIATIONS * sqrt(curve->grain * (low + high));
}

static struct growth judge_from(const struct curve *curve, int from, uint64_t life_ns)
{
	double grown = curve->kept[curve->spans] - curve->kept[from];
	struct rises rises = find_rises(curve, from, grown * MIN_SHARE_OF_GROWTH);
	uint64_t since_ns = time_at(curve, rises.first + 1);
	uint64_t until_ns = time_at(curve, rises.last + 1);

	/* Looking further back for what was given back finds a saw's earlier tooth. */
	if (rises.count < MIN_RISES || until_ns - since_ns <= MIN_SHARE_OF_LIFE * life_ns ||
	    given_back(curve, from / 2) > MAX_SHARE_GIVEN_BACK * grown ||
	    may_be_noise(curve, &rises))
		return (struct growth){ .trend = TREND_LEVEL };
	return (struct growth){
		.trend = goes_on(curve, &rises) ? TREND_GROWING : TREND_LEVELLED,
		.bytes_per_s = (curve->kept[rises.last + 1] - curve->kept[rises.first + 1]) *
			       NS_PER_SEC / (until_ns - since_ns),
		.until_ns = until_ns,
	};
}

struct growth growth_judge(const struct history *history, uint64_t live_bytes, uint64_t start_ns,
			   uint64_t end_ns, double grain)
{
	struct history until_end = *history;
	struct curve curve = { &until_end, .end_ns = MAX(end_ns, history->changed_ns),
			       .grain = grain };
	uint64_t life_ns = curve.end_ns - MIN(start_ns, history->start_ns);
	float floors[HISTORY_SPANS];
	struct growth lately;

	if (!live_bytes || !history->floors || life_ns < MIN_LIFE_NS)
		return (struct growth){ .trend = TREND_LEVEL };
	until_end.floors = memcpy(floors, history->floors, sizeof(floors));
	history_note(&until_end, curve.end_ns, live_bytes, live_bytes);
	draw_curve(&curve, live_bytes);
	/* The later half alone shows a slow leak at a site that also made a large start. */
	lately = judge_from(&curve, curve.spans / 2, life_ns);
	return lately.trend == TREND_GROWING ? lately : judge_from(&curve, 0, life_ns);
}

struct growth growth_judge_earlier(const struct history *history, uint64_t live_bytes,
				   uint64_t start_ns, uint64_t at_ns, double grain)
{
	struct history until_then = *history;
	float floors[HISTORY_SPANS];

	if (!history->floors || at_ns >= history->changed_ns)
		return growth_judge(history, live_bytes, start_ns, at_ns, grain);
	if (at_ns < history->start_ns + (1ULL << history->span_shift))
		return (struct growth){ .trend = TREND_LEVEL };
	until_then.floors = memcpy(floors, history->floors, sizeof(floors));
	until_then.changed_ns = at_ns;
	until_then.last_span = (at_ns - history->start_ns) >> history->span_shift;
	/* That span's own floor may be from afterwards. */
	floors[until_then.last_span] = floors[until_then.last_span - 1];
	return growth_judge(&until_then, live_bytes, start_ns, at_ns, grain);
}

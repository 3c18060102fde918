#include "iobench/verdict.h"

#include <math.h>

#include "base/containers.h"
#include "base/units.h"

/* Runs on real devices scatter by some 10%, so smaller differences decide nothing. */
#define NEAR_BEST      0.9
#define SPLIT_SHORTENS 0.85
/* More reads in flight "help" if they gain a third of what they could, or half as much again. */
#define GAIN_SHARE  (1.0 / 3)
#define GAIN_ENOUGH 1.5

#define MB_PER_S(level) ((level)->bytes_per_s / 1e6)
/* Three digits at least, and no exponent. */
#define RATE(level) MB_PER_S(level) < 9.995 ? 2 : MB_PER_S(level) < 99.95, MB_PER_S(level)

/* A level cannot have had more readers than reads. */
static uint32_t readers(const struct bench_level *level)
{
	return MIN(level->shape.parallel, level->reads);
}

static const char *plural(uint32_t count)
{
	return count == 1 ? "" : "s";
}

const struct bench_level *bench_series_lowest(const struct bench_series *series)
{
	const struct bench_level *lowest = series->levels;

	array_for_each(level, series->levels)
		if (readers(level) < readers(lowest))
			lowest = level;
	return lowest;
}

struct landmarks {
	const struct bench_level *whole; /* unsplit, at the lowest concurrency */
	const struct bench_level *split;
	const struct bench_level *highest, *best, *knee;
};

static struct landmarks find_landmarks(const struct bench_series *series)
{
	const struct bench_level *lowest = bench_series_lowest(series);
	struct landmarks marks = {
		.whole = lowest->shape.split == 1 ? lowest : &series->recut,
		.split = lowest->shape.split == 1 ? &series->recut : lowest,
		.highest = lowest,
		.best = lowest,
	};

	array_for_each(level, series->levels) {
		if (readers(level) > readers(marks.highest))
			marks.highest = level;
		if (level->bytes_per_s > marks.best->bytes_per_s)
			marks.best = level;
	}
	marks.knee = marks.best;
	array_for_each(level, series->levels)
		if (level->bytes_per_s >= NEAR_BEST * marks.best->bytes_per_s &&
		    readers(level) < readers(marks.knee))
			marks.knee = level;
	return marks;
}

/*
 * Where the line through the two sizes' times meets size 0. Means, not medians: a throttle lets
 * most reads pass at once and holds up the rest.
 */
static double fixed_share(const struct bench_level *whole, const struct bench_level *resized)
{
	double ns_per_byte = (whole->mean_ns - resized->mean_ns) /
			     ((double)whole->shape.chunk - (double)resized->shape.chunk);

	return fmin(1, fmax(0, 1 - ns_per_byte * whole->shape.chunk / whole->mean_ns));
}

static void judge_bound(struct bench_verdict *verdict, const struct landmarks *marks,
			const struct bench_level *resized)
{
	const struct bench_level *whole = marks->whole;
	double headroom =
		(double)readers(marks->highest) * marks->highest->shape.split / readers(whole);
	double gain = marks->best->bytes_per_s / whole->bytes_per_s;
	bool scales = gain >= fmin(GAIN_ENOUGH, 1 + GAIN_SHARE * (headroom - 1));

	if (headroom <= 1 || !resized->reads) {
		verdict->bound_text = xstrdup("no verdict: it takes two levels of concurrency or "
					      "more, as in --parallel 1,2,4,8.");
		return;
	}
	verdict->fixed_share = fixed_share(whole, resized);
	if (verdict->fixed_share >= 0.5) {
		verdict->bound = BOUND_LATENCY;
		verdict->bound_text = xasprintf(
			"bound by latency. Of the %s that a read takes, %.0f%% is spent whatever "
			"its size, so %s.",
			units_duration(whole->mean_ns).text, 100 * verdict->fixed_share,
			scales ? "read larger chunks, or more at once" : "read larger chunks");
	} else if (scales) {
		verdict->bound = BOUND_STREAM_BANDWIDTH;
		verdict->bound_text = xasprintf(
			"bound by single-stream bandwidth. Whole reads, %u at a time, get "
			"%.*f MB/s; the storage delivers %.1f times that.",
			readers(whole), RATE(whole), gain);
	} else {
		verdict->bound = BOUND_DEVICE_BANDWIDTH;
		verdict->bound_text = xasprintf(
			"bound by device bandwidth. Whole reads, %u at a time, already "
			"get %.*f MB/s; the most seen was %.*f MB/s.",
			readers(whole), RATE(whole), RATE(gain > 1 ? marks->best : whole));
	}
}

static void judge_concurrency(struct bench_verdict *verdict, const struct landmarks *marks)
{
	uint32_t knee = readers(marks->knee);

	if (knee == readers(marks->highest) && verdict->bound == BOUND_DEVICE_BANDWIDTH) {
		verdict->concurrency_text =
			xasprintf("More readers still added a little (%.*f MB/s with %u); a higher "
				  "--parallel would show where that ends.",
				  RATE(marks->knee), knee);
		return;
	}
	if (knee == readers(marks->highest)) {
		verdict->concurrency_text =
			xasprintf("Throughput was still rising at %u readers (%.*f MB/s); a higher "
				  "--parallel may get more.",
				  knee, RATE(marks->knee));
		return;
	}
	verdict->saturation = knee;
	verdict->concurrency_text = xasprintf(
		"Nothing is gained past %u reader%s (%.*f MB/s, %s a read; with %u, %.*f MB/s and "
		"%s).",
		knee, plural(knee), RATE(marks->knee), units_duration(marks->knee->mean_ns).text,
		readers(marks->highest), RATE(marks->highest),
		units_duration(marks->highest->mean_ns).text);
}

static void judge_split(struct bench_verdict *verdict, const struct bench_level *whole,
			const struct bench_level *split)
{
	verdict->split_ratio = split->mean_ns / whole->mean_ns;
	/* One stall moves a mean, and a throttle's bursts a median, so both must agree. */
	verdict->split_shortens = verdict->split_ratio <= SPLIT_SHORTENS &&
				  split->median_ns <= SPLIT_SHORTENS * whole->median_ns;
	verdict->split_text =
		xasprintf("Splitting a read in %u %s it (%s split, %s whole).", split->shape.split,
			  verdict->split_shortens ? "shortens" : "does not clearly shorten",
			  units_duration(split->mean_ns).text, units_duration(whole->mean_ns).text);
}

struct bench_verdict bench_verdict_of(const struct bench_series *series)
{
	struct bench_verdict verdict = { .fixed_share = NAN, .split_ratio = NAN };
	struct landmarks marks = find_landmarks(series);

	if (series->unfit_because) {
		verdict.bound_text = xasprintf("no verdict: %s.", series->unfit_because);
		return verdict;
	}
	judge_bound(&verdict, &marks, &series->resized);
	if (readers(marks.highest) > readers(bench_series_lowest(series)))
		judge_concurrency(&verdict, &marks);
	if (series->recut.reads)
		judge_split(&verdict, marks.whole, marks.split);
	return verdict;
}

void bench_verdict_free(struct bench_verdict *verdict)
{
	free(verdict->bound_text);
	free(verdict->concurrency_text);
	free(verdict->split_text);
}

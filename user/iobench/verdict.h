/* What limits reads of one size, judged from the measurements alone. */
#pragma once

#include "iobench/level.h"

enum bench_bound {
	BOUND_UNKNOWN,
	BOUND_LATENCY,
	BOUND_STREAM_BANDWIDTH,
	BOUND_DEVICE_BANDWIDTH,
};

/* All that was measured for one chunk size. */
struct bench_series {
	struct bench_level *levels; /* stb_ds array, not empty */
	/* Comparisons, at the lowest concurrency. One that was not made has no reads. */
	struct bench_level resized; /* whole reads of a very different size */
	struct bench_level recut;   /* split if the levels were whole, else whole */
	/* Why the figures say nothing about a device, or NULL. */
	const char *unfit_because;
};

struct bench_verdict {
	enum bench_bound bound;
	uint32_t saturation; /* the concurrency past which nothing is gained; 0 if not reached */
	double fixed_share;  /* of a read's time, whatever its size; or NAN */
	double split_ratio;  /* a split read's time to a whole one's; or NAN */
	bool split_shortens;
	char *bound_text, *concurrency_text, *split_text; /* sentences; the last two may be NULL */
};

const struct bench_level *bench_series_lowest(const struct bench_series *series);
struct bench_verdict bench_verdict_of(const struct bench_series *series);
void bench_verdict_free(struct bench_verdict *verdict);

/* Tells a site that keeps growing from one that merely holds memory. */
#pragma once

#include "model/history.h"

/* Roughly the fewest that are told from noise, at a site that starts empty. */
#define GROWTH_LEAST_SAMPLES 25

enum trend {
	TREND_LEVEL,	/* allocated at once, or going up and down */
	TREND_LEVELLED, /* grew for a good while, then stopped */
	TREND_GROWING,
};

struct growth {
	enum trend trend;
	/* Unless it is level: */
	double bytes_per_s; /* while it grew */
	uint64_t until_ns;
};

/*
 * The site holds live_bytes at end_ns; its pool has been in use since start_ns. Where the levels
 * are estimates, a level's variance is `grain` times that level; else grain is 0.
 */
struct growth growth_judge(const struct history *history, uint64_t live_bytes, uint64_t start_ns,
			   uint64_t end_ns, double grain);
/* The same for a moment late in its history, at which it held live_bytes. */
struct growth growth_judge_earlier(const struct history *history, uint64_t live_bytes,
				   uint64_t start_ns, uint64_t at_ns, double grain);

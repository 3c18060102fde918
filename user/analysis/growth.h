/* Tells a site that keeps growing from one that merely holds memory. */
#pragma once

#include "model/history.h"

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

/* The site holds live_bytes at end_ns; its pool has been in use since start_ns. */
struct growth growth_judge(const struct history *history, uint64_t live_bytes, uint64_t start_ns,
			   uint64_t end_ns);
/* The same for a moment late in its history, at which it held live_bytes. */
struct growth growth_judge_earlier(const struct history *history, uint64_t live_bytes,
				   uint64_t start_ns, uint64_t at_ns);

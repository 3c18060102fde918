/* Prometheus's text format. docs/serve.md lists the metrics. */
#pragma once

#include <stdio.h>

#include "serve/keeper.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define METRICS_MAX_POOLS    1000 /* the largest */
#define METRICS_MAX_SITES    500

/* What the stream of events does not tell. */
struct metrics_tracer {
	const char *level;
	size_t processes;
	double overhead; /* these two are shares of a thread's time */
	double budget;	 /* 0: none */
	size_t backlog_bytes;
};

/* sites_per_pool: how many of each pool's largest sites get series. */
void metrics_print(const struct keeper *keeper, const struct metrics_tracer *tracer,
		   size_t sites_per_pool, FILE *out);

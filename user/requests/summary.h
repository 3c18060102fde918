/* Latencies of the selected requests, overall and per instance. */
#pragma once

#include <stdio.h>

#include "requests/request_set.h"

enum metric {
	METRIC_QUEUE_WAIT,
	METRIC_TTFT,
	METRIC_TPOT,
	METRIC_TOKEN_GAP,
	METRIC_END_TO_END,
	METRIC_ENGINE,
	METRIC_ROUTER_OVERHEAD,
	METRICS
};

/* What other requests' prefill cost one request, or a group of them. */
struct stall {
	int64_t lost_us; /* UNKNOWN without worker rows to judge by */
	int64_t decode_us;
	uint64_t shared_steps; /* decode steps in a batch with prefill */
	uint64_t missed_steps; /* the worker's steps that it sat out */
};

struct summary_group {
	const char *address; /* NULL for all instances together */
	uint64_t requests;
	uint64_t steps;
	int64_t output_tokens;
	int64_t *samples_ns[METRICS]; /* sorted stb arrays */
	struct stall stall;
};

struct summary {
	const struct request_set *set;
	struct span span;
	struct summary_group overall;
	struct summary_group *instances; /* stb array */
	struct request **slowest;	 /* stb array */
};

void summary_compute(struct summary *summary, const struct request_set *set, size_t slowest);
void summary_release(struct summary *summary);

/* UNKNOWN if its times do not give it. METRIC_TOKEN_GAP is not one number a request. */
int64_t summary_metric_ns(const struct request *request, enum metric metric);
struct stall summary_stall(const struct request *request);

void summary_print_text(const struct summary *summary, FILE *out);
void summary_print_json(const struct summary *summary, FILE *out);

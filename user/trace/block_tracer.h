/* Block I/O as events: every disk in sums, and the requests of chosen processes one by one. */
#pragma once

#include <stdint.h>

#include "events/event.h"

struct block_tracer;

struct block_tracer_options {
	struct event_sink sink; /* called only from block_tracer_poll() and block_tracer_stop() */
	uint64_t start_ns;	/* CLOCK_MONOTONIC of event time 0; 0: when the probes are live */
};

/* Call kernel_require_bpf() first. The probes are live when it returns. Logs its errors. */
int block_tracer_open(const struct block_tracer_options *options, struct block_tracer **out);
void block_tracer_close(struct block_tracer *tracer); /* NULL is fine */
uint64_t block_tracer_start_ns(const struct block_tracer *tracer);

/* The requests that this process submits from now on are delivered as EVENT_IO. */
int block_tracer_follow(struct block_tracer *tracer, uint32_t pid);
/* Those that it has already submitted still come. */
void block_tracer_forget(struct block_tracer *tracer, uint32_t pid);

/*
 * Call it every 10 to 50 ms; it never waits. Delivers the requests that have completed, and about
 * once a second EVENT_IO_INTERVAL and EVENT_LOSS. Once a process has been followed, only such
 * processes' requests count as losses: the stop tells of the others in a notice.
 */
void block_tracer_poll(struct block_tracer *tracer);
/* Detaches the probes and delivers the remainder. */
void block_tracer_stop(struct block_tracer *tracer);

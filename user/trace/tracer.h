/* Traces a set of processes and their block I/O, and delivers it all as one stream of events. */
#pragma once

#include "events/event.h"
#include "trace/probe_table.h"
#include "trace/survey.h"

#define TRACER_RING_SIZE  (32U << 20)
#define TRACER_MAX_STACKS 1000000
#define TRACER_MAX_MEMORY (2ULL << 30)

struct tracer_options {
	struct probe_table *table;
	size_t ring_size;
	uint32_t ring_shards; /* 0: by the number of CPUs */
	uint32_t max_stacks;
	bool force_perf_events;
	bool no_return_probes;
	bool no_children;
	bool io_only; /* no process will be added, so nothing is loaded for one */
	enum trace_level level;
	struct sample_option sample;
	bool no_syscall_tracepoints; /* at TRACE_HEAP, leave mmap alone */
	bool measures_overhead;	     /* needed for a budget */
	double max_overhead;	     /* a share of each thread's time; 0: any */
	uint64_t max_memory;	     /* our own */
};

struct tracer;

bool tracer_may_use_return_probes(const struct tracer_options *options);

/* Loads the probes. Call kernel_require_bpf() first. All of these log their errors. */
int tracer_open(const struct tracer_options *options, struct tracer **out);
void tracer_close(struct tracer *tracer);

int tracer_survey(struct tracer *tracer, pid_t pid, struct survey *survey);
/* Begins the stream. */
int tracer_start(struct tracer *tracer, const struct event_sink *sink);
/* `held`: it was launched, and waits wherever it gains new code. -ESRCH is not logged. */
int tracer_add(struct tracer *tracer, pid_t pid, enum trace_level level, bool held);

/* Call tracer_poll() when this is readable, and at least every TRACER_POLL_MS. */
#define TRACER_POLL_MS 10
int tracer_fd(const struct tracer *tracer);
/* Delivers what has happened so far, and probes new code and new children. */
void tracer_poll(struct tracer *tracer);
/* Whether a SIGURG that stopped this thread came from the loader probe. */
bool tracer_claim_signal(struct tracer *tracer, pid_t tid);

struct tracer_status {
	size_t processes;
	double overhead; /* the worst thread's share of time in probes, lately */
	bool is_between_windows;
	bool is_out_of_memory; /* it cannot keep to max_memory, and must be stopped */
};

struct tracer_status tracer_status(const struct tracer *tracer);
bool tracer_has_process(const struct tracer *tracer, pid_t pid);
/* Whether some code could not be probed after the start. */
bool tracer_has_failed(const struct tracer *tracer);
/* Stops the probes from acting. Their processes may then be let go. */
void tracer_freeze(struct tracer *tracer);
/* Delivers the rest and ends the stream. The probes are off when tracer_close() returns. */
void tracer_stop(struct tracer *tracer);

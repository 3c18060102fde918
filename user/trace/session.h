/* Tracing from start to finish: finds or launches the targets, and runs until it is time to stop.
 */
#pragma once

#include "trace/finder.h"
#include "trace/tracer.h"

struct budget_option {
	bool is_given; /* else 10% for a running process, and none for a command */
	double share;  /* of each thread's time; 0: off */
};

struct session_options {
	pid_t *pids;		      /* stb_ds array */
	char **command;		      /* or this */
	struct finder_options finder; /* or these */
	bool waits;		      /* having no target is no reason to stop */
	bool no_syscall_tracepoints;
	struct budget_option max_overhead;
	const char *user;
	bool no_hook;
	enum trace_level level;
	uint64_t duration_ns; /* 0: no limit */
	struct tracer_options tracer;
};

struct session;

/*
 * Does all that can fail for lack of a target, a privilege or a kernel feature, and nothing that a
 * target would notice. A command that cannot be run gives -ENOENT or the like. Logs its errors.
 */
int session_open(const struct session_options *options, struct session **out);
/* Sets the probes, and says so. */
int session_start(struct session *session, const struct event_sink *sink);
/* Traces for up to TRACER_POLL_MS. False on a stop signal, at the duration, or with no target left.
 */
bool session_step(struct session *session);
struct session_status {
	double overhead; /* the worst thread's share of time in probes, lately */
	const char *level;
	size_t processes;
	bool is_between_windows;
};

struct session_status session_status(const struct session *session);

/* Ends the stream, and takes the probes off. Fails if some code could not be probed. */
int session_stop(struct session *session);
/* Waits for a launched command, and returns its exit status; else 0. NULL is fine. */
int session_close(struct session *session);

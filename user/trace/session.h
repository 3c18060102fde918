/* Tracing from start to finish: finds or launches the targets, and runs until it is time to stop.
 */
#pragma once

#include "trace/tracer.h"

struct session_options {
	pid_t *pids;	/* stb_ds array */
	char **command; /* or this */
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
/* Ends the stream, and takes the probes off. Fails if some code could not be probed. */
int session_stop(struct session *session);
/* Waits for a launched command, and returns its exit status; else 0. NULL is fine. */
int session_close(struct session *session);

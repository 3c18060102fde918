/* The selected requests, their workers and their counters, as part of a Chrome trace. */
#pragma once

#include "output/chrome_writer.h"
#include "requests/request_set.h"

/* A process of a capture that is in the same trace. */
struct traced_process {
	int trace_pid; /* from chrome_process() */
	uint32_t pid;
	uint32_t inner_pid; /* in its own PID namespace; 0 if unknown */
	const char *host;
	const char *addresses; /* its IPv4 addresses, separated by blanks; may be NULL */
	int64_t start_ns;      /* Unix time of the tracing */
	int64_t end_ns;
};

void timeline_write(const struct request_set *set, struct chrome_writer *writer);

/*
 * The same, but a worker that was traced has its steps in its own process. Warns where that
 * cannot be, and logs an error if the requests have no wall-clock times.
 */
int timeline_write_beside(const struct request_set *set, struct chrome_writer *writer,
			  const struct traced_process *processes, size_t count);

/*
 * A program of tests/workloads under `tideline record`. Most tests need one line:
 *
 *	const cJSON *report = traced_finish(traced_attach(WORKLOAD("heap"), NULL));
 */
#pragma once

#include "tests/support/child.h"
#include "tests/support/results.h"

#define WORKLOAD(name, ...) ARGS(build_path("tests/workloads/" name), ##__VA_ARGS__)

struct traced {
	struct child *tracer;
	struct child *target; /* of a launched one, the tracer: they share input and output */
	const char *capture;
};

/* Starts a workload and waits until it is at its first checkpoint(). */
struct child *workload_start(const char *const *argv);
/* Lets it run to its next checkpoint(). */
void workload_step(struct child *workload);

/*
 * These return with the probes live and the workload at a checkpoint. options may be NULL.
 * Counts are exact on any machine: there is no overhead budget unless options set one.
 */
struct traced traced_attach(const char *const *workload, const char *const *options);
struct traced traced_attach_to(struct child *target, const char *const *options);
struct traced traced_launch(const char *const *workload, const char *const *options);

/* Lets the workload run to its end, expects status 0 of both, and returns the report. */
const cJSON *traced_finish(struct traced traced);
/* Stops the tracer as Ctrl-C does, and returns the report. The target stays. */
const cJSON *traced_interrupt(struct traced traced);

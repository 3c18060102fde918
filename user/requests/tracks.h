/* The parts of a timeline. `pids` has each instance's process in the trace, by its index. */
#pragma once

#include "output/chrome_writer.h"
#include "requests/request_set.h"

/* Router, schedule, total, prefill and decode, for each trajectory. They sort from 1 upwards. */
void tracks_of_trajectories(const struct request_set *set, struct chrome_writer *writer,
			    const int *pids);
/* A worker's steps with their parts inside, at the top of a process. */
void track_of_worker(const struct request_set *set, struct chrome_writer *writer,
		     const struct worker *worker, int pid);
/* Batch size, tokens, and running and queued requests, for each instance that is shown. */
void tracks_of_counters(const struct request_set *set, struct chrome_writer *writer,
			const int *pids);

/* What a worker's row says about the whole batch, as arguments of the current slice. */
void tracks_add_step_args(struct chrome_writer *writer, const struct step *step);

/* An argument of value / 10^decimals, left out if it is unknown. */
static inline void tracks_add_arg(struct chrome_writer *writer, const char *key, int64_t value,
				  int decimals)
{
	if (known(value))
		chrome_arg_fixed(writer, key, value, decimals);
}

static inline void tracks_add_slice(struct chrome_writer *writer, struct chrome_track track,
				    const char *category, const char *name, struct span span)
{
	chrome_slice(writer, track, category, name, us_to_ns(span.start_us), us_to_ns(span.end_us));
}

static inline struct chrome_track tracks_take_lane(struct chrome_lanes *lanes, struct span span)
{
	return chrome_lanes_take(lanes, us_to_ns(span.start_us), us_to_ns(span.end_us));
}

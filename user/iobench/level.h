/* One row of results: reads of one size at one concurrency. */
#pragma once

#include "iobench/load.h"

/* A figure that is not known is NAN. */
struct bench_level {
	struct bench_shape shape;
	bool is_comparison; /* made for the verdict, not asked for */
	uint64_t reads;
	double median_ns, mean_ns, p90_ns, p99_ns;
	double wall_ns;
	double bytes_per_s;  /* of what was asked for, without padding */
	double device_bytes; /* that this process had read from block devices */
	double cpu_share;    /* of all the CPUs that this process may use */
	double request_mean_ns;
	double requests_per_read;
};

int bench_level_measure(const struct bench_engine *engine, const struct bench_job *job,
			struct bench_level *level);
/* Sets the count and the latency figures. Sorts latencies_ns, an stb_ds array. */
void bench_level_summarise(struct bench_level *level, uint64_t *latencies_ns);
/* Whether the device is known to have delivered clearly less than was read. */
bool bench_level_missed_device(const struct bench_level *level, const struct bench_file *file);

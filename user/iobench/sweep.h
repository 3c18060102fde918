/* A whole run of `iobench`: each chunk size at each concurrency, and what a verdict needs. */
#pragma once

#include "iobench/verdict.h"

struct bench_sweep;

struct bench_options {
	const char *path;
	uint64_t *chunks; /* stb_ds arrays, not empty */
	uint64_t *parallels;
	uint32_t split;
	uint64_t reads; /* of each level; 0: as many as fill level_ns */
	uint64_t level_ns;
	uint64_t max_memory;
	bool buffered;
	bool huge_pages;
	const struct bench_engine *engine;
	const atomic_bool *stop;
	/* Told of each level as it ends, comparisons too. May be NULL. */
	void (*on_level)(const struct bench_sweep *sweep, const struct bench_level *level);
};

/* Read, but never set, outside this module. */
struct bench_sweep {
	struct bench_options options;
	struct bench_file *file;
	struct bench_series *series; /* stb_ds array, one for each chunk size that was reached */
	const char **notes;	     /* stb_ds array: what a reader of the figures must know */
	uint32_t levels_done;
	struct bench_watch *watch; /* NULL where requests cannot be traced */
	bool interrupted;
};

/* Refuses at once, with the remedy, whatever would fail at a later level. */
int bench_sweep_new(const struct bench_options *options, struct bench_sweep **out);
int bench_sweep_run(struct bench_sweep *sweep);
void bench_sweep_free(struct bench_sweep *sweep); /* NULL is fine */

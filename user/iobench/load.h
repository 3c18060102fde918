/*
 * The reads of one level, as an engine sees them. There is a lane for each concurrent reader. A
 * lane reads one chunk after another, each as one or more pieces that are in flight together.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "iobench/buffers.h"
#include "iobench/offsets.h"

#define BENCH_MAX_READS	    10000000 /* of a level, which keeps every latency */
#define BENCH_MAX_IN_FLIGHT 4096

struct bench_shape {
	uint64_t chunk;
	uint32_t parallel;
	uint32_t split;
};

/* A level ends when it has had both its reads and its time, or is told to stop. */
struct bench_job {
	const struct bench_file *file;
	struct bench_offsets *offsets;
	struct bench_shape shape;
	uint64_t min_reads;
	uint64_t min_ns;
	bool huge_pages;
	const atomic_bool *stop;
};

/* What is left to read of a piece. */
struct bench_piece {
	struct bench_lane *lane;
	char *buffer;
	uint64_t offset;
	uint64_t length; /* to ask for */
	uint64_t needed; /* less than that by the padding of a direct read */
};

struct bench_lane {
	struct bench_load *load;
	struct bench_piece *pieces;
	char *buffer;
	uint64_t offset;
	uint64_t began_ns;
	uint64_t ended_ns;
	uint64_t *latencies_ns;
} __attribute__((aligned(64))); /* lanes on different CPUs share no cache line */

struct bench_load {
	struct bench_job job;
	struct bench_lane *lanes;
	struct bench_buffers buffers; /* of every lane */
	_Atomic uint64_t began_ns;
	_Atomic uint64_t reads_begun;
	atomic_int error;
};

struct bench_engine {
	const char *name;
	/* Runs every lane to its end. Failures go to bench_load_fail(). */
	void (*run)(struct bench_load *load);
};

extern const struct bench_engine bench_threads, bench_io_uring;

uint64_t bench_buffer_bytes(const struct bench_file *file, const struct bench_shape *shape);
int bench_load_new(const struct bench_job *job, struct bench_load **out);
void bench_load_free(struct bench_load *load);
/* Ends the level. Only the first failure is logged. */
void bench_load_fail(struct bench_load *load, int err, const char *action);

/* Lays out the pieces of the lane's next chunk and starts its clock; false if the level is over. */
bool bench_lane_begin(struct bench_lane *lane);
void bench_lane_end(struct bench_lane *lane);
/* Takes a read's result, bytes or -errno. True if there is more of the piece to read. */
bool bench_piece_advance(struct bench_piece *piece, ssize_t result);

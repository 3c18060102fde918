/* What happened when in one capture, thinned to a size that a viewer can draw. */
#pragma once

#include "model/state.h"
#include "output/thinning.h"

#define CHRONICLE_MAX_SLICES   200000
#define CHRONICLE_MAX_MARKS    50000
#define CHRONICLE_MAX_REQUESTS 20000

struct chronicle_slice {
	uint64_t weight;
	uint32_t process; /* index in the model */
	struct slice slice;
};

struct chronicle_request {
	uint64_t weight;
	uint32_t process;
	uint32_t tid;
	uint64_t completed_ns;
	struct event_io io;
};

struct chronicle_pool {
	const struct pool *key;
	struct series live;
	struct series live_error; /* of a sampled heap */
	struct series reserved;
	struct series own_count;
};

/* All requests of a process to a disk, also those that were not kept. */
struct chronicle_disk {
	uint32_t disk;
	struct bins requests;
};

struct chronicle_process {
	struct series rss;
	struct series anonymous_rss;
	struct bins slices; /* all of them, by their end */
	struct bins marks;
	struct chronicle_disk *disks;
};

/* Arrays and maps are from base/containers.h. */
struct chronicle {
	struct model *model;
	struct chronicle_process *processes; /* indexed as the model's */
	struct chronicle_pool *pools;	     /* a hash map */
	ptrdiff_t recent_pool;
	struct sieve slices;   /* by process, thread and start; outer ones first */
	struct sieve marks;    /* likewise */
	struct sieve requests; /* by process, disk and start */
};

/* Logs its errors. */
int chronicle_load(const char *capture_path, struct chronicle **out);
void chronicle_free(struct chronicle *chronicle); /* NULL is fine */

/* From issue to completion. One that was issued before the capture starts at 0. */
static inline uint64_t chronicle_request_start_ns(const struct chronicle_request *request)
{
	return request->io.device_ns < request->completed_ns
		       ? request->completed_ns - request->io.device_ns
		       : 0;
}

/* Block requests summed: what the probes count in the kernel, and what the tables show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/histogram.h"
#include "bpf/block.h"
#include "events/event.h"

enum io_owner_kind {
	IO_OWNER_PROCESS,
	IO_OWNER_CGROUP,
	IO_OWNER_KERNEL,  /* no process submitted them: writeback, a journal */
	IO_OWNER_UNKNOWN, /* submitted before tracing began, or in another PID namespace */
	IO_OWNER_ANYONE,  /* all of the device's */
};

struct io_owner {
	uint32_t kind;	    /* enum io_owner_kind */
	uint32_t pid;	    /* of a process, else 0 */
	const char *name;   /* its command, or the kernel's activity; may be empty */
	const char *cgroup; /* a path; NULL unless requests are told apart by it */
};

struct io_row {
	const char *device;
	uint32_t op;	   /* enum io_op */
	const char *flags; /* "sync,meta"; NULL unless requests are told apart by their flags */
	struct io_owner owner;

	uint64_t bytes;
	uint64_t errors;
	struct histogram device_ns; /* its count is the number of requests */
	struct histogram queue_ns;  /* of those whose time in the queue is known */
	struct histogram total_ns;  /* both together; empty unless it was asked for */

	bool has_pattern; /* the rest is known: a capture does not hold it */
	uint64_t sequential;
	uint64_t requeued;
	uint64_t sizes[BLOCK_SIZE_CLASSES];
};

/* One request. */
struct io_request {
	const char *device;
	uint32_t op;
	struct io_owner owner;
	uint32_t tid;
	bool failed;
	uint64_t sector; /* of the whole disk */
	uint64_t bytes;
	uint64_t queue_ns; /* 0 if it is unknown, or there is no queue */
	uint64_t device_ns;
	uint64_t completed_ns; /* CLOCK_MONOTONIC */
};

static inline const char *io_op_name(enum io_op op)
{
	static const char *const names[IO_OPS] = { "read", "write", "flush", "discard", "other" };

	return names[op];
}

/* The largest request of a class. */
static inline uint64_t io_size_class_limit(unsigned int size_class)
{
	return size_class < BLOCK_SIZE_CLASSES - 1 ? 1ULL << (BLOCK_SMALLEST_SIZE_BITS + size_class)
						   : UINT32_MAX;
}

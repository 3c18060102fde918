/* The block probes, loaded and attached: their sums as rows, and chosen requests one by one. */
#pragma once

#include "events/io_row.h"
#include "target/disk.h"
#include "target/disk_cgroup.h"

/* The name of the kernel's activity when it submits what a cgroup's I/O limit had held back. */
#define BLOCK_THROTTLED "throttled"

struct block_probes;

struct block_probes_options {
	enum block_grouping grouping;
	bool by_flags;
	bool with_total;
	bool with_pattern;

	const struct disk *disks; /* an array; NULL for every disk. It must outlive the probes */
	struct disk_cgroups *cgroups; /* likewise; needed to group or filter by cgroup */
	uint64_t cgroup;	      /* count only this one and its descendants; 0: all */
	bool only_followed;
	/*
	 * Spares every request the probe on bios until the host has a volume. Should a new one's
	 * first bios outrun the probe, they count as lost.
	 */
	bool bios_on_demand;
	bool small_tables; /* for a tracer that has other probes' memory to find too */

	/* Which requests go to on_request: of followed processes, and those this slow if not 0. */
	bool send_followed;
	uint64_t slow_ns;

	/* A row comes in many parts, which the receiver adds up. Both last only for the call. */
	void (*on_row)(void *context, const struct io_row *part);
	void (*on_request)(void *context, const struct io_request *request);
	void *context;
};

/* What is not in the rows. */
struct block_gaps {
	uint64_t lost[LOSS_CAUSES];
	uint64_t lost_of_followed[LOSS_CAUSES]; /* a part of those */
	uint64_t begun_too_early;		/* completed while tracing, but issued before */
};

/* Call kernel_require_bpf() first. Each function that can fail logs its errors. */
int block_probes_open(const struct block_probes_options *options, struct block_probes **out);
void block_probes_detach(struct block_probes *probes);
void block_probes_close(struct block_probes *probes); /* NULL is fine */

int block_probes_follow(struct block_probes *probes, uint32_t pid);
void block_probes_forget(struct block_probes *probes, uint32_t pid);

/* Calls on_request for each that waits. Call it at least every 50 ms. */
void block_probes_drain(struct block_probes *probes);

/*
 * Ends an interval, which should last about a second at most. It waits some 20 ms for probes that
 * are running, so it may be called on another thread, beside anything but collect and close.
 */
int block_probes_turn(struct block_probes *probes);
/* After each turn: passes that interval to on_row, and adds what it lacks to gaps. */
void block_probes_collect(struct block_probes *probes, struct block_gaps *gaps);

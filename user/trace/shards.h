/* The rings that a large host's CPUs get beside the event ring. */
#pragma once

#include "trace/ring.h"

struct shard_plan {
	uint32_t count;
	uint32_t cpus_each; /* neighbours; after the last shard comes the first again */
	size_t size;
};

/* `wanted` of them, or with 0 what suits that many CPUs. Together no larger than the ring. */
struct shard_plan shards_plan(uint32_t wanted, uint32_t cpus, size_t ring_size);
/* The descriptor of a new, empty shard, or -errno. */
int shards_create_one(const struct shard_plan *plan);
/* Fills the probes' array of shards, and `rings` with their readers. Logs its errors. */
int shards_open(const struct shard_plan *plan, int array_fd, struct ring **rings);

#include "trace/shards.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "bpf/wire.h"
#include "trace/kernel.h"

#define CPUS_PER_SHARD	  8
#define SHARDS_PER_RING	  16 /* at least; what overflows a shard has the ring */
#define COARSEST_CLOCK_NS 100

/* Only their times order the records of two rings. */
static bool clock_is_fine(void)
{
	struct timespec step;

	return clock_getres(CLOCK_MONOTONIC, &step) == 0 && step.tv_nsec <= COARSEST_CLOCK_NS;
}

struct shard_plan shards_plan(uint32_t wanted, uint32_t cpus, size_t ring_size)
{
	size_t page = getpagesize();
	struct shard_plan plan = { wanted ?: howmany(cpus, CPUS_PER_SHARD),
				   .size = MAX(ring_size / SHARDS_PER_RING, page) };

	plan.count = MIN(plan.count, MIN(MAX_SHARDS, ring_size / page));
	if (plan.count < 2 || !clock_is_fine())
		return (struct shard_plan){ .cpus_each = 1, .size = page };
	while (plan.count * plan.size > ring_size)
		plan.size /= 2;
	plan.cpus_each = howmany(cpus, plan.count);
	return plan;
}

int shards_create_one(const struct shard_plan *plan)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "shard", 0, 0, plan->size, NULL);
}

struct opening {
	const struct shard_plan *plan;
	int array_fd;
	uint32_t index;
	struct ring **ring;
	pthread_t thread;
	int err;
};

static void *open_one(void *context)
{
	struct opening *opening = context;
	int fd = shards_create_one(opening->plan);

	opening->err =
		fd < 0 ? fd : bpf_map_update_elem(opening->array_fd, &opening->index, &fd, BPF_ANY);
	opening->err = opening->err ?: ring_open(fd, opening->plan->size, opening->ring);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/* Side by side, as each change to an array of maps waits for a grace period. */
int shards_open(const struct shard_plan *plan, int array_fd, struct ring **rings)
{
	struct opening openings[MAX_SHARDS];
	uint32_t started = 0;
	int err = 0;

	while (started < plan->count && !err) {
		struct opening *opening = &openings[started];

		*opening = (struct opening){ plan, array_fd, started, .ring = &rings[started] };
		err = -pthread_create(&opening->thread, NULL, open_one, opening);
		started += !err;
	}
	for (uint32_t i = 0; i < started; i++) {
		pthread_join(openings[i].thread, NULL);
		err = err ?: openings[i].err;
	}
	return err ? kernel_load_failed(err, "memory") : 0;
}

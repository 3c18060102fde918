#include "iobench/watch.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "target/disk.h"
#include "trace/block_tracer.h"
#include "trace/kernel.h"

#define POLL_NS (10 * NS_PER_MS)
/* The file system's own reads, of extent trees for one, may be counted on one side only. */
#define BYTES_TOLERANCE 0.01

struct request_sum {
	uint64_t count, bytes, device_ns;
};

struct bench_watch {
	struct block_tracer *tracer;
	struct disk *disks;
	uint32_t *disk_ids; /* as the tracer numbers them */
	struct request_sum sum;
	pthread_t poller;
	bool polling;
	sem_t level_over;
};

/* Under a stacked device each read is seen twice, so only the file's own device counts. */
static void take_event(void *context, const struct event *event)
{
	struct bench_watch *watch = context;

	if (event->kind == EVENT_DISK) {
		array_for_each(disk, watch->disks)
			if (!strcmp(disk->whole_name, event->disk.name))
				arrput(watch->disk_ids, event->disk.id);
	} else if (event->kind == EVENT_IO && event->io.op == IO_READ) {
		array_for_each(id, watch->disk_ids) {
			if (*id != event->io.disk)
				continue;
			watch->sum.count++;
			watch->sum.bytes += event->io.bytes;
			watch->sum.device_ns += event->io.device_ns;
			break;
		}
	}
}

static bool may_trace(void)
{
	for (const struct requirement *need = kernel_requirements; need->name; need++)
		if (!need->is_met()) {
			log_debug("block requests are not traced: %s", need->remedy);
			return false;
		}
	return kernel_require_bpf() == 0;
}

struct bench_watch *bench_watch_open(const struct bench_file *file)
{
	struct block_tracer_options options = { .start_ns = clock_now_ns() };
	struct bench_watch *watch;
	char *why_not = NULL;

	if (file->storage != STORAGE_BLOCK || !may_trace())
		return NULL;
	watch = xcalloc(1, sizeof(*watch));
	sem_init(&watch->level_over, 0, 0);
	options.sink = (struct event_sink){ take_event, watch };
	if (!disk_find(file->path, &watch->disks, &why_not) &&
	    !block_tracer_open(&options, &watch->tracer) &&
	    !block_tracer_follow(watch->tracer, getpid()))
		return watch;
	log_info("going on without the device's own latency%s%s", why_not ? ": " : "",
		 why_not ?: "");
	free(why_not);
	bench_watch_close(watch);
	return NULL;
}

void bench_watch_close(struct bench_watch *watch)
{
	if (!watch)
		return;
	block_tracer_close(watch->tracer);
	arrfree(watch->disks);
	arrfree(watch->disk_ids);
	free(watch);
}

static void *poll_requests(void *argument)
{
	struct bench_watch *watch = argument;
	struct timespec deadline;

	do {
		uint64_t next_ns = clock_now_ns() + POLL_NS;

		deadline = (struct timespec){ next_ns / NS_PER_SEC, next_ns % NS_PER_SEC };
		block_tracer_poll(watch->tracer);
	} while (sem_clockwait(&watch->level_over, CLOCK_MONOTONIC, &deadline));
	return NULL;
}

void bench_watch_begin(struct bench_watch *watch)
{
	if (!watch)
		return;
	block_tracer_poll(watch->tracer);
	watch->sum = (struct request_sum){ 0 };
	watch->polling = pthread_create(&watch->poller, NULL, poll_requests, watch) == 0;
}

void bench_watch_end(struct bench_watch *watch, struct bench_level *level)
{
	const struct request_sum *sum;

	if (!watch)
		return;
	if (watch->polling) {
		sem_post(&watch->level_over);
		pthread_join(watch->poller, NULL);
	}
	block_tracer_poll(watch->tracer);
	sum = &watch->sum;
	if (sum->count &&
	    fabs(sum->bytes - level->device_bytes) <= BYTES_TOLERANCE * level->device_bytes) {
		level->requests_per_read = (double)sum->count / level->reads;
		level->request_mean_ns = (double)sum->device_ns / sum->count;
	}
}

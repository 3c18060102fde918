#include "trace/code_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"

#define BYTES_PER_CPU (64 * 1024)

/* Each ends with its time. */
struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char path[];
};

struct code_watch {
	int map_fd;
	struct perf_buffer *buffers;
	struct code_change *changes; /* they own their strings */
	bool lost;
};

static enum bpf_perf_event_ret collect(void *context, int cpu __attribute__((unused)),
				       struct perf_event_header *header)
{
	const struct mmap2_record *map = (void *)header;
	const struct comm_record *comm = (void *)header;
	struct code_watch *watch = context;
	struct code_change change = { .pid = comm->pid, .tid = comm->tid };

	memcpy(&change.time_ns, (char *)header + header->size - sizeof(uint64_t), sizeof(uint64_t));
	if (header->type == PERF_RECORD_COMM) {
		change.thread_name = xstrdup(comm->name);
		arrput(watch->changes, change);
	} else if (header->type == PERF_RECORD_MMAP2) {
		char *path = xstrdup(map->path);

		mapping_trim_path(path);
		change.mapping = (struct mapping){ map->start,	map->start + map->size,
						   map->offset, map->inode,
						   true,	.path = path };
		arrput(watch->changes, change);
	} else if (header->type == PERF_RECORD_LOST) {
		watch->lost = true;
	}
	return LIBBPF_PERF_EVENT_CONT;
}

int code_watch_open(struct code_watch **out)
{
	struct code_watch *watch = xcalloc(1, sizeof(*watch));
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT, /* counts nothing, and libbpf's map takes it */
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};

	watch->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "code_watch", sizeof(int),
				       sizeof(int), libbpf_num_possible_cpus(), NULL);
	watch->buffers = perf_buffer__new_raw(watch->map_fd, BYTES_PER_CPU / getpagesize(), &attr,
					      collect, watch, NULL);
	if (!watch->buffers) {
		int err = log_errno(
			"cannot open a perf event; it takes CAP_SYS_ADMIN where kernel.perf_event_paranoid is above 2");

		code_watch_close(watch);
		return err;
	}
	*out = watch;
	return 0;
}

void code_watch_close(struct code_watch *watch)
{
	if (!watch)
		return;
	perf_buffer__free(watch->buffers);
	close(watch->map_fd);
	arrfree(watch->changes);
	free(watch);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct code_change *)a)->time_ns,
		       ((const struct code_change *)b)->time_ns);
}

bool code_watch_poll(struct code_watch *watch,
		     void (*deliver)(void *context, const struct code_change *change),
		     void *context)
{
	watch->lost = false;
	perf_buffer__consume(watch->buffers);
	array_sort(watch->changes, compare_times);
	array_for_each(change, watch->changes) {
		deliver(context, change);
		free((char *)change->thread_name);
		free((char *)change->mapping.path);
	}
	array_clear(watch->changes);
	return !watch->lost;
}

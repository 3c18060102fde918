#include "iobench/level.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/containers.h"

#define DEVICE_SHARE_MIN 0.98

/* The process's own count, so that other users of the disk change nothing. */
static double bytes_read_from_devices(void)
{
	FILE *counters = fopen("/proc/self/io", "re");
	double bytes = NAN;
	char line[64];

	if (!counters)
		return NAN;
	while (fgets(line, sizeof(line), counters))
		sscanf(line, "read_bytes: %lf", &bytes);
	fclose(counters);
	return bytes;
}

static int usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}

static int compare_ns(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* By nearest rank. With no sample above it, it would only be the maximum by another name. */
static double percentile(const uint64_t *sorted, uint64_t count, unsigned int percent)
{
	uint64_t rank = howmany(count * percent, 100);

	return rank < count ? sorted[rank - 1] : NAN;
}

void bench_level_summarise(struct bench_level *level, uint64_t *latencies_ns)
{
	uint64_t count = arrlenu(latencies_ns);
	double sum = 0;

	level->reads = count;
	if (!count)
		return;
	array_sort(latencies_ns, compare_ns);
	array_for_each(ns, latencies_ns)
		sum += *ns;
	level->mean_ns = sum / count;
	level->median_ns = (latencies_ns[(count - 1) >> 1] + latencies_ns[count >> 1]) / 2.0;
	level->p90_ns = percentile(latencies_ns, count, 90);
	level->p99_ns = percentile(latencies_ns, count, 99);
}

static void gather(struct bench_level *level, struct bench_load *load)
{
	uint64_t *latencies_ns = NULL, ended_ns = 0;

	for (uint32_t i = 0; i < level->shape.parallel; i++) {
		struct bench_lane *lane = &load->lanes[i];

		array_for_each(ns, lane->latencies_ns)
			arrput(latencies_ns, *ns);
		arrfree(lane->latencies_ns);
		ended_ns = MAX(ended_ns, lane->ended_ns);
	}
	bench_level_summarise(level, latencies_ns);
	arrfree(latencies_ns);
	level->wall_ns = ended_ns - load->began_ns;
	level->bytes_per_s = 1e9 * level->reads * level->shape.chunk / level->wall_ns;
}

int bench_level_measure(const struct bench_engine *engine, const struct bench_job *job,
			struct bench_level *level)
{
	struct bench_load *load;
	double device_bytes;
	uint64_t cpu_ns;
	int err;

	err = bench_load_new(job, &load);
	if (err)
		return err;
	device_bytes = bytes_read_from_devices();
	cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	engine->run(load);
	cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
	device_bytes = bytes_read_from_devices() - device_bytes;

	*level = (struct bench_level){
		.shape = job->shape,
		.device_bytes = job->file->storage == STORAGE_BLOCK ? device_bytes : NAN,
		.request_mean_ns = NAN,
		.requests_per_read = NAN,
	};
	gather(level, load);
	level->cpu_share = cpu_ns / level->wall_ns / usable_cpus();
	err = load->error;
	bench_load_free(load);
	return err;
}

bool bench_level_missed_device(const struct bench_level *level, const struct bench_file *file)
{
	return !file->compressed &&
	       level->device_bytes < DEVICE_SHARE_MIN * level->reads * level->shape.chunk;
}

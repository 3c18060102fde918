/*
 * malloc_pairs THREADS SECONDS: for each line of input, calls malloc and free flat out under a
 * stack of 16 frames, and prints the number of pairs and the time that one took.
 */
#include "tests/workloads/workload.h"

#include <time.h>

#define BATCH 1000
/* With churn() and the thread's two frames in libc. */
#define DEPTH 13

static double seconds;
static long pairs;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

SITE static void descend(int depth)
{
	char locals[64];

	if (depth > 1)
		descend(depth - 1);
	else
		for (size_t i = opaque(0); i < BATCH; i++)
			free(keep(malloc(16 + i % 32 * 8)));
	keep(locals);
}

SITE static void *churn(void *index)
{
	double end = now() + seconds;

	while (now() < end) {
		descend(DEPTH);
		__atomic_add_fetch(&pairs, BATCH, __ATOMIC_RELAXED);
	}
	return index;
}

int main(int argc, char **argv)
{
	char line[64];
	long threads;

	REQUIRE(argc == 3);
	threads = atol(argv[1]);
	seconds = atof(argv[2]);
	while (checkpoint()) {
		double start = now();

		pairs = 0;
		run_threads(threads, churn);
		snprintf(line, sizeof(line), "%ld %.1f\n", pairs,
			 (now() - start) * 1e9 * (double)threads / (double)pairs);
		say(line);
	}
	return 0;
}

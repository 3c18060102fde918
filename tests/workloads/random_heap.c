/*
 * random_heap THREADS BLOCKS CALLS: allocates BLOCKS blocks of random sizes at the first line of
 * input. At each further one, its threads replace blocks picked at random, CALLS in all.
 */
#include "tests/workloads/workload.h"

static void **blocks;
static long threads, share, calls;
static unsigned int seeds[64];

static void *random_block(unsigned int *seed)
{
	return keep(malloc(1 + rand_r(seed) % (16 << rand_r(seed) % 8)));
}

SITE static void *fill(void *index)
{
	for (long i = 0; i < share; i++)
		blocks[(long)index * share + i] = random_block(&seeds[(long)index]);
	return NULL;
}

SITE static void *replace(void *index)
{
	unsigned int *seed = &seeds[(long)index];

	for (long i = 0; i < calls / threads; i++) {
		void **block = &blocks[(long)index * share + rand_r(seed) % share];

		free(*block);
		*block = random_block(seed);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 4);
	threads = atol(argv[1]);
	share = atol(argv[2]) / threads;
	calls = atol(argv[3]);
	REQUIRE(threads <= 64 && (blocks = calloc(threads * share, sizeof(*blocks))));
	for (long i = 0; i < threads; i++)
		seeds[i] = i;
	for (int round = 0; checkpoint(); round++)
		run_threads(threads, round ? replace : fill);
	return 0;
}

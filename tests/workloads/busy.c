/*
 * busy THREADS [LEAK_EVERY]: allocates flat out and checks every block, leaking one now and then.
 * For each line of input, prints the rounds done so far.
 */
#include "tests/workloads/workload.h"

#define HELD 64

static struct {
	volatile long rounds;
} __attribute__((aligned(64))) counts[64];
static long leak_every;

SITE static void leaks(void)
{
	keep(malloc(24));
}

SITE static long *borrows(long round)
{
	long *block = keep(malloc(16 + round % 8 * 16));

	*block = round;
	return block;
}

static void *work(void *index)
{
	long *held[HELD] = { 0 };

	for (long round = 0;; round++) {
		long **block = &held[round % HELD];

		REQUIRE(!*block || **block == round - HELD);
		free(*block);
		*block = borrows(round);
		if (leak_every && round % leak_every == 0)
			leaks();
		counts[(long)index].rounds = round;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = strtol(argv[1], NULL, 10);
	pthread_t thread;

	leak_every = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	REQUIRE(threads <= 64);
	for (long i = 0; i < threads; i++)
		REQUIRE(!pthread_create(&thread, NULL, work, (void *)i));
	while (checkpoint()) {
		long rounds = 0;

		for (long i = 0; i < threads; i++)
			rounds += counts[i].rounds;
		dprintf(STDOUT_FILENO, "%ld rounds\n", rounds);
	}
	return 0;
}

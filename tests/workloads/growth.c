/* For two seconds: one site leaks, one holds a cache, one churns, one swells and drains. */
#include "tests/workloads/workload.h"

#define TICKS 100

SITE static void fill_cache(void)
{
	for (size_t i = opaque(64); i > 0; i--)
		keep(malloc(65536));
}

SITE static void leak_steadily(void)
{
	keep(malloc(10000));
}

SITE static void *churn(void *previous)
{
	free(previous);
	return keep(malloc(30000));
}

SITE static void swell_and_drain(int tick)
{
	static void *queue[TICKS / 2];

	if (tick < TICKS / 2)
		queue[tick] = keep(malloc(20000));
	else
		free(queue[tick - TICKS / 2]);
}

int main(void)
{
	void *buffer = NULL;

	checkpoint();
	fill_cache();
	for (int tick = 0; tick < TICKS; tick++) {
		leak_steadily();
		buffer = churn(buffer);
		swell_and_drain(tick);
		usleep(20000);
	}
	return 0;
}

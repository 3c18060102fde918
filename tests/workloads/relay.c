/* Threads on every CPU pass a few addresses round: what one frees, another is given at once. */
#include "tests/workloads/workload.h"

#include <malloc.h>
#include <sched.h>

#define UNCACHED_SIZE 2000 /* too large for a thread's own cache */
#define THREADS	      32
#define MOVE_EVERY    8

static void *baton;
static cpu_set_t allowed;

static void move_to(long nth)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	nth %= CPU_COUNT(&allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && nth-- == 0)
			CPU_SET(cpu, &one);
	REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
}

SITE static void *leak_amid_relay(void)
{
	return keep(malloc(UNCACHED_SIZE));
}

SITE static void *relay(void *index)
{
	for (long i = 0; i < scaled(2000); i++) {
		if (i % MOVE_EVERY == 0)
			move_to((long)index + i / MOVE_EVERY * 7);
		free(__atomic_exchange_n(&baton, keep(malloc(UNCACHED_SIZE)), __ATOMIC_ACQ_REL));
		if (i % 10 == 0)
			leak_amid_relay();
	}
	return index;
}

int main(void)
{
	mallopt(M_ARENA_MAX, 1);
	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	checkpoint();
	run_threads(THREADS, relay);
	free(baton);
	return 0;
}

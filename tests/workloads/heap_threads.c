/* Threads that allocate side by side. The main thread only starts them. */
#include "tests/workloads/workload.h"

#include <malloc.h>

#define SLOTS 16

static void *slots[SLOTS];
static pthread_barrier_t released;

/* A calloc that calls malloc, as musl's does and glibc's does not. */
SITE void *calloc(size_t count, size_t size)
{
	void *block = keep(malloc(count * size));

	return block ? memset(block, 0, count * size) : NULL;
}

SITE static void *leak_by_nested_calloc(void *index)
{
	keep(calloc(10, 33));
	return index;
}

SITE static void *leak_small(void *index)
{
	for (long i = scaled(100000); i > 0; i--)
		keep(malloc(4));
	return index;
}

SITE static void *leak_large(void *index)
{
	keep(malloc(64 << 20));
	return index;
}

#define OWN_SIZE(n)                                     \
	SITE static void leak_own_size_##n(void)        \
	{                                               \
		for (long i = scaled(2000); i > 0; i--) \
			keep(malloc(100 + (n)));        \
	}

OWN_SIZE(0)
OWN_SIZE(1)
OWN_SIZE(2)
OWN_SIZE(3)
OWN_SIZE(4)
OWN_SIZE(5)
OWN_SIZE(6)
OWN_SIZE(7)

static void *leak_own_size(void *index)
{
	static void (*const leaks[])(void) = {
		leak_own_size_0, leak_own_size_1, leak_own_size_2, leak_own_size_3,
		leak_own_size_4, leak_own_size_5, leak_own_size_6, leak_own_size_7,
	};

	leaks[(long)index]();
	return index;
}

/* Trades a block for one that any thread may have made. */
static void *trade(void *block, long slot)
{
	return __atomic_exchange_n(&slots[slot % SLOTS], block, __ATOMIC_ACQ_REL);
}

static void *empty_slots(void *index)
{
	for (long i = 0; i < SLOTS; i++)
		free(trade(NULL, i));
	return index;
}

SITE static void *balanced(void *index)
{
	for (long i = scaled(1000); i > 0; i--) {
		void *block = keep(malloc(16 + i % 500));

		free(i % 2 ? trade(block, i) : block);
	}
	return index;
}

SITE static void *leak_amid_moves(void)
{
	return keep(malloc(2000));
}

/* Too large for a thread's cache: what realloc gives up, another thread gets at once. */
SITE static void *move_blocks(void *index)
{
	for (long i = scaled(2000); i > 0; i--) {
		void *block = trade(keep(malloc(2000)), i);

		free(keep(realloc(block, 6000)));
		leak_amid_moves();
	}
	return index;
}

SITE static void *started_early(void *index)
{
	pthread_barrier_wait(&released);
	for (size_t i = opaque(100); i > 0; i--)
		keep(malloc(71));
	return index;
}

SITE static void *started_late(void *index)
{
	for (size_t i = opaque(100); i > 0; i--)
		keep(malloc(72));
	return index;
}

int main(void)
{
	pthread_t early;

	mallopt(M_ARENA_MAX, 2);
	pthread_barrier_init(&released, NULL, 2);
	REQUIRE(!pthread_create(&early, NULL, started_early, NULL));
	checkpoint();
	pthread_barrier_wait(&released);
	pthread_join(early, NULL);
	run_threads(3, started_late);
	run_threads(1, leak_by_nested_calloc);
	run_threads(2, leak_small);
	run_threads(1, leak_large);
	run_threads(8, leak_own_size);
	run_threads(30, balanced);
	run_threads(1, empty_slots);
	run_threads(4, move_blocks);
	run_threads(1, empty_slots);
	return 0;
}

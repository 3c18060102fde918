/*
 * Reporting a pool of your own through MSTX takes the five numbered calls below. Try it with
 *
 *	sudo build/tideline record -- build/examples/mstx_pool
 *
 * The report has a pool "arena" that reserves 1 MiB, with 3 blocks still live from take().
 */

/* A stand-in, so that this runs without an NPU. CANN's <mstx/ms_tools_ext.h> has the same calls. */
#include "tests/workloads/ms_tools_ext.h"

#define BLOCK  4096
#define BLOCKS 256

static char arena[BLOCKS][BLOCK];
static void *domain, *heap;

static void open_pool(void)
{
	struct mstx_range whole = { .device = 0, .address = arena, .size = sizeof(arena) };

	domain = mstxDomainCreateA("arena"); /* 1: its name */
	heap = mstxMemHeapRegister(domain, &(struct mstx_heap){ .range = &whole }); /* 2 */
}

static void take(int index)
{
	struct mstx_range block = { .device = 0, .address = arena[index], .size = BLOCK };
	struct mstx_regions batch = { .heap = heap, .count = 1, .ranges = &block };

	mstxMemRegionsRegister(domain, &batch); /* 3: after each allocation */
}

static void give_back(int index)
{
	struct mstx_reference block = { MSTX_BY_POINTER, arena[index] };
	struct mstx_references batch = { .count = 1, .references = &block };

	mstxMemRegionsUnregister(domain, &batch); /* 4: before each free */
}

int main(void)
{
	open_pool();
	for (int index = 0; index < BLOCKS; index++) {
		take(index);
		if (index % 100)
			give_back(index);
	}
	mstxDomainMarkA(domain, "done", 0); /* 5: any moment worth a place on the timeline */
	return 0;
}

/*
 * Another MSTX tool, which prints the calls that it gets and insists on its own handles. It takes
 * marks, ranges and domains, as CANN's profiler does; with FAKE_PROFILER_MEMORY set, heaps too.
 */
#include "tests/workloads/ms_tools_ext.h"
#include "tests/workloads/workload.h"

#define RANGE_ID 77

static char own_domain;

static void mark(const char *text)
{
	dprintf(STDOUT_FILENO, "profiler: mark %s\n", text);
}

static uint64_t start_range(void *domain, const char *text)
{
	REQUIRE(domain == &own_domain);
	dprintf(STDOUT_FILENO, "profiler: start %s\n", text);
	return RANGE_ID;
}

static void end_range(void *domain, uint64_t id)
{
	REQUIRE(domain == &own_domain && id == RANGE_ID);
	say("profiler: end\n");
}

static void *create_domain(void)
{
	return &own_domain;
}

static void *register_heap(void *domain)
{
	REQUIRE(domain == &own_domain);
	say("profiler: heap\n");
	return NULL;
}

int InitInjectionMstx(mstx_get_table_fn *get_table)
{
	mstx_handler **core, **domain, **memory;
	unsigned int size;

	if (get_table(MSTX_MODULE_CORE, &core, &size) ||
	    get_table(MSTX_MODULE_DOMAIN, &domain, &size) ||
	    get_table(MSTX_MODULE_MEMORY, &memory, &size))
		return 1;
	*core[1] = (mstx_handler)mark;
	*domain[1] = (mstx_handler)create_domain;
	*domain[4] = (mstx_handler)start_range;
	*domain[5] = (mstx_handler)end_range;
	if (getenv("FAKE_PROFILER_MEMORY"))
		*memory[1] = (mstx_handler)register_heap;
	return 0;
}

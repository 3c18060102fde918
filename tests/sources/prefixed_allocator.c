/* An allocator under the names that jemalloc has inside Redis; built with plain_leak.c. */
#include "tests/workloads/workload.h"

static char arena[1 << 20], *next = arena;

SITE void *malloc(size_t size)
{
	next += (size + 15) / 16 * 16;
	return next - size;
}

SITE void *calloc(size_t count, size_t size)
{
	return keep(malloc(count * size));
}

SITE void free(void *block)
{
	keep(block);
}

SITE void *realloc(void *old, size_t size)
{
	free(old);
	return keep(malloc(size));
}

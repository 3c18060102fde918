/* An allocator that calls malloc, while its own return address is replaced by a probe's. */
#include "tests/workloads/workload.h"

SITE void *outer_get(size_t size)
{
	return (char *)keep(malloc(size + 10)) + 10;
}

SITE static void asks(void)
{
	for (size_t i = 0; i < opaque(50); i++) {
		keep(outer_get(10));
		usleep(1000); /* time for the rules to be cached, so that BPF walks it too */
	}
}

int main(void)
{
	checkpoint();
	asks();
	return 0;
}

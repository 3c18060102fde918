/* Fills its memory, a MiB at a time, until the kernel kills it. Gives up at 256 MiB. */
#include "tests/workloads/workload.h"

SITE static void hoard(void)
{
	char *block = keep(malloc(1 << 20));

	REQUIRE(block);
	keep(memset(block, 1, 1 << 20));
}

int main(void)
{
	checkpoint();
	for (size_t i = 0; i < opaque(256); i++)
		hoard();
	return 1;
}

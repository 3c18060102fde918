/* mstx_limits COUNT: marks of every length around the limits, and COUNT regions in one call. */
#include "tests/workloads/workload.h"

#include <sys/mman.h>

#include "tests/workloads/ms_tools_ext.h"

static void mark(char letter, size_t length)
{
	static char text[100001];

	memset(text, letter, length);
	text[length] = '\0';
	mstxMarkA(text, NULL);
}

int main(int argc, char **argv)
{
	struct mstx_regions batch = { .count = argc == 2 ? strtol(argv[1], NULL, 10) : 0 };
	struct mstx_range *ranges =
		mmap(NULL, batch.count * sizeof(*ranges), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(ranges != MAP_FAILED);
	for (uint64_t i = 0; i < batch.count; i++)
		ranges[i] = (struct mstx_range){ 0, (char *)0x12c000000000 + i * 16, 16 };
	batch.ranges = ranges;
	checkpoint();
	mark('a', 1023);
	mark('b', 1024);
	mark('c', 2047);
	mark('d', 2048);
	mark('e', 100000);
	mstxMemRegionsRegister(mstxDomainCreateA("many"), &batch);
	checkpoint();
	return 0;
}

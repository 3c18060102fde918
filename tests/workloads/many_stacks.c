/* many_stacks COUNT: leaks 8 bytes under each of COUNT stacks, then 1 MB under one more. */
#include "tests/workloads/workload.h"

#define LEVELS 16

static void descend(long path, int levels);

SITE static void left(long path, int levels)
{
	descend(path, levels);
	stay_on_stack();
}

SITE static void right(long path, int levels)
{
	descend(path, levels);
	stay_on_stack();
}

SITE static void leaf(long path __attribute__((unused)), int levels __attribute__((unused)))
{
	keep(malloc(8));
}

static void descend(long path, int levels)
{
	(levels == 0 ? leaf : path % 2 ? left : right)(path / 2, levels - 1);
}

SITE static void newcomer(void)
{
	keep(malloc(1000000));
}

int main(int argc, char **argv)
{
	long count;

	REQUIRE(argc == 2);
	count = atol(argv[1]);
	checkpoint();
	for (long path = 0; path < count; path++)
		descend(path, LEVELS);
	newcomer();
	checkpoint();
	return 0;
}

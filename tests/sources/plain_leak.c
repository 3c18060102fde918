/* Built by the tests, against each C library and way of linking. */
#include "tests/workloads/workload.h"

SITE static void leaks(void)
{
	for (int i = 0; i < 100; i++) {
		free(keep(realloc(keep(calloc(3, 10)), 500)));
		keep(malloc(40));
	}
}

int main(void)
{
	checkpoint();
	leaks();
	return 0;
}

/* A malloc of the program's own that can yield, as one behind a fiber's mutex does. */
#include "tests/workloads/fiber.h"

#define YIELDING_SIZE 77

void *__libc_malloc(size_t size);

SITE void *malloc(size_t size)
{
	if (size == YIELDING_SIZE)
		fiber_yield();
	return keep(__libc_malloc(size));
}

static void in_fiber(void)
{
	free(keep(malloc(YIELDING_SIZE)));
}

SITE static void leaks(void)
{
	keep(malloc(40));
}

int main(void)
{
	checkpoint();
	fiber_change_threads(in_fiber);
	leaks();
	return 0;
}

/*
 * sampled MODE, for the sampler:
 *   mix      on four threads, keeps blocks of three sizes amid churn
 *   quirks   fails, resizes and asks for nothing, and checks errno and dlerror()
 *   twice    keeps blocks before its first line of input, and frees half and keeps more after it
 */
#include "tests/workloads/workload.h"

#include <dlfcn.h>
#include <errno.h>

#define THREADS	 4
#define TOO_MUCH opaque(1ULL << 60)
#define EARLY	 20000 /* more than the sampler's first table holds */

void *mallocx(size_t size, int flags) __attribute__((weak));

#define KEEPER(name, count, call)                          \
	SITE static void name(void)                        \
	{                                                  \
		for (size_t i = opaque(count); i > 0; i--) \
			keep(call);                        \
	}

KEEPER(keeps_small, 1000, malloc(40))
KEEPER(keeps_medium, 20, calloc(3, 1000))
KEEPER(keeps_large, 1, malloc(200000))

SITE static void churns(void)
{
	for (size_t i = opaque(1000); i > 0; i--)
		free(keep(realloc(keep(malloc(i)), 2 * i)));
}

static void *mix(void *index)
{
	for (long round = 0; round < scaled(100); round++) {
		keeps_small();
		churns();
		keeps_medium();
		keeps_large();
	}
	return index;
}

SITE static void fails_to_resize(void)
{
	void *block = keep(malloc(500));

	REQUIRE(!realloc(keep(block), TOO_MUCH) && errno == ENOMEM);
	REQUIRE(!reallocarray(keep(block), TOO_MUCH, 32) && errno == ENOMEM);
}

SITE static void leaves_nothing(void)
{
	errno = EDOM;
	free(keep(NULL));
	free(keep(malloc(opaque(0))));
	free(keep(reallocarray(keep(calloc(3, 5)), 100, 7)));
	free(keep(realloc(keep(malloc(10)), opaque(0))));
	REQUIRE(errno == EDOM);
	REQUIRE(!keep(malloc(TOO_MUCH)) && errno == ENOMEM);
	REQUIRE(!keep(calloc(TOO_MUCH, 32)));
}

static void *early[EARLY];

SITE static void twice(void)
{
	for (size_t i = 0; i < EARLY; i++)
		early[i] = keep(malloc(100));
	checkpoint();
	for (size_t i = 0; i < EARLY; i += 2)
		free(early[i]);
	keeps_medium();
	checkpoint();
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 2 && !errno && !dlerror());
	if (!strcmp(argv[1], "twice")) {
		twice();
		return 0;
	}
	checkpoint();
	if (!strcmp(argv[1], "mix")) {
		run_threads(THREADS, mix);
		return 0;
	}
	/* Programs take this name for the whole of jemalloc. */
	REQUIRE(!mallocx);
	fails_to_resize();
	leaves_nothing();
	return 0;
}

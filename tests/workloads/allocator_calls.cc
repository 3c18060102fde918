/* Every way to ask an allocator. Tests build or preload it with each one. */
#include "tests/workloads/workload.h"

#include <new>

extern "C" {
void *mallocx(size_t size, int flags) __attribute__((weak));
void *rallocx(void *old, size_t size, int flags) __attribute__((weak));
void dallocx(void *block, int flags) __attribute__((weak));
void sdallocx(void *block, size_t size, int flags) __attribute__((weak));
}

constexpr std::align_val_t WIDE{ 256 };

extern "C" SITE void leaks_by_c()
{
	void *aligned;

	keep(malloc(1));
	keep(calloc(5, 2));
	keep(realloc(keep(malloc(7)), 100));
	keep(aligned_alloc(8, 1000));
	REQUIRE(!posix_memalign(&aligned, 64, 10000));
	keep(aligned);
	keep(malloc(1000000));
}

extern "C" SITE void leaks_by_new()
{
	keep(operator new(1));
	keep(operator new[](10));
	keep(operator new(100, std::nothrow));
	keep(operator new[](1000, std::nothrow));
	keep(operator new(256, WIDE));
	keep(operator new[](512, WIDE));
	keep(operator new(1024, WIDE, std::nothrow));
	keep(operator new[](1 << 20, WIDE, std::nothrow));
}

extern "C" SITE void balances()
{
	for (size_t size = 256; size <= 1 << 20; size *= 16) {
		free(keep(malloc(size)));
		free(keep(realloc(keep(calloc(1, size)), 2 * size)));
		operator delete(keep(operator new(size)));
		operator delete[](keep(operator new[](size)));
		operator delete(keep(operator new(size)), size);
		operator delete[](keep(operator new[](size)), size);
		operator delete(keep(operator new(size, std::nothrow)), std::nothrow);
		operator delete(keep(operator new(size, WIDE)), WIDE);
		operator delete[](keep(operator new[](size, WIDE)), size, WIDE);
		operator delete(keep(operator new(size, WIDE, std::nothrow)), WIDE, std::nothrow);
	}
}

extern "C" SITE void leaks_by_mallocx()
{
	dallocx(mallocx(10, 0), 0);
	sdallocx(mallocx(20, 0), 20, 0);
	keep(rallocx(mallocx(30, 0), 4000, 0));
}

extern "C" SITE void catches_bad_alloc()
{
	try {
		keep(operator new(opaque(1ULL << 60)));
	} catch (const std::bad_alloc &) {
		say("caught\n");
	}
}

/* With an argument it does not throw, as mimalloc would abort. */
int main(int argc, char **)
{
	checkpoint();
	if (argc == 1)
		catches_bad_alloc();
	leaks_by_c();
	leaks_by_new();
	balances();
	if (mallocx)
		leaks_by_mallocx();
}

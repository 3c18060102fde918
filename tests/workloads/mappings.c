/* Maps, resizes and unmaps ranges. Each case leaves a known number of pages. */
#include "tests/workloads/workload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE	  ((size_t)getpagesize())
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static int file;

static char *map(void *at, size_t pages, int flags)
{
	void *start =
		mmap(at, pages * PAGE, PROT_READ, flags, flags & MAP_ANONYMOUS ? -1 : file, 0);

	REQUIRE(start != MAP_FAILED);
	return start;
}

static void unmap(char *start, size_t pages)
{
	REQUIRE(!munmap(start, pages * PAGE));
}

SITE static void kept_whole(void)
{
	map(NULL, 10, ANONYMOUS);
	keep(map(NULL, 3, MAP_SHARED | MAP_ANONYMOUS));
}

SITE static void by_raw_syscall(void)
{
	REQUIRE(syscall(SYS_mmap, NULL, 7 * PAGE, PROT_READ, ANONYMOUS, -1, 0) != -1);
}

SITE static void odd_lengths(void)
{
	void *start = mmap(NULL, PAGE + 1, PROT_READ, ANONYMOUS, -1, 0);

	REQUIRE(!munmap(start, PAGE + 100));
}

SITE static void fixed_inside_then_unmapped(void)
{
	char *start = map(NULL, 200, ANONYMOUS);

	keep(map(start + 50 * PAGE, 100, ANONYMOUS | MAP_FIXED));
	unmap(start, 200);
}

SITE static char *reservation(void)
{
	return map(NULL, 200, ANONYMOUS);
}

SITE static void fixed_inside(char *start)
{
	keep(map(start + 50 * PAGE, 100, ANONYMOUS | MAP_FIXED));
}

SITE static void trimmed_and_holed(void)
{
	char *start = map(NULL, 100, ANONYMOUS);

	unmap(start, 10);
	unmap(start + 80 * PAGE, 20);
	unmap(start + 40 * PAGE, 5);
}

SITE static void resized(size_t from, size_t to)
{
	REQUIRE(mremap(map(NULL, from, ANONYMOUS), from * PAGE, to * PAGE, MREMAP_MAYMOVE) !=
		MAP_FAILED);
}

SITE static void grown(void)
{
	resized(4, 3000);
	stay_on_stack();
}

SITE static void shrunk(void)
{
	resized(50, 20);
	stay_on_stack();
}

SITE static void moved_over_another(void)
{
	char *from = map(NULL, 6, ANONYMOUS), *to = map(NULL, 9, ANONYMOUS);

	REQUIRE(mremap(from, 6 * PAGE, 6 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

SITE static void survives_failures(void)
{
	char *start = map(NULL, 8, ANONYMOUS);

	REQUIRE(mmap(NULL, 1ULL << 60, PROT_READ, ANONYMOUS, -1, 0) == MAP_FAILED);
	REQUIRE(mremap(start, 8 * PAGE, 1ULL << 60, MREMAP_MAYMOVE) == MAP_FAILED);
	REQUIRE(munmap(start + 1, PAGE) < 0);
}

SITE static void of_a_file(void)
{
	REQUIRE(mremap(map(NULL, 2, MAP_PRIVATE), 2 * PAGE, 40 * PAGE, MREMAP_MAYMOVE) !=
		MAP_FAILED);
}

SITE static void covered_by_a_file(void)
{
	map(map(NULL, 12, ANONYMOUS), 2, MAP_PRIVATE | MAP_FIXED);
}

SITE static void by_the_allocator(void)
{
	keep(realloc(keep(malloc(40 << 20)), 90 << 20));
}

int main(void)
{
	file = open("/proc/self/exe", O_RDONLY);
	checkpoint();
	kept_whole();
	by_raw_syscall();
	odd_lengths();
	fixed_inside_then_unmapped();
	fixed_inside(reservation());
	trimmed_and_holed();
	grown();
	shrunk();
	moved_over_another();
	survives_failures();
	of_a_file();
	covered_by_a_file();
	by_the_allocator();
	return 0;
}

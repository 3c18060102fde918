/* Touches pages, and gives some back in each way that there is. */
#include "tests/workloads/workload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PAGE ((size_t)getpagesize())
#define HUGE (PAGE * (PAGE / sizeof(long)))

static char *reserve(size_t size, int flags)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			   -1, 0);

	REQUIRE(start != MAP_FAILED);
	madvise(start, size, MADV_NOHUGEPAGE);
	return start;
}

static inline __attribute__((always_inline)) char *touch(char *start, size_t pages)
{
	for (size_t page = 0; page < pages; page++)
		*(volatile char *)(start + page * PAGE) = 1;
	return start;
}

SITE static void touches_part(void)
{
	touch(reserve(1000 * PAGE, 0), 300);
}

SITE static void unmaps_part(void)
{
	REQUIRE(!munmap(touch(reserve(100 * PAGE, 0), 100) + 10 * PAGE, 60 * PAGE));
}

SITE static void discards_part(void)
{
	REQUIRE(!madvise(touch(reserve(100 * PAGE, 0), 100), 75 * PAGE, MADV_DONTNEED));
}

SITE static void shrinks_the_break(void)
{
	char *start = sbrk(0);

	REQUIRE(!brk(start + 80 * PAGE));
	touch(start, 80);
	REQUIRE(!brk(start + 30 * PAGE));
}

SITE static char *is_moved(void)
{
	return touch(reserve(50 * PAGE, 0), 50);
}

static void move(char *start)
{
	REQUIRE(mremap(start, 50 * PAGE, 90 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		       reserve(90 * PAGE, 0)) != MAP_FAILED);
}

SITE static void populates(void)
{
	keep(reserve(20 * PAGE, MAP_POPULATE));
}

SITE static void lets_the_kernel_write(int zero)
{
	REQUIRE(read(zero, reserve(16 * PAGE, 0), 16 * PAGE) == (ssize_t)(16 * PAGE));
}

SITE static void reads_a_file(int file)
{
	REQUIRE(*(volatile char *)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0));
}

/* After a fork, each write faults again, though nothing more becomes resident. */
SITE static void rewrites(char *old)
{
	touch(old, 200);
}

SITE static void touches_huge_pages(void)
{
	char *start = reserve(5 * HUGE, 0);

	start += HUGE - (size_t)start % HUGE;
	madvise(start, 4 * HUGE, MADV_HUGEPAGE);
	for (size_t i = 0; i < 4; i++)
		touch(start + i * HUGE, 1);
}

int main(void)
{
	int zero = open("/dev/zero", O_RDONLY), file = open("/proc/self/exe", O_RDONLY);
	char *old = touch(reserve(200 * PAGE, 0), 200);

	if (!fork())
		_exit(0);
	wait(NULL);
	checkpoint();
	touches_part();
	unmaps_part();
	discards_part();
	shrinks_the_break();
	move(is_moved());
	populates();
	lets_the_kernel_write(zero);
	reads_a_file(file);
	rewrites(old);
	checkpoint();
	touches_huge_pages();
	checkpoint();
}

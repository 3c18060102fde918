#include "iobench/buffers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"

/* What one page of a page table covers. */
static uint64_t huge_page_bytes(void)
{
	return getpagesize() / sizeof(uint64_t) * getpagesize();
}

static uint64_t bytes_in_huge_pages(void)
{
	FILE *totals = fopen("/proc/self/smaps_rollup", "re");
	uint64_t kib = 0;
	char line[128];

	if (!totals)
		return 0;
	while (fgets(line, sizeof(line), totals))
		sscanf(line, "AnonHugePages: %" SCNu64, &kib);
	fclose(totals);
	return kib * KIB;
}

/* The mapping has room for the buffers to begin and end on a huge page. */
static int fill_with_huge_pages(struct bench_buffers *buffers, uint64_t bytes)
{
	uint64_t before = bytes_in_huge_pages();

	buffers->start += -(uintptr_t)buffers->start % huge_page_bytes();
	madvise(buffers->mapping, buffers->mapping_bytes, MADV_HUGEPAGE);
	memset(buffers->start, 0, bytes);
	if (bytes_in_huge_pages() >= before + bytes)
		return 0;
	bench_buffers_unmap(buffers);
	return log_error(-ENOMEM,
			 "cannot get %s of huge pages: see that "
			 "/sys/kernel/mm/transparent_hugepage/enabled is not 'never' and that "
			 "memory is free, or leave out --huge-pages",
			 units_bytes(bytes).text);
}

int bench_buffers_map(uint64_t bytes, bool huge_pages, struct bench_buffers *out)
{
	uint64_t huge = huge_page_bytes();

	out->mapping_bytes = huge_pages ? roundup(bytes, huge) + huge : bytes;
	out->mapping = mmap(NULL, out->mapping_bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (huge_pages ? 0 : MAP_POPULATE), -1, 0);
	if (out->mapping == MAP_FAILED)
		return log_errno("cannot get %s for buffers", units_bytes(bytes).text);
	out->start = out->mapping;
	return huge_pages ? fill_with_huge_pages(out, bytes) : 0;
}

void bench_buffers_unmap(const struct bench_buffers *buffers)
{
	munmap(buffers->mapping, buffers->mapping_bytes);
}

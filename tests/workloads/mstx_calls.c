/* Marks, ranges and pools through libms_tools_ext.so, with or without an injected tool. */
#include "tests/workloads/workload.h"

#include <sys/mman.h>

#include "tests/workloads/ms_tools_ext.h"

#define STREAM	((void *)0x5700)
#define GARBAGE ((void *)0xdeadbeef)
#define MIB	(1 << 20)

/* Device addresses: nothing is mapped there. */
#define DEVICE_MEMORY ((const char *)0x12c000000000)

static pthread_barrier_t in_step;

static void mark_and_nest(void)
{
	uint64_t outer;
	void *domain;

	for (size_t i = opaque(3); i > 0; i--)
		mstxMarkA("repeated", NULL);
	mstxMarkA("on a stream", STREAM);
	mstxMarkA("\"quoted\\\n\033[31m\xff", NULL);
	outer = mstxRangeStartA("outer", NULL);
	for (int i = 0; i < 3; i++) {
		uint64_t inner = mstxRangeStartA("inner", STREAM);

		usleep(2000);
		mstxRangeEnd(inner);
	}
	mstxRangeEnd(outer);

	domain = mstxDomainCreateA("network");
	mstxDomainMarkA(domain, "in a domain", NULL);
	mstxDomainRangeEnd(domain, mstxDomainRangeStartA(domain, "send", NULL));
	mstxDomainDestroy(domain);
}

/* The first thread's range starts first and ends first: only its thread tells them apart. */
static void *overlap(void *index)
{
	uint64_t id = 0;

	for (long turn = 0; turn < 4; turn++) {
		if (turn == (long)index)
			id = mstxRangeStartA(index ? "second thread" : "first thread", NULL);
		else if (turn == (long)index + 2)
			mstxRangeEnd(id);
		pthread_barrier_wait(&in_step);
	}
	return index;
}

/* Only ids can pair these. */
static void cross(void)
{
	uint64_t early = mstxRangeStartA("ends early", NULL);
	uint64_t late = mstxRangeStartA("ends late", NULL);

	mstxRangeEnd(early);
	mstxMarkA("between the ends", NULL);
	mstxRangeEnd(late);
}

static void release(void *domain, size_t offset)
{
	struct mstx_reference reference = { MSTX_BY_POINTER, DEVICE_MEMORY + offset };

	mstxMemRegionsUnregister(domain, &(struct mstx_references){ 1, &reference });
}

/* As torch_npu does it: the whole reserved total each time, and fields left uninitialised. */
static void *torch_domain(uint32_t device, size_t offset, uint64_t reserved)
{
	struct mstx_range total = { device, DEVICE_MEMORY + offset, reserved };
	void *domain = mstxDomainCreateA("msleaks");

	mstxMemHeapRegister(domain, &(struct mstx_heap){ 0xdead, 0xbeef, &total });
	return domain;
}

SITE static void torch_allocate(uint32_t device, size_t offset, uint64_t size, uint64_t reserved)
{
	struct mstx_range block = { device, DEVICE_MEMORY + offset, size };
	struct mstx_regions batch = { GARBAGE, 0xdead, 1, &block, GARBAGE };

	mstxMemRegionsRegister(torch_domain(device, offset, reserved), &batch);
}

static void use_torch_pool(void)
{
	torch_allocate(0, 0, 512, 2 * MIB);
	torch_allocate(0, 4096, 1024, 2 * MIB);
	torch_allocate(0, 2 * MIB, 3 * MIB, 22 * MIB);
	torch_allocate(1, 64 * MIB, 2048, 4 * MIB);
	release(torch_domain(0, 2 * MIB, 22 * MIB), 2 * MIB);
}

/* Both threads name their domain before either uses it, and both use the same addresses. */
SITE static void *use_own_pool(void *index)
{
	void *domain = mstxDomainCreateA(index ? "second pool" : "first pool");
	struct mstx_range whole = { 0, DEVICE_MEMORY, MIB }, blocks[5];
	struct mstx_regions batch = { .count = 5, .ranges = blocks };

	pthread_barrier_wait(&in_step);
	batch.heap = mstxMemHeapRegister(domain, &(struct mstx_heap){ .range = &whole });
	for (size_t i = 0; i < 5; i++)
		blocks[i] = (struct mstx_range){ 0, DEVICE_MEMORY + 4096 * i, index ? 200 : 100 };
	mstxMemRegionsRegister(domain, &batch);
	release(domain, 0);
	release(domain, 4096);
	return index;
}

static void mark_from_untouched_page(void)
{
	int file = memfd_create("message", 0);

	REQUIRE(write(file, "untouched", 10) == 10);
	mstxMarkA(mmap(NULL, 10, PROT_READ, MAP_PRIVATE, file, 0), NULL);
}

int main(void)
{
	uint64_t tool = 1;

	pthread_barrier_init(&in_step, NULL, 2);
	checkpoint();
	mark_and_nest();
	mstxGetToolId(&tool);
	REQUIRE(tool == (getenv("MSTX_INJECTION_PATH") ? 0x1000 : 0));
	run_threads(2, overlap);
	if (tool)
		cross();
	use_torch_pool();
	run_threads(2, use_own_pool);
	mark_from_untouched_page();
	return 0;
}

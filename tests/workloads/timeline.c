/* timeline DEVICE: inside one range, holds a block, reads 20 times, marks, and writes 5 times. */
#include "tests/workloads/workload.h"

#include <fcntl.h>

#include "tests/workloads/ms_tools_ext.h"

#define REQUEST 8192

static _Alignas(4096) char buffer[REQUEST];

SITE static void *hold(void)
{
	return keep(malloc(3000000));
}

int main(int argc, char **argv)
{
	uint64_t range;
	void *block;
	int device;

	REQUIRE(argc == 2 && (device = open(argv[1], O_RDWR | O_DIRECT)) >= 0);
	/* The first call allocates. */
	mstxGetToolId(&range);
	checkpoint();
	range = mstxRangeStartA("load", NULL);
	block = hold();
	for (off_t i = 0; i < 20; i++)
		REQUIRE(pread(device, buffer, REQUEST, i * REQUEST) == REQUEST);
	mstxMarkA("all read", NULL);
	for (off_t i = 0; i < 5; i++)
		REQUIRE(pwrite(device, buffer, REQUEST, i * REQUEST) == REQUEST);
	free(block);
	mstxRangeEnd(range);
	checkpoint();
	return 0;
}

/* A stand-in for the CUDA runtime, which calls the driver. The program must link that too. */
#include "tests/workloads/client_fakes.h"

static int last_error;

int cudaMalloc(void **out, size_t size)
{
	return last_error = cuMemAlloc_v2(out, size);
}

/* Programs free NULL to start the runtime. */
int cudaFree(void *address)
{
	return address ? last_error = cuMemFree_v2(address) : last_error;
}

int cudaMallocHost(void **out, size_t size)
{
	return cuMemHostAlloc(out, size, 0);
}

int cudaFreeHost(void *address)
{
	return cuMemFreeHost(address);
}

/* A stand-in for the Ascend driver. Each function calls its Inner twin, or jumps to it. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

#define BASE	      0x12c000000000
#define INVALID_VALUE 3

int halMemAllocInner(void **out, uint64_t size, uint64_t flags __attribute__((unused)))
{
	void *memory = fake_device_memory(BASE, size);

	if (!memory)
		return HAL_OUT_OF_MEMORY;
	*out = memory;
	return 0;
}

int halMemFreeInner(void *address)
{
	return (uintptr_t)address < BASE ? INVALID_VALUE : 0;
}

int halMemCreateInner(void **handle, size_t size, const struct hal_properties *properties,
		      uint64_t flags __attribute__((unused)))
{
	*handle = fake_device_memory(BASE, size);
	return !properties ? INVALID_VALUE : *handle ? 0 : HAL_OUT_OF_MEMORY;
}

int halMemReleaseInner(void *handle)
{
	return handle ? 0 : INVALID_VALUE;
}

int halMemAlloc(void **out, uint64_t size, uint64_t flags)
{
	int status = halMemAllocInner(out, size, flags);

	stay_on_stack();
	return status;
}

int halMemFree(void *address)
{
	int status = halMemFreeInner(address);

	stay_on_stack();
	return status;
}

int halMemCreate(void **handle, size_t size, const struct hal_properties *properties,
		 uint64_t flags)
{
	return halMemCreateInner(handle, size, properties, flags);
}

int halMemRelease(void *handle)
{
	return halMemReleaseInner(handle);
}

SITE int halMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags)
{
	return address && size && !offset && handle && !flags ? 0 : INVALID_VALUE;
}

SITE int halMemUnmap(void *address)
{
	return address ? 0 : INVALID_VALUE;
}

/* A stand-in for the CUDA driver. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

#define BASE	      0x7a0000000000
#define INVALID_VALUE 1
#define OUT_OF_MEMORY 2
#define UNUSED	      __attribute__((unused))

static int allocate(void **out, size_t size)
{
	*out = fake_device_memory(BASE, size);
	return *out ? 0 : OUT_OF_MEMORY;
}

static int release(const void *address)
{
	return (uintptr_t)address < BASE ? INVALID_VALUE : 0;
}

SITE int cuMemAlloc_v2(void **out, size_t size)
{
	return allocate(out, size);
}

SITE int cuMemAllocPitch_v2(void **out, size_t *pitch, size_t width, size_t height,
			    unsigned int element UNUSED)
{
	*pitch = (width + CUDA_PITCH - 1) / CUDA_PITCH * CUDA_PITCH;
	return allocate(out, *pitch * height);
}

SITE int cuMemAllocAsync(void **out, size_t size, void *stream UNUSED)
{
	return allocate(out, size);
}

SITE int cuMemHostAlloc(void **out, size_t size, unsigned int flags UNUSED)
{
	return allocate(out, size);
}

SITE int cuMemCreate(void **handle, size_t size,
		     const struct physical_properties *properties UNUSED, uint64_t flags UNUSED)
{
	return allocate(handle, size);
}

SITE int cuMemFree_v2(void *address)
{
	return release(address);
}

SITE int cuMemFreeAsync(void *address, void *stream UNUSED)
{
	return release(address);
}

SITE int cuMemFreeHost(void *address)
{
	return release(address);
}

SITE int cuMemRelease(void *handle)
{
	return release(handle);
}

static void *latest_mapped;

SITE int cuMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags)
{
	latest_mapped = handle;
	return address && size && !offset && !flags ? 0 : INVALID_VALUE;
}

SITE int cuMemUnmap(void *address, size_t size)
{
	return address && size ? 0 : INVALID_VALUE;
}

SITE int cuMemRetainAllocationHandle(void **handle, void *address)
{
	*handle = latest_mapped;
	return address ? 0 : INVALID_VALUE;
}

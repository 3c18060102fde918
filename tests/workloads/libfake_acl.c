/* A stand-in for ACL, which calls down into the driver. The program must link that too. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

#define OUT_OF_MEMORY 207001
#define INVALID_PARAM 100000

static int current_device;

static int status_from(int hal_status)
{
	return hal_status == HAL_OUT_OF_MEMORY ? OUT_OF_MEMORY : hal_status ? INVALID_PARAM : 0;
}

static int allocate(void **out, size_t size, int space)
{
	return status_from(
		halMemAlloc(out, size, HAL_FLAGS(current_device, space, HAL_MODULE_APP)));
}

int aclrtSetDevice(int device)
{
	current_device = device;
	return 0;
}

int aclrtMalloc(void **out, size_t size, int policy __attribute__((unused)))
{
	return allocate(out, size + ACL_PADDING, HAL_SPACE_DEVICE);
}

int aclrtMallocAlign32(void **out, size_t size, int policy __attribute__((unused)))
{
	return allocate(out, size, HAL_SPACE_DEVICE);
}

int aclrtMallocHost(void **out, size_t size)
{
	return allocate(out, size, HAL_SPACE_HOST);
}

SITE int aclrtFree(void *address)
{
	return status_from(halMemFree(address));
}

SITE int aclrtFreeHost(void *address)
{
	return status_from(halMemFree(address));
}

int aclrtHostRegisterV2(void *address, uint64_t size, uint32_t flags __attribute__((unused)))
{
	return address && size ? 0 : INVALID_PARAM;
}

int aclrtHostUnregister(void *address)
{
	return address ? 0 : INVALID_PARAM;
}

int aclrtMallocPhysical(void **handle, size_t size, const struct physical_properties *properties,
			uint64_t flags)
{
	struct hal_properties below = { 1, properties->device, .module = HAL_MODULE_APP };

	return status_from(halMemCreate(handle, size, &below, flags));
}

int aclrtFreePhysical(void *handle)
{
	return status_from(halMemRelease(handle));
}

int aclrtMapMem(void *address, size_t size, size_t offset, void *handle, uint64_t flags)
{
	return status_from(halMemMap(address, size, offset, handle, flags));
}

int aclrtUnmapMem(void *address)
{
	return status_from(halMemUnmap(address));
}

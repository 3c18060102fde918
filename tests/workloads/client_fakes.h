/* The stand-ins for device libraries, libfake_*.so. Their device addresses lead nowhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A request above this fails for want of memory. */
#define FAKE_DEVICE_BYTES (1UL << 36)

/* Each returns 0 for success. */

#define HAL_OUT_OF_MEMORY		 6
#define HAL_MODULE_HCCL			 3
#define HAL_MODULE_APP			 33
#define HAL_SPACE_DEVICE		 1
#define HAL_SPACE_HOST			 2
#define HAL_FLAGS(device, space, module) ((device) | (space) << 10 | (uint64_t)(module) << 56)

struct hal_properties {
	uint32_t side; /* 0 host, 1 device */
	uint32_t device, module, page_type, memory_type;
	uint64_t reserved;
};

int halMemAlloc(void **out, uint64_t size, uint64_t flags);
int halMemAllocInner(void **out, uint64_t size, uint64_t flags);
int halMemFree(void *address);
int halMemFreeInner(void *address);
int halMemCreate(void **handle, size_t size, const struct hal_properties *properties,
		 uint64_t flags);
int halMemCreateInner(void **handle, size_t size, const struct hal_properties *properties,
		      uint64_t flags);
int halMemRelease(void *handle);
int halMemReleaseInner(void *handle);
int halMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int halMemUnmap(void *address);

#define ACL_PADDING	32
#define ACL_HOST_PINNED 0x10000000

/* ACL's and CUDA's agree as far as this goes. */
struct physical_properties {
	uint32_t type, handle_type, location_type, device;
	uint64_t rest[2];
};

int aclrtSetDevice(int device);
int aclrtMalloc(void **out, size_t size, int policy);
int aclrtMallocAlign32(void **out, size_t size, int policy);
int aclrtFree(void *address);
int aclrtMallocHost(void **out, size_t size);
int aclrtFreeHost(void *address);
int aclrtHostRegisterV2(void *address, uint64_t size, uint32_t flags);
int aclrtHostUnregister(void *address);
int aclrtMallocPhysical(void **handle, size_t size, const struct physical_properties *properties,
			uint64_t flags);
int aclrtFreePhysical(void *handle);
int aclrtMapMem(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int aclrtUnmapMem(void *address);

#define CUDA_PITCH 512

int cuMemAlloc_v2(void **out, size_t size);
int cuMemAllocPitch_v2(void **out, size_t *pitch, size_t width, size_t height,
		       unsigned int element);
int cuMemFree_v2(void *address);
int cuMemAllocAsync(void **out, size_t size, void *stream);
int cuMemFreeAsync(void *address, void *stream);
int cuMemHostAlloc(void **out, size_t size, unsigned int flags);
int cuMemFreeHost(void *address);
int cuMemCreate(void **handle, size_t size, const struct physical_properties *properties,
		uint64_t flags);
int cuMemRelease(void *handle);
int cuMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int cuMemUnmap(void *address, size_t size);
/* Of the latest mapping. */
int cuMemRetainAllocationHandle(void **handle, void *address);

int cudaMalloc(void **out, size_t size);
int cudaFree(void *address);
int cudaMallocHost(void **out, size_t size);
int cudaFreeHost(void *address);

/* Tensors, by way of c10's own functions. Each gives NULL where PyTorch would throw. */
void *fake_cpu_tensor(size_t size);
void fake_cpu_tensor_free(void *address);
void *fake_cuda_tensor(int device, size_t size);
void fake_cuda_tensor_free(int device, void *address, size_t size);
void *fake_npu_tensor(int device, size_t size);
void fake_npu_tensor_free(int device, void *address, size_t size);

/* What the caching allocators say that they have reserved on a device. */
#define FAKE_CACHE_BYTES (64UL << 20)

/* The next address of a library's make-believe device, or NULL. */
static inline void *fake_device_memory(uintptr_t base, size_t size)
{
	static uintptr_t used;

	if (size > FAKE_DEVICE_BYTES)
		return NULL;
	return (void *)(base + __atomic_fetch_add(&used, (size | 4095) + 1, __ATOMIC_RELAXED));
}

#ifdef __cplusplus
}
#endif

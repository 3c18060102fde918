/* client_devices ascend|cuda|torch|torch_npu: uses that stand-in, with no MSTX and no hook. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

#define KB	 1024UL
#define MB	 (1024 * KB)
#define TOO_MUCH (2 * FAKE_DEVICE_BYTES)
#define PLACE(n) ((void *)(0x300000000000 + (n)*16 * MB))

static void *early;

SITE static void use_driver(void)
{
	const uint64_t flags = HAL_FLAGS(2, HAL_SPACE_DEVICE, HAL_MODULE_HCCL);
	const struct hal_properties properties = { 1, 2, .module = HAL_MODULE_HCCL };
	void *block;

	REQUIRE(!halMemAlloc(&block, 200 * MB, flags));
	REQUIRE(!halMemAlloc(&block, MB, flags) && !halMemFree(block));
	REQUIRE(!halMemAllocInner(&block, 3 * MB, flags));
	REQUIRE(!halMemAllocInner(&block, MB, flags) && !halMemFreeInner(block));
	REQUIRE(!halMemCreate(&block, 2 * MB, &properties, 0));
	REQUIRE(!halMemCreate(&block, 2 * MB, &properties, 0) && !halMemRelease(block));
}

SITE static void use_acl(void)
{
	const struct physical_properties properties = { .location_type = 1, .device = 5 };
	void *block;

	aclrtSetDevice(1);
	REQUIRE(!aclrtMalloc(&block, 4 * MB, 0));
	REQUIRE(!aclrtMallocAlign32(&block, MB, 0) && !aclrtFree(block));
	REQUIRE(!aclrtMallocPhysical(&block, 20 * MB, &properties, 0));
	REQUIRE(!aclrtMallocPhysical(&block, 2 * MB, &properties, 0) && !aclrtFreePhysical(block));
}

/* Both are released while they are mapped, and the first stays so. */
SITE static void map_acl_memory(void)
{
	const struct physical_properties properties = { .location_type = 1, .device = 6 };
	void *handle;

	for (size_t i = 1; i <= opaque(2); i++) {
		REQUIRE(!aclrtMallocPhysical(&handle, i * MB, &properties, 0));
		REQUIRE(!aclrtMapMem(PLACE(i), i * MB, 0, handle, 0) && !aclrtFreePhysical(handle));
	}
	REQUIRE(!aclrtUnmapMem(PLACE(2)));
}

SITE static void pin_host_memory(void)
{
	static char pages[3][8 * KB];
	void *block;

	REQUIRE(!aclrtMallocHost(&block, 64 * KB));
	REQUIRE(!aclrtMallocHost(&block, KB) && !aclrtFreeHost(block));
	REQUIRE(!aclrtHostRegisterV2(pages[0], 8 * KB, ACL_HOST_PINNED));
	REQUIRE(!aclrtHostRegisterV2(pages[1], 8 * KB, ACL_HOST_PINNED));
	REQUIRE(!aclrtHostUnregister(pages[1]));
	REQUIRE(!aclrtHostRegisterV2(pages[2], 8 * KB, 0));
}

/* The result is left holding a live block's address, which must not be taken for a new one. */
SITE static void overreach(void)
{
	void *block = early;

	REQUIRE(aclrtMallocAlign32(&block, TOO_MUCH, 0));
}

static void ascend(void)
{
	REQUIRE(!aclrtMalloc(&early, MB, 0));
	checkpoint();
	use_driver();
	use_acl();
	map_acl_memory();
	pin_host_memory();
	overreach();
	REQUIRE(!aclrtFree(early));
}

SITE static void use_cuda_driver(void)
{
	const struct physical_properties properties = { .location_type = 1, .device = 3 };
	size_t pitch;
	void *block;

	REQUIRE(!cuMemAlloc_v2(&block, 8 * MB));
	REQUIRE(!cuMemAlloc_v2(&block, MB) && !cuMemFree_v2(block));
	REQUIRE(!cuMemAllocPitch_v2(&block, &pitch, 1000, 10, 4));
	REQUIRE(!cuMemAllocAsync(&block, MB, NULL) && !cuMemFreeAsync(block, NULL));
	REQUIRE(!cuMemCreate(&block, 2 * MB, &properties, 0));
	REQUIRE(!cuMemCreate(&block, 2 * MB, &properties, 0) && !cuMemRelease(block));
}

/* The first stays mapped, one call unmaps the next two, and the last goes as it does in NCCL. */
SITE static void map_cuda_memory(void)
{
	const struct physical_properties properties = { .location_type = 1, .device = 4 };
	void *handle;

	for (size_t i = 1; i <= opaque(4); i++) {
		REQUIRE(!cuMemCreate(&handle, i * MB, &properties, 0));
		REQUIRE(!cuMemMap(PLACE(i), i * MB, 0, handle, 0));
		REQUIRE(i == 4 || !cuMemRelease(handle));
	}
	REQUIRE(cuMemUnmap(PLACE(1), 0) && !cuMemUnmap(PLACE(2), 32 * MB));
	REQUIRE(!cuMemRetainAllocationHandle(&handle, PLACE(4)) && !cuMemRelease(handle));
	REQUIRE(!cuMemUnmap(PLACE(4), 4 * MB) && !cuMemRelease(handle));
}

SITE static void use_cuda_runtime(void)
{
	void *block;

	REQUIRE(!cudaFree(NULL));
	REQUIRE(!cudaMalloc(&block, 5 * MB));
	REQUIRE(!cudaMalloc(&block, MB) && !cudaFree(block));
	REQUIRE(!cudaMallocHost(&block, 64 * KB));
	REQUIRE(!cudaMallocHost(&block, KB) && !cudaFreeHost(block));
	REQUIRE(cudaMalloc(&block, TOO_MUCH));
}

static void cuda(void)
{
	checkpoint();
	use_cuda_driver();
	map_cuda_memory();
	use_cuda_runtime();
}

SITE static void make_cpu_tensors(void)
{
	for (size_t i = 0; i < opaque(10); i++) {
		REQUIRE(!fake_cpu_tensor(TOO_MUCH));
		fake_cpu_tensor_free(fake_cpu_tensor(MB));
		REQUIRE(fake_cpu_tensor(400));
	}
}

SITE static void make_device_tensors(typeof(fake_cuda_tensor) *make,
				     typeof(fake_cuda_tensor_free) *release)
{
	early = make(1, 16 * MB);
	checkpoint();
	for (size_t i = 0; i < opaque(10); i++) {
		release(1, make(1, MB), MB);
		make(1, 512);
	}
	make(0, 2 * MB);
	stay_on_stack();
}

static void torch(void)
{
	make_device_tensors(fake_cuda_tensor, fake_cuda_tensor_free);
	make_cpu_tensors();
	REQUIRE(!fake_cuda_tensor(1, TOO_MUCH));
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	if (!strcmp(argv[1], "ascend"))
		ascend();
	else if (!strcmp(argv[1], "cuda"))
		cuda();
	else if (!strcmp(argv[1], "torch"))
		torch();
	else
		make_device_tensors(fake_npu_tensor, fake_npu_tensor_free);
	return 0;
}

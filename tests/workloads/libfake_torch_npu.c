/* A stand-in for torch_npu's caching allocator, whose report function is not exported. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

#define DEVICE_TYPE_NPU 20

enum usage_event {
	ALLOCATED,
	FREED,
	BACK_IN_POOL,
};

struct usage {
	int8_t device_type, device;
	uint8_t component, event, allocator_type;
	void *address;
	int64_t size, allocated, reserved, active, stream;
};

static int64_t allocated[8];

void report_usage(const struct usage *usage) __asm__(
	"_ZN9torch_npu8profiler29reportMemoryDataToNpuProfilerERKNS0_11MemoryUsageE");

SITE __attribute__((visibility("hidden"))) void report_usage(const struct usage *usage)
{
	keep((void *)usage);
}

static void report(enum usage_event event, int device, void *address, int64_t size)
{
	report_usage(&(struct usage){ DEVICE_TYPE_NPU, device, 0, event, 0, address, size,
				      allocated[device], FAKE_CACHE_BYTES, allocated[device], 0 });
}

void *fake_npu_tensor(int device, size_t size)
{
	void *memory = fake_device_memory(0x12d000000000, size);

	allocated[device] += size;
	report(ALLOCATED, device, memory, size);
	return memory;
}

void fake_npu_tensor_free(int device, void *address, size_t size)
{
	allocated[device] -= size;
	report(FREED, device, address, -size);
	report(BACK_IN_POOL, device, address, -size);
}

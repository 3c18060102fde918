/* A stand-in for PyTorch's libc10.so and its CUDA caching allocator. */
#include <new>

#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

namespace c10
{
struct Device {
	int8_t type, index;
};

static volatile int64_t profiled;

SITE void *alloc_cpu(size_t size)
{
	void *memory;

	if (size > FAKE_DEVICE_BYTES || posix_memalign(&memory, 64, size))
		throw std::bad_alloc();
	return memory;
}

SITE void free_cpu(void *memory)
{
	free(memory);
}

SITE void reportMemoryUsageToProfiler(void *, int64_t size, size_t, size_t, Device)
{
	profiled = size;
}

SITE void reportOutOfMemoryToProfiler(int64_t size, size_t, size_t, Device)
{
	profiled = -size;
}
} // namespace c10

static const int8_t CPU = 0, CUDA = 1;
static size_t allocated[8];

/* While PyTorch's profiler runs, CPU tensors are reported as well. */
void *fake_cpu_tensor(size_t size)
{
	try {
		void *memory = c10::alloc_cpu(size);

		c10::reportMemoryUsageToProfiler(memory, size, size, 0, { CPU, -1 });
		return memory;
	} catch (const std::bad_alloc &) {
		return nullptr;
	}
}

void fake_cpu_tensor_free(void *address)
{
	c10::free_cpu(address);
}

void *fake_cuda_tensor(int device, size_t size)
{
	void *memory = fake_device_memory(0x7b0000000000, size);
	c10::Device where = { CUDA, (int8_t)device };

	if (memory)
		c10::reportMemoryUsageToProfiler(memory, size, allocated[device] += size,
						 FAKE_CACHE_BYTES, where);
	else
		c10::reportOutOfMemoryToProfiler(size, allocated[device], FAKE_CACHE_BYTES, where);
	return memory;
}

void fake_cuda_tensor_free(int device, void *address, size_t size)
{
	c10::reportMemoryUsageToProfiler(address, -(int64_t)size, allocated[device] -= size,
					 FAKE_CACHE_BYTES, { CUDA, (int8_t)device });
}

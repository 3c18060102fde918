/* NVTX ranges on four threads. It needs a tool to be injected. */
#include "tests/workloads/client_nvtx.h"

#include <dlfcn.h>

#include "tests/workloads/workload.h"

static void *work(void *index)
{
	void *domain = nvtx_domain.create("NCCL");
	const void *name = nvtx_domain.register_string(domain, "allreduce");

	for (int i = 0; i < 5; i++) {
		nvtx.push("forward");
		nvtx.push_wide(L"layer");
		/* Each domain has a stack of its own. */
		nvtx_domain.push(domain, NVTX_EVENT(NVTX_REGISTERED, name));
		nvtx.pop();
		nvtx.pop();
		nvtx_domain.pop(domain);
	}
	return index;
}

int main(void)
{
	void *tool = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
	int (*entry)(typeof(&nvtx_get_export_table)) = dlsym(tool, "InitializeInjectionNvtx2");
	uint64_t epoch;

	REQUIRE(entry && entry(nvtx_get_export_table));
	nvtx.push("begun early");
	checkpoint();

	epoch = nvtx.start("epoch");
	nvtx.pop();
	run_threads(4, work);
	nvtx.mark("saved");
	nvtx.end(epoch);
	return 0;
}

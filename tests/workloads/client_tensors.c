/* Makes CPU tensors flat out, and keeps none, until it is killed. */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/workload.h"

int main(void)
{
	checkpoint();
	for (;;)
		fake_cpu_tensor_free(fake_cpu_tensor(opaque(400)));
}

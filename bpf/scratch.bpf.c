#include "bpf/scratch.bpf.h"

__noinline int scratch_lock(void)
{
	__u32 index = bpf_get_current_pid_tgid();

	for (int try = 0; try < SCRATCH_TRIES; try++, index += 37) {
		struct scratch *scratch = scratch_at(index % SCRATCHES);

		if (!scratch)
			break;
		if (try_lock(&scratch->users))
			return index % SCRATCHES;
	}
	return -1;
}

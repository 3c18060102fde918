#include "bpf/scratch.bpf.h"

__noinline int scratch_lock(void)
{
	__u32 index = bpf_get_current_pid_tgid();

	for (int try = 0; try < SCRATCH_TRIES; try++, index += 37) {
		struct scratch *scratch = scratch_at(index % SCRATCHES);

		if (!scratch)
			break;
		/* 5.10 has no atomic that returns a value. Of two rivals, both may back off. */
		__sync_fetch_and_add(&scratch->users, 1);
		if (READ_ONCE(scratch->users) == 1)
			return index % SCRATCHES;
		scratch_unlock(scratch);
	}
	return -1;
}

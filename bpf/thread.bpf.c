#include "bpf/thread.bpf.h"

static const struct thread new_thread; /* too large for the BPF stack */

__noinline int add_thread(void)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct seat *seat = seat_for(id);
	struct thread *thread;

	if (seat && try_lock(&seat->users))
		seat->owner = id;
	else
		bpf_map_update_elem(&unseated, &id, &new_thread, BPF_NOEXIST);
	thread = find_thread();
	if (!thread)
		return 0;
	thread->ids = 0;
	thread->pending = 0;
	thread->mapping_called_ns = 0;
	thread->last_free.address = 0;
	return 0;
}

/* The search takes a dozen reads, which would be a tenth of a traced malloc. */
__noinline __u64 namespaced_ids(void)
{
	struct thread *thread = find_thread();
	struct task_struct *task = current_task();
	__u64 ids;

	if (thread && thread->ids)
		return thread->ids;
	ids = (__u64)find_pid_number(BPF_CORE_READ(task, group_leader, thread_pid)) << 32 |
	      find_pid_number(BPF_CORE_READ(task, thread_pid));
	if (thread)
		thread->ids = ids;
	return ids;
}

/* A traced process's life: new code, children, exec, and the exits of its threads. */
#include "bpf/probes.bpf.h"

#define SIGURG		  23
#define RT_CONSISTENT	  0
#define RT_DELETE	  2
#define SIGNAL_GROUP_EXIT 0x4

/* Threads that we signalled, so that user space can tell our SIGURG from a socket's. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32);
} held_threads SEC(".maps");

/* Children that user space may not have got to yet, with their traced ancestor's slot. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4 * MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32);
} heirs SEC(".maps");

/* A daemon forks twice, faster than anyone can follow. -1 if no ancestor is traced. */
static __always_inline int family_slot(__u32 pid)
{
	int slot = slot_of(pid);
	__u32 *inherited = slot < 0 ? bpf_map_lookup_elem(&heirs, &pid) : NULL;

	return inherited ? (int)*inherited : slot;
}

static __always_inline void wake_reader(__u32 slot)
{
	struct record record;

	fill_head(&record, RECORD_WAKE, ORIGIN(slot, CHANNEL_PROCESS));
	bpf_ringbuf_output(&urgent_ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/*
 * The signal stops the thread for its tracer, and is ignored if that has died. A blocked one would
 * stop nothing, and could turn up in the program's sigwait().
 */
__noinline int hold_thread(__u32 slot)
{
	struct process_slot *process = slot_at(slot);
	struct task_struct *task = current_task();
	__u32 tid = current_tid();

	return process && process->hold && BPF_CORE_READ(task, ptrace) &&
	       !(BPF_CORE_READ(task, blocked.sig[0]) >> (SIGURG - 1) & 1) &&
	       bpf_map_update_elem(&held_threads, &tid, &tid, BPF_ANY) == 0 &&
	       bpf_send_signal_thread(SIGURG) == 0;
}

/* The dynamic loader calls _dl_debug_state before and after it maps or unmaps a library. */
__noinline int loader_called(__u32 slot)
{
	struct process_slot *process = slot_at(slot);
	__u32 state;

	if (!process)
		return 0;
	/* Only an unload frees addresses for other code, and relearning every rule is dear. */
	if (bpf_probe_read_user(&state, sizeof(state), (void *)process->loader_state) ||
	    state == RT_DELETE) {
		__sync_fetch_and_add(&process->generation, 1);
		process->is_unloading = true;
	}
	if (state == RT_CONSISTENT && process->is_unloading) {
		process->is_unloading = false;
		process->has_unloaded = true;
	}
	if (hold_thread(slot))
		return 0;
	process->unheld_ns = bpf_ktime_get_ns();
	wake_reader(slot);
	return 0;
}

static __always_inline void announce_child(int parent_slot, struct task_struct *child, bool is_copy)
{
	struct process_slot *parent = slot_at(parent_slot);
	__u32 origin = ORIGIN(parent_slot, CHANNEL_PROCESS);
	struct child_record record = { .is_copy = is_copy };

	if (!parent || !parent->follow_children)
		return;
	fill_head(&record.head, RECORD_CHILD, origin);
	record.pid = pid_number(BPF_CORE_READ(child, thread_pid));
	bpf_map_update_elem(&heirs, &record.pid, &parent_slot, BPF_ANY);
	if (bpf_ringbuf_output(&urgent_ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		count_loss(origin, LOSS_RING_FULL);
}

/* Probes go by address space, so a vfork child waits until its exec gives it one. */
SEC("raw_tp/sched_process_fork")
int process_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	int slot = family_slot(current_pid());

	if (slot >= 0 && BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm))
		announce_child(slot, child, true);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int process_exec(struct bpf_raw_tracepoint_args *context)
{
	struct linux_binprm *program = (void *)context->args[2];
	__u32 old_tid = context->args[1], tid = bpf_get_current_pid_tgid();
	struct task_struct *task = current_task();
	int slot = slot_of(current_pid());
	struct process_slot *process = slot_at(slot);

	if (!process) {
		struct pid *parent = BPF_CORE_READ(task, real_parent, group_leader, thread_pid);

		announce_child(family_slot(pid_number(parent)), task, false);
		return 0;
	}
	remove_thread(old_tid);
	process->open = 0;
	__sync_fetch_and_add(&process->generation, 1);
	/* Uprobes are tied to the old main thread, and perf drops them on a set-id exec. */
	if (old_tid != tid || BPF_CORE_READ_BITFIELD_PROBED(program, secureexec))
		process->probes_orphaned = true;
	process->is_unloading = true;
	process->exec_ns = bpf_ktime_get_ns();
	wake_reader(slot);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int thread_exit(void *context __attribute__((unused)))
{
	struct task_struct *task = current_task();
	__u32 key = bpf_get_current_pid_tgid(), tid = current_tid();
	int slot = slot_of(current_pid());
	struct process_slot *process = slot_at(slot);
	struct signal_struct *signal;
	bool whole_group;

	/* First, as user space may be done with the process before its last threads get here. */
	remove_thread(key);
	bpf_map_delete_elem(&heirs, &tid);
	if (!process)
		return 0;
	/* It was killed before it could stop. A table full of such would hold nobody. */
	bpf_map_delete_elem(&held_threads, &tid);
	signal = BPF_CORE_READ(task, signal);
	whole_group = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT;
	if (BPF_CORE_READ(signal, live.counter) == 0) {
		process->wait_status = whole_group ? BPF_CORE_READ(signal, group_exit_code)
						   : BPF_CORE_READ(task, exit_code);
		process->oom_killed = BPF_CORE_READ(signal, oom_mm) != NULL;
		process->exit_ns = bpf_ktime_get_ns();
	} else if (!whole_group && process->anchor_tid == tid) {
		process->open = 0;
		process->anchor_exit_ns = bpf_ktime_get_ns();
	} else {
		return 0;
	}
	wake_reader(slot);
	return 0;
}

/* PIDs as tideline's own PID namespace numbers them, which is how its user sees them. */
#pragma once

#include "vmlinux/vmlinux.h"

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU /* PROC_PID_INIT_INO */
#define MAX_PID_LEVELS	      8

/*
 * The inode of /proc/self/ns/pid. One file of each BPF object defines it, and user space sets it
 * before the load.
 */
extern const volatile __u32 pid_namespace;

/* 0 if it is outside that namespace. bpf_get_ns_current_pid_tgid() refuses nested ones. */
static __always_inline __u32 find_pid_number(struct pid *pid)
{
	__u32 deepest = BPF_CORE_READ(pid, level);
	void *numbers = __builtin_preserve_access_index(&pid->numbers);

#pragma nounroll
	for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __noinline __attribute__((unused)) __u32 pid_number(struct pid *pid)
{
	return find_pid_number(pid);
}

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __u32 current_pid(void)
{
	struct task_struct *task;

	if (pid_namespace == INITIAL_PID_NAMESPACE)
		return bpf_get_current_pid_tgid() >> 32;
	task = current_task();
	return pid_number(BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u32 current_tid(void)
{
	struct task_struct *task;

	if (pid_namespace == INITIAL_PID_NAMESPACE)
		return bpf_get_current_pid_tgid();
	task = current_task();
	return pid_number(BPF_CORE_READ(task, thread_pid));
}

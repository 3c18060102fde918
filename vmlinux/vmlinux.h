/*
 * The kernel types that the probes read, with only the fields that they use. CO-RE finds each
 * field in the running kernel's BTF, so order and padding mean nothing here, but for registers.
 */
#pragma once

/* Makes bpf_tracing.h use the kernel's register names. */
#define __VMLINUX_H__

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

/* The arguments of a system call that are not where a function's are, as seen at its exit. */
#define SYSCALL_FIRST(regs)  ((regs)->di)
#define SYSCALL_FOURTH(regs) ((regs)->r10)
#define SYSCALL_MMAP	     9
#define SYSCALL_MUNMAP	     11
#define SYSCALL_BRK	     12
#define SYSCALL_MREMAP	     25
#elif defined(__TARGET_ARCH_arm64)
struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	struct user_pt_regs user_regs;
	__u64 orig_x0;
};

#define SYSCALL_FIRST(registers)  ((registers)->orig_x0)
#define SYSCALL_FOURTH(registers) ((registers)->user_regs.regs[3])
#define SYSCALL_MMAP		  222
#define SYSCALL_MUNMAP		  215
#define SYSCALL_BRK		  214
#define SYSCALL_MREMAP		  216
#endif

/* The record of a sys_exit_* tracepoint. */
struct syscall_exit {
	__u64 common;
	__s32 number;
	__s64 result;
};

/* struct bpf_perf_event_data */
struct fault_sample {
#if defined(__TARGET_ARCH_arm64)
	struct user_pt_regs regs;
#else
	struct pt_regs regs;
#endif
	__u64 period;
	__u64 address;
};

enum bpf_func_id___recent {
	BPF_FUNC_task_pt_regs___recent = 175,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	unsigned long start_stack;
	struct uprobes_state uprobes_state;
};

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct mm_struct *oom_mm;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct linux_binprm {
	unsigned int secureexec : 1;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
	unsigned long fsbase;
#elif defined(__TARGET_ARCH_arm64)
	struct {
		unsigned long tp_value;
	} uw;
#endif
};

struct task_struct {
	void *stack;
	unsigned int flags;
	unsigned int ptrace;
	int pid;
	int tgid;
	int exit_code;
	char comm[16];
	__u64 start_boottime;
	sigset_t blocked;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

#pragma clang attribute pop

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

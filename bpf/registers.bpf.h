/* The user's registers, for probes that run inside a system call or a fault. */
#pragma once

#include "bpf/probes.bpf.h"

#define READ_REGISTER(to, from) bpf_probe_read_kernel(to, sizeof(__u64), &(from))

/* THREAD_SIZE, on kernels without KASAN; user space sets it from the page size. */
extern const volatile __u32 kernel_stack_size;

static __always_inline const struct pt_regs *user_registers(void)
{
	struct task_struct *task;

	if (bpf_core_enum_value_exists(enum bpf_func_id___recent, BPF_FUNC_task_pt_regs___recent))
		return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	/* Before 5.15: they lie at the top of the kernel stack. */
	task = current_task();
	return BPF_CORE_READ(task, stack) + kernel_stack_size - bpf_core_type_size(struct pt_regs);
}

/* After a fault the instruction is still to run; after a system call it has. */
static __always_inline __u64 interrupted_stack(__u32 origin, const struct pt_regs *regs,
					       bool is_fault)
{
	__u64 pc = 0, sp = 0, fp = 0, lr = 0;

	READ_REGISTER(&pc, PT_REGS_IP(regs));
	READ_REGISTER(&sp, PT_REGS_SP(regs));
	READ_REGISTER(&fp, PT_REGS_FP(regs));
	if (!RETURN_SLOT_SIZE)
		READ_REGISTER(&lr, PT_REGS_RET(regs));
	return stack_capture(origin, pc + is_fault, sp, fp, lr);
}

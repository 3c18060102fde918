/* The functions through which PyTorch and torch_npu tell their profilers of each block. */
#pragma once

#include "bpf/probes.bpf.h"

#define TORCH_DEVICE_CPU 0

/* torch_npu::profiler::MemoryUsage */
struct npu_memory_usage {
	__u8 tags[8];
	__u64 address;
	__s64 size;
	__u64 allocated;
	__u64 reserved;
};

static __noinline void usage_reported(const struct call_site *site, const struct pt_regs *regs)
{
	__u32 origin = site_origin(site);
	struct npu_memory_usage usage;
	struct usage_record *record;
	__u64 sp = PT_REGS_SP(regs), stack = 0;
	__u8 action = site->shape.action;
	__u64 first = PT_REGS_PARM1(regs), second = PT_REGS_PARM2(regs);
	__u64 third = PT_REGS_PARM3(regs), fourth = PT_REGS_PARM4(regs),
	      fifth = PT_REGS_PARM5(regs);

	/* The context may only be read at constant offsets. */
	asm volatile("" : "+r"(first), "+r"(second), "+r"(third), "+r"(fourth), "+r"(fifth));
	if (action == ACTION_TORCH_USAGE)
		usage = (struct npu_memory_usage){
			{ fifth, fifth >> 8 }, first, second, third, fourth
		};
	else if (action == ACTION_TORCH_FAILURE)
		usage = (struct npu_memory_usage){
			{ fourth, fourth >> 8 }, 0, first, second, third
		};
	else if (!read_user(origin, &usage, sizeof(usage), first))
		return;
	/* Reported only under a profiler, and c10::alloc_cpu has counted it already. */
	if (action != ACTION_NPU_USAGE && usage.tags[0] == TORCH_DEVICE_CPU)
		return;
	if (usage.size > 0)
		stack = caller_stack(origin, return_address(regs, sp), sp, PT_REGS_FP(regs));
	record = reserve(RECORD_USAGE, origin, sizeof(*record));
	if (!record)
		return;
	record->address = usage.address;
	record->size = usage.size;
	record->allocated = usage.allocated;
	record->reserved = usage.reserved;
	record->stack = stack;
	record->action = action;
	__builtin_memcpy(record->tags, usage.tags, sizeof(record->tags));
	submit(record);
}

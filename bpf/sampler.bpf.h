/* The preloaded sampler's calls, as the records that probes on the allocator give. */
#pragma once

#include "bpf/allocation.bpf.h"
#include "bpf/sampler_abi.h"

static __always_inline void send_sample(__u32 origin, __u64 address, __u64 size, __u64 stack)
{
	struct alloc_record *record = reserve(RECORD_ALLOC, origin, sizeof(*record));

	if (!record)
		return;
	record->address = address;
	record->size = size;
	record->stack = stack;
	submit(record);
}

static __noinline void sampler_called(const struct call_site *site, const struct pt_regs *regs)
{
	__u64 address = PT_REGS_PARM2(regs), size = PT_REGS_PARM3(regs), sp = PT_REGS_SP(regs);
	__u32 origin = site_origin(site);

	switch ((__u32)PT_REGS_PARM1(regs)) {
	case SAMPLER_STARTED:
		/* No block has the address 0. */
		send_sample(origin, 0, size, 0);
		break;
	case SAMPLER_ALLOCATED:
		send_sample(origin, address, size,
			    timed_stack(site, return_address(regs, sp), sp, PT_REGS_FP(regs)));
		break;
	case SAMPLER_FREEING:
		send_free(RECORD_FREE, origin, address);
		break;
	case SAMPLER_RESIZING:
		send_free(RECORD_FREE_TENTATIVE, origin, address);
		break;
	case SAMPLER_NOT_RESIZED:
		send_free(RECORD_FREE_UNDONE, origin, address);
		break;
	case SAMPLER_TABLE_FULL:
		count_loss(origin, LOSS_TABLE_FULL);
		break;
	}
}

/*
 * mmap, munmap and mremap, from the classic syscall tracepoints: raw ones would tax every system
 * call on the host twice as much. Each call is sent at its exit, when it is known to have worked.
 */
#include "bpf/probes.bpf.h"

#define MAP_ANONYMOUS 0x20
#define MAX_ERRNO     4095

/* Returning 0 would hide the event from everyone else's perf sessions. */
#define KEEP_EVENT 1

#define READ_REGISTER(to, from) bpf_probe_read_kernel(to, sizeof(__u64), &(from))

static __always_inline struct pt_regs *user_registers(void *context)
{
	struct pt_regs *regs = NULL;

	if (bpf_core_enum_value_exists(enum bpf_func_id___recent, BPF_FUNC_task_pt_regs___recent))
		return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	/* Before 5.15: the kernel leaves them in the first word of the tracepoint's record. */
	bpf_probe_read_kernel(&regs, sizeof(__u64), context);
	return regs;
}

static __always_inline int mapping_origin(void)
{
	int slot = slot_of(current_pid());

	return slot >= 0 && is_open(ORIGIN(slot, CHANNEL_MMAP)) ? (int)ORIGIN(slot, CHANNEL_MMAP)
								: -1;
}

/* Another thread may be handed the range before the call that gave it up has returned. */
SEC("tracepoint")
int unmapping_entry(void *context __attribute__((unused)))
{
	int origin = mapping_origin();
	struct thread *thread = origin < 0 ? NULL : get_thread(origin);

	if (thread)
		thread->mapping_called_ns = bpf_ktime_get_ns();
	return KEEP_EVENT;
}

static __always_inline bool is_in_heap_call(const struct thread *thread, __u64 sp)
{
	return thread && thread->pending & 1 << LEVEL_HEAP && sp <= thread->calls[LEVEL_HEAP].sp;
}

static __always_inline __u64 syscall_stack(__u32 origin, const struct pt_regs *regs)
{
	__u64 pc = 0, sp = 0, fp = 0, lr = 0;

	READ_REGISTER(&pc, PT_REGS_IP(regs));
	READ_REGISTER(&sp, PT_REGS_SP(regs));
	READ_REGISTER(&fp, PT_REGS_FP(regs));
	if (!RETURN_SLOT_SIZE)
		READ_REGISTER(&lr, PT_REGS_RET(regs));
	return stack_capture(origin, pc, sp, fp, lr);
}

SEC("tracepoint")
int mapping_exit(struct syscall_exit *context)
{
	__u64 result = context->result, stack = 0, sp = 0, flags = 0;
	__u32 number = context->number;
	int origin = mapping_origin();
	struct mapping_record *record;
	const struct pt_regs *regs;
	struct thread *thread;
	bool in_allocator;

	if (origin < 0 || result >= -(__u64)MAX_ERRNO)
		return KEEP_EVENT;
	regs = user_registers(context);
	if (READ_REGISTER(&sp, PT_REGS_SP(regs)) || READ_REGISTER(&flags, SYSCALL_FOURTH(regs))) {
		count_loss(origin, LOSS_UNREADABLE);
		return KEEP_EVENT;
	}
	thread = find_thread();
	in_allocator = is_in_heap_call(thread, sp);
	if (!in_allocator && (number != SYSCALL_MMAP || flags & MAP_ANONYMOUS))
		stack = syscall_stack(origin, regs);
	record = reserve(RECORD_MAPPING, origin, sizeof(*record));
	if (!record)
		return KEEP_EVENT;
	record->call = number == SYSCALL_MMAP	  ? MAPPING_MMAP
		       : number == SYSCALL_MUNMAP ? MAPPING_MUNMAP
						  : MAPPING_MREMAP;
	record->in_allocator = in_allocator;
	READ_REGISTER(&record->arguments[0], SYSCALL_FIRST(regs));
	READ_REGISTER(&record->arguments[1], PT_REGS_PARM2(regs));
	READ_REGISTER(&record->arguments[2], PT_REGS_PARM3(regs));
	record->arguments[3] = flags;
	record->result = result;
	record->called_ns = thread ? thread->mapping_called_ns : 0;
	record->stack = stack;
	submit(record);
	return KEEP_EVENT;
}

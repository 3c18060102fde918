/*
 * The calls that map memory and give it back, from the classic syscall tracepoints: raw ones would
 * tax every system call on the host twice as much. Each is sent at its exit, if it has worked.
 */
#include "bpf/registers.bpf.h"

#define MAP_ANONYMOUS	     0x20
#define MAP_LOCKED	     0x2000
#define MAP_POPULATE	     0x8000
#define MADV_DONTNEED	     4
#define MADV_REMOVE	     9
#define MADV_DONTNEED_LOCKED 24
#define MAX_ERRNO	     4095

/* Returning 0 would hide the event from everyone else's perf sessions. */
#define KEEP_EVENT 1

const volatile __u32 kernel_stack_size;

/* A process has at most one of the two channels. -1 if neither. */
static __always_inline int mapping_origin(void)
{
	int slot = slot_of(current_pid());

	if (slot >= 0 && is_open(ORIGIN(slot, CHANNEL_MMAP)))
		return ORIGIN(slot, CHANNEL_MMAP);
	return slot >= 0 && is_open(ORIGIN(slot, CHANNEL_PAGES)) ? (int)ORIGIN(slot, CHANNEL_PAGES)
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

/* A call that was under way when its window ended may never have been seen to return. */
static __always_inline bool is_in_heap_call(const struct thread *thread, __u64 sp)
{
	return thread && thread->pending & 1 << LEVEL_HEAP && sp <= thread->calls[LEVEL_HEAP].sp &&
	       is_open(site_origin(&thread->calls[LEVEL_HEAP].site));
}

/* -1 for one that changes nothing that the channel follows. */
static __always_inline int classify(__u32 number, __u32 third, bool follows_pages)
{
	if (number == SYSCALL_MMAP)
		return MAPPING_MMAP;
	if (number == SYSCALL_MUNMAP)
		return MAPPING_MUNMAP;
	if (number == SYSCALL_MREMAP)
		return MAPPING_MREMAP;
	if (!follows_pages)
		return -1;
	if (number == SYSCALL_BRK)
		return MAPPING_BRK;
	/* Not MADV_FREE, whose pages stay resident until the kernel needs them. */
	return third == MADV_DONTNEED || third == MADV_REMOVE || third == MADV_DONTNEED_LOCKED
		       ? MAPPING_DISCARD
		       : -1;
}

static __always_inline bool needs_stack(int call, __u64 flags, bool follows_pages)
{
	if (call != MAPPING_MMAP)
		return !follows_pages;
	return flags & MAP_ANONYMOUS && (!follows_pages || flags & (MAP_POPULATE | MAP_LOCKED));
}

SEC("tracepoint")
int mapping_exit(struct syscall_exit *context)
{
	__u64 result = context->result, stack = 0, sp = 0, third = 0, flags = 0;
	int origin = mapping_origin(), call;
	bool follows_pages = ORIGIN_CHANNEL((__u32)origin) == CHANNEL_PAGES, in_allocator;
	struct mapping_record *record;
	const struct pt_regs *regs;
	struct thread *thread;

	if (origin < 0 || result >= -(__u64)MAX_ERRNO)
		return KEEP_EVENT;
	regs = user_registers();
	READ_REGISTER(&sp, PT_REGS_SP(regs));
	READ_REGISTER(&third, PT_REGS_PARM3(regs));
	READ_REGISTER(&flags, SYSCALL_FOURTH(regs));
	call = classify(context->number, third, follows_pages);
	if (call < 0)
		return KEEP_EVENT;
	thread = find_thread();
	in_allocator = is_in_heap_call(thread, sp);
	if (!in_allocator && needs_stack(call, flags, follows_pages))
		stack = interrupted_stack(origin, regs, false);
	record = reserve(RECORD_MAPPING, origin, sizeof(*record));
	if (!record)
		return KEEP_EVENT;
	record->call = call;
	record->in_allocator = in_allocator;
	READ_REGISTER(&record->arguments[0], SYSCALL_FIRST(regs));
	READ_REGISTER(&record->arguments[1], PT_REGS_PARM2(regs));
	record->arguments[2] = third;
	record->arguments[3] = flags;
	record->result = result;
	record->called_ns = thread ? thread->mapping_called_ns : 0;
	record->stack = stack;
	submit(record);
	return KEEP_EVENT;
}

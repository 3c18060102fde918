/* What every probe uses: the traced processes, their threads' state, the rings and loss counts. */
#pragma once

#include "bpf/pid.bpf.h"
#include "bpf/wire.h"

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))

/* A probed call that has not returned. Its arguments are gone by then, so they wait here. */
struct call {
	__u64 sp; /* at entry; 0 if there is no call */
	__u64 ip;
	__u64 return_address; /* only where no return probe replaces it */
	__u64 arguments[MAX_ARGUMENTS];
	struct call_site site;
};

/* The last free, which another may be nested in. */
struct last_free {
	__u64 address;
	__u64 ip;
	__u64 caller;
	__u32 function_size;
};

/* By thread, not CPU: a caller may sleep and wake elsewhere. */
struct thread {
	__u32 pending; /* a bit for each level with a call */
	__u64 mapping_called_ns;
	struct last_free last_free;
	struct call calls[CALL_LEVELS];
};

/* Weak, so that each file has the definition and the linker keeps one. */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32);
} slot_by_pid __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct process_slot);
} slots __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_THREADS);
	__type(key, __u32);
	__type(value, struct thread);
} threads __weak SEC(".maps");

/* Never wakes the reader, who comes by the clock: a wake-up costs more than the trap. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 25);
} event_ring __weak SEC(".maps");

/* Apart, so that a burst of raw stacks loses stacks and never allocations. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 25);
} urgent_ring __weak SEC(".maps");

/* Global functions are verified once, however often they are called. 5.10 passes them scalars. */

/* The key of the stack above this frame, or 0. */
__u64 stack_capture(__u32 origin, __u64 pc, __u64 sp, __u64 fp, __u64 lr);
int mstx_finish(__u64 result, __u64 stack);
int hook_called(__u32 slot, __u64 address);
int loader_called(__u32 slot);
int python_code_freed(__u32 slot, __u64 address);

/* A process's slot and a channel, as one scalar. */
#define ORIGIN(slot, channel)  ((__u32)(slot) << 8 | (channel))
#define ORIGIN_SLOT(origin)    ((origin) >> 8)
#define ORIGIN_CHANNEL(origin) ((origin) % CHANNELS)

static __always_inline __u32 site_origin(const struct call_site *site)
{
	return ORIGIN(site->slot, site->channel);
}

static __always_inline struct process_slot *slot_at(__u32 slot)
{
	return bpf_map_lookup_elem(&slots, &slot);
}

/* -1 if the process is not traced. */
static __always_inline int slot_of(__u32 pid)
{
	__u32 *slot = bpf_map_lookup_elem(&slot_by_pid, &pid);

	return slot ? (int)*slot : -1;
}

static __always_inline bool is_open(__u32 origin)
{
	struct process_slot *process = slot_at(ORIGIN_SLOT(origin));

	return process && process->open >> ORIGIN_CHANNEL(origin) & 1;
}

static __always_inline void count_losses(__u32 origin, enum loss_cause cause, __u64 count)
{
	struct process_slot *process = slot_at(ORIGIN_SLOT(origin));

	if (process)
		__sync_fetch_and_add(&process->lost[ORIGIN_CHANNEL(origin)][cause], count);
}

static __always_inline void count_loss(__u32 origin, enum loss_cause cause)
{
	count_losses(origin, cause, 1);
}

static __always_inline void charge(__u32 slot, __u64 ns)
{
	struct process_slot *process = slot_at(slot);

	if (process && ns)
		__sync_fetch_and_add(
			&process->costs[bpf_get_current_pid_tgid() % COST_LANES].spent_ns, ns);
}

static __always_inline struct thread *find_thread(void)
{
	__u32 key = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&threads, &key);
}

static const struct thread new_thread; /* too large for the BPF stack */

static __always_inline struct thread *get_thread(__u32 origin)
{
	__u32 key = bpf_get_current_pid_tgid();
	struct thread *thread = bpf_map_lookup_elem(&threads, &key);

	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &key, &new_thread, BPF_NOEXIST);
	thread = bpf_map_lookup_elem(&threads, &key);
	if (!thread)
		count_loss(origin, LOSS_TABLE_FULL);
	return thread;
}

static __always_inline void fill_head(struct record *head, enum record_kind kind, __u32 origin)
{
	head->kind = kind;
	head->channel = ORIGIN_CHANNEL(origin);
	head->slot = ORIGIN_SLOT(origin);
	head->tid = current_tid();
	head->time_ns = bpf_ktime_get_ns();
}

/* A record in the event ring with its head filled in, or NULL with the loss counted. */
static __always_inline void *reserve(enum record_kind kind, __u32 origin, __u64 size)
{
	struct record *head = bpf_ringbuf_reserve(&event_ring, size, 0);

	if (head)
		fill_head(head, kind, origin);
	else
		count_loss(origin, LOSS_RING_FULL);
	return head;
}

static __always_inline void submit(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline bool read_user(__u32 origin, void *to, __u32 size, __u64 from)
{
	if (bpf_probe_read_user(to, size, (void *)from) == 0)
		return true;
	count_loss(origin, LOSS_UNREADABLE);
	return false;
}

/* Where a return probe makes its function return to; 0 before the first probe has fired. */
static __always_inline __u64 trampoline_address(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

/* The return address of the call that was entered with entry_sp, if it is still to be had. */
static __always_inline __u64 return_address(const struct pt_regs *regs, __u64 entry_sp)
{
	__u64 address = 0;

	if (!RETURN_SLOT_SIZE)
		return PT_REGS_RET(regs);
	bpf_probe_read_user(&address, sizeof(address), (void *)entry_sp);
	return address;
}

/* The stack of the function that was called, and whose caller resumes at pc. */
static __always_inline __u64 caller_stack(__u32 origin, __u64 pc, __u64 entry_sp, __u64 fp)
{
	return stack_capture(origin, pc, entry_sp + RETURN_SLOT_SIZE, fp, 0);
}

/* What every probe uses: the traced processes, the rings and loss counts. */
#pragma once

#include "bpf/thread.bpf.h"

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

/* Never wakes the reader, who comes by the clock: a wake-up costs more than the trap. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 25);
} event_ring __weak SEC(".maps");

/*
 * One ring's lock stops scaling, so on a large host each few CPUs have a ring of their own. What
 * does not fit in it goes to the event ring.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_SHARDS);
	__type(key, __u32);
	__type(value, __u32);
} shards __weak SEC(".maps");

extern const volatile __u32 shard_count;
extern const volatile __u32 cpus_per_shard;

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
/* Stops a launched command's thread until user space has caught up. False if it cannot. */
int hold_thread(__u32 slot);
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

static __always_inline struct thread *get_thread(__u32 origin)
{
	struct thread *thread = find_thread();

	if (thread)
		return thread;
	add_thread();
	thread = find_thread();
	if (!thread)
		count_loss(origin, LOSS_TABLE_FULL);
	return thread;
}

static __always_inline void fill_head_at(struct record *head, enum record_kind kind, __u32 origin,
					 __u64 time_ns)
{
	head->kind = kind;
	head->channel = ORIGIN_CHANNEL(origin);
	head->slot = ORIGIN_SLOT(origin);
	head->tid = own_tid();
	head->time_ns = time_ns;
}

static __always_inline void fill_head(struct record *head, enum record_kind kind, __u32 origin)
{
	fill_head_at(head, kind, origin, bpf_ktime_get_ns());
}

/* NULL on a host that has no shards. */
static __always_inline void *own_shard(void)
{
	__u32 index;

	if (!shard_count)
		return NULL;
	index = bpf_get_smp_processor_id() / cpus_per_shard % shard_count;
	return bpf_map_lookup_elem(&shards, &index);
}

/*
 * A record with its head filled in, or NULL with the loss counted. The clock is read before a place
 * is taken, so that nothing ahead of a record in its ring is later than what follows from it.
 */
static __always_inline void *reserve(enum record_kind kind, __u32 origin, __u64 size)
{
	__u64 time_ns = bpf_ktime_get_ns();
	void *shard = own_shard();
	struct record *head = shard ? bpf_ringbuf_reserve(shard, size, 0) : NULL;

	if (!head)
		head = bpf_ringbuf_reserve(&event_ring, size, 0);
	if (head)
		fill_head_at(head, kind, origin, time_ns);
	else
		count_loss(origin, LOSS_RING_FULL);
	return head;
}

/* Fills in the head of a record whose size varies, and sends a copy. A loss is not counted. */
static __always_inline bool send_copy(struct record *head, enum record_kind kind, __u32 origin,
				      __u64 size)
{
	void *shard;

	fill_head(head, kind, origin);
	shard = own_shard();
	return (shard && bpf_ringbuf_output(shard, head, size, BPF_RB_NO_WAKEUP) == 0) ||
	       bpf_ringbuf_output(&event_ring, head, size, BPF_RB_NO_WAKEUP) == 0;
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

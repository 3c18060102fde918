/*
 * Walks a user stack without frame pointers, by rules that user space takes from .eh_frame.
 *
 * Nothing is loaded up front. A walk that meets a return address with no rule in the cache sends
 * the raw stack; user space finishes that walk and caches the rules it needed. A stack that was
 * walked here is sent once, and from then on goes by its hash.
 */
#include "bpf/scratch.bpf.h"

#define SENT_STACKS	 (1 << 17)
#define STRIDE		 8
#define MAX_STRIDES	 (MAX_FRAMES / STRIDE + 2 * MAX_PENDING_RETURNS)
#define MAX_BACKLOG	 (1 << 20)
#define RED_ZONE	 128
#define UNKNOWN_TOP_SIZE (16 * STACK_PAGE)
#define MAX_STACK_SIZE	 (1 << 28)

enum walk_state {
	WALK_ON,
	WALK_COMPLETE,
	WALK_CUT,
	WALK_NO_RULE,
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << RULE_SET_BITS);
	__type(key, __u32);
	__type(value, struct rule_set);
} rules SEC(".maps");

/* Two keys a set. A stack that is pushed out is only sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_STACKS);
	__type(key, __u32);
	__type(value, __u64[2]);
} sent_stacks SEC(".maps");

/* One read serves many frames. It stops at the page's end, as a missing page fails it whole. */
static __always_inline bool read_stack(void *context, __u64 address, __u64 *word)
{
	struct walk *walk = context;
	__u64 offset = address - walk->window_start;

	if (offset >= walk->window_size) {
		__u64 size = STACK_PAGE - address % STACK_PAGE;

		if (size > STACK_WINDOW)
			size = STACK_WINDOW;
		if (bpf_probe_read_user(walk->window, size, (void *)address))
			return false;
		walk->window_start = address;
		walk->window_size = size;
		offset = 0;
	}
	*word = WINDOW_AT(walk, __u64, offset);
	return address % sizeof(*word) == 0;
}

/* Records the cursor's frame and moves past it. */
static __always_inline int walk_frame(struct walk *walk)
{
	struct unwind_cursor *cursor = &walk->cursor;
	__u64 key = rule_key(walk->stack.generation, cursor->pc);
	__u32 set_index = rule_set_index(key);
	struct rule_set *set = bpf_map_lookup_elem(&rules, &set_index);
	struct rule_entry entry;

	if (!set || !rule_find(set, key, &entry))
		return WALK_NO_RULE;
	walk->stack.frames[walk->stack.depth++ % MAX_FRAMES] = cursor->pc;
	walk->stack.key = hash_word(walk->stack.key, key);
	walk->rule_flags |= entry.rule.flags;
	if (entry.rule.flags & UNWIND_OUTERMOST)
		return WALK_COMPLETE;
	return unwind_step(cursor, &entry.rule, read_stack, walk) ? WALK_ON : WALK_CUT;
}

/* A return costs as much as a step, and the verifier follows every turn of a loop. */
__noinline int walk_stride(__u32 index)
{
	struct scratch *scratch = scratch_at(index);
	int state = WALK_ON;

	if (!scratch)
		return WALK_CUT;
#pragma nounroll
	for (int step = 0; step < STRIDE && state == WALK_ON; step++)
		state = scratch->walk.stack.depth < MAX_FRAMES ? walk_frame(&scratch->walk)
							       : WALK_CUT;
	return state;
}

/* The rule may be missing because the address is the trampoline's. */
__noinline int walk_past_trampoline(__u32 index)
{
	struct scratch *scratch = scratch_at(index);
	struct task_struct *task = current_task();
	struct return_instance *instance = BPF_CORE_READ(task, utask, return_instances);
	struct pending_returns *returns;

	if (!scratch)
		return WALK_CUT;
	returns = &scratch->walk.returns;
	returns->trampoline = trampoline_address();
	for (int i = 0; i < MAX_PENDING_RETURNS; i++) {
		returns->calls[i].entry_sp = instance ? BPF_CORE_READ(instance, stack) : 0;
		if (!instance)
			continue;
		returns->calls[i].address = BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	return unwind_restore_return(&scratch->walk.cursor, returns) ? WALK_ON : WALK_NO_RULE;
}

/* Up to the main thread's arguments, or the control block that tops any other thread's stack. */
static __always_inline __u64 stack_size_above(__u64 base)
{
	struct task_struct *task = current_task();
	__u64 to_main = BPF_CORE_READ(task, mm, start_stack) - base;
	__u64 to_thread = thread_pointer() - base;
	__u64 size = to_main < to_thread ? to_main : to_thread;

	return size < MAX_STACK_SIZE ? size : UNKNOWN_TOP_SIZE;
}

static __always_inline bool send_pages(struct walk *walk, __u64 base, __u64 pages, __u64 room)
{
	struct raw_stack_record *raw;

	raw = bpf_ringbuf_reserve(&urgent_ring, sizeof(*raw) + room * STACK_PAGE, 0);
	if (!raw)
		return false;
	bpf_probe_read_kernel(&raw->walked, sizeof(raw->walked), &walk->stack);
	bpf_probe_read_kernel(&raw->returns, sizeof(raw->returns), &walk->returns);
	raw->cursor = walk->cursor;
	raw->base = base;
	raw->pages = pages < room ? pages : room;
	raw->missing_pages = 0;
#pragma nounroll
	for (__u64 page = 0; page < room && page < pages; page++) {
		__u64 err = bpf_probe_read_user(raw->bytes + page * STACK_PAGE, STACK_PAGE,
						(void *)base + page * STACK_PAGE);

		raw->missing_pages |= err >> 63 << page;
	}
	bpf_ringbuf_submit(raw, 0);
	return true;
}

__noinline int send_raw_stack(__u32 index, __u32 origin)
{
	struct scratch *scratch = scratch_at(index);
	struct walk *walk;
	__u64 base, pages;

	if (!scratch)
		return false;
	walk = &scratch->walk;
	fill_head(&walk->stack.head, RECORD_RAW_STACK, origin);
	walk->stack.key = hash_word(hash_word(walk->stack.key, walk->stack.head.time_ns),
				    bpf_get_prandom_u32());
	base = (walk->cursor.sp - RED_ZONE) & ~(STACK_PAGE - 1ULL);
	pages = stack_size_above(base) / STACK_PAGE + 1;
	/* A reservation's size must be a constant. */
	if (pages <= 3)
		return send_pages(walk, base, pages, 3);
	if (pages <= 8)
		return send_pages(walk, base, pages, 8);
	if (pages <= 24)
		return send_pages(walk, base, pages, 24);
	return send_pages(walk, base, pages, MAX_RAW_PAGES);
}

static __always_inline bool send_stack_once(struct stack_record *stack, __u32 origin)
{
	__u32 set = stack->key % SENT_STACKS;
	__u64 *sent = bpf_map_lookup_elem(&sent_stacks, &set);
	__u64 words = STACK_WORDS(stack);

	barrier_var(words);
	if (!sent || words > MAX_STACK_WORDS)
		return false;
	if (sent[0] == stack->key || sent[1] == stack->key)
		return true;
	if (!send_copy(&stack->head, RECORD_STACK, origin,
		       offsetof(struct stack_record, frames) + words * sizeof(__u64)))
		return false;
	/* Only now, so that no other thread's event can precede the stack in the ring. */
	sent[1] = sent[0];
	sent[0] = stack->key;
	return true;
}

__noinline int walk_frames(__u32 index)
{
	int state = WALK_ON;

#pragma nounroll
	for (int i = 0; i < MAX_STRIDES && state == WALK_ON; i++) {
		state = walk_stride(index);
		if (state == WALK_NO_RULE)
			state = walk_past_trampoline(index);
	}
	return state;
}

/* A whole stack without the interpreter's loop in it has none. False if the stack is lost. */
static __always_inline bool add_python_frames(const struct process_slot *process,
					      const struct walk *walk, __u32 index, __u32 origin,
					      enum walk_state state)
{
	bool expected = walk->rule_flags & UNWIND_RUNS_PYTHON || state == WALK_NO_RULE;

	return !process->python.epoch || (!expected && state == WALK_COMPLETE) ||
	       python_walk(index, origin, expected);
}

/*
 * Until its rule is cached, every walk sends the whole stack again. Not in a page fault: that may
 * be part of a system call, which a signal would cut short.
 */
static __always_inline void wait_for_rules(__u32 origin)
{
	if (ORIGIN_CHANNEL(origin) != CHANNEL_PAGES &&
	    bpf_ringbuf_query(&urgent_ring, BPF_RB_AVAIL_DATA) > MAX_BACKLOG)
		hold_thread(ORIGIN_SLOT(origin));
}

__noinline __u64 stack_capture(__u32 origin, __u64 pc, __u64 sp, __u64 fp, __u64 lr)
{
	struct process_slot *process = slot_at(ORIGIN_SLOT(origin));
	int index = scratch_lock();
	struct scratch *scratch = scratch_at(index);
	struct walk *walk;
	__u64 key;
	bool sent;
	int state;

	if (!scratch || !process) {
		count_loss(origin, LOSS_STACK);
		return 0;
	}
	walk = &scratch->walk;
	walk->cursor = (struct unwind_cursor){ pc & CODE_ADDRESS_MASK, sp, fp, lr };
	walk->window_size = 0;
	walk->stack.generation = process->generation;
	walk->stack.key = 0;
	walk->stack.depth = 0;
	walk->stack.python_depth = 0;
	walk->stack.python_truncated = false;
	walk->rule_flags = 0;

	state = walk_frames(index);
	walk->stack.truncated = state != WALK_COMPLETE;
	walk->stack.key += walk->stack.truncated;
	sent = add_python_frames(process, walk, index, origin, state) &&
	       (state == WALK_NO_RULE ? send_raw_stack(index, origin)
				      : send_stack_once(&walk->stack, origin));
	key = sent ? walk->stack.key : 0;
	scratch_unlock(scratch);
	if (!sent)
		count_loss(origin, LOSS_STACK);
	if (state == WALK_NO_RULE)
		wait_for_rules(origin);
	return key;
}

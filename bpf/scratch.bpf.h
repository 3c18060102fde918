/*
 * Working space that is too large for the BPF stack. Per-CPU space will not do: with full
 * preemption another thread's probe can run in the middle of ours. So a thread locks one of a
 * pool, nearly always the same one.
 */
#pragma once

#include "bpf/probes.bpf.h"
#include "bpf/python.bpf.h"

#define SCRATCHES     1024
#define SCRATCH_TRIES 32
#define STACK_WINDOW  2048

struct walk {
	struct unwind_cursor cursor;
	__u64 window_start;
	__u64 window_size;
	__u64 rule_flags; /* of all frames together */
	struct python_walk python;
	struct stack_record stack;
	struct pending_returns returns;
	__u64 window[STACK_WINDOW / sizeof(__u64)];
};

/* Through an array of bytes, the compiler would load it byte by byte. */
#define WINDOW_AT(walk, type, offset) \
	(*(type *)((void *)(walk)->window + ((offset) & (STACK_WINDOW - sizeof(type)))))

struct scratch {
	__u64 users;
	struct python_hint python_hint;
	union {
		struct walk walk;
		struct mstx_record mstx;
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SCRATCHES);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches __weak SEC(".maps");

static __always_inline struct scratch *scratch_at(__u32 index)
{
	return bpf_map_lookup_elem(&scratches, &index);
}

/* The calling thread's control block lies there, at the top of its stack unless it is the main one.
 */
static __always_inline __u64 thread_pointer(void)
{
	struct task_struct *task = current_task();

#ifdef __TARGET_ARCH_arm64
	return BPF_CORE_READ(task, thread.uw.tp_value);
#else
	return BPF_CORE_READ(task, thread.fsbase);
#endif
}

/* The index of a scratch that is now ours, or -1. */
int scratch_lock(void);

static __always_inline void scratch_unlock(struct scratch *scratch)
{
	unlock(&scratch->users);
}

/* Completes a record that lies in a scratch with the string at `text`, if any, and sends it. */
static __always_inline bool send_with_text(struct mstx_record *record, __u32 origin, __u64 text,
					   __u32 room)
{
	long size = text ? bpf_probe_read_user_str(record->text, room, (void *)text) : 0;

	record->unread_text = size < 0 ? text : 0;
	if (size < 1) {
		record->text[0] = '\0';
		size = 1;
	}
	/* No change, but bounds that the 5.10 verifier keeps. */
	barrier_var(size);
	size = ((size - 1) & (MAX_TEXT - 1)) + 1;
	if (send_copy(&record->head, RECORD_MSTX, origin,
		      offsetof(struct mstx_record, text) + size))
		return true;
	count_loss(origin, LOSS_RING_FULL);
	return false;
}

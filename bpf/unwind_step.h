/* One step up a stack, and the cache of rules for it. BPF and user space both walk with these. */
#pragma once

#include <stdbool.h>

#include "bpf/unwind_rule.h"

#define UNWIND_INLINE static inline __attribute__((always_inline, unused))

#if defined(__TARGET_ARCH_arm64) || (defined(__aarch64__) && !defined(__bpf__))
#define RETURN_SLOT_SIZE  0
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1) /* pointer authentication signs the top bits */
#else
#define RETURN_SLOT_SIZE  8 /* how far a call moves the stack pointer */
#define CODE_ADDRESS_MASK (~0ULL)
#endif

struct unwind_cursor {
	__u64 pc; /* a return address: the instruction that matters is the one before */
	__u64 sp;
	__u64 fp; /* 0 if unknown */
	__u64 lr; /* arm64, in the innermost frame or an interrupted one; else 0 */
};

typedef bool unwind_read_fn(void *stack, __u64 address, __u64 *word);

/* Moves to the caller. False if the stack is cut here. */
UNWIND_INLINE bool unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule,
			       unwind_read_fn *read, void *stack)
{
	__u32 flags = rule->flags;
	__u64 base = flags & UNWIND_BASE_FP ? cursor->fp : cursor->sp;
	__u64 cfa = base + rule->cfa_offset;
	__u64 pc = cursor->lr, fp_slot;

	if (flags & UNWIND_UNKNOWN || !base)
		return false;
	if (flags & UNWIND_CFA_DEREF && !read(stack, cfa, &cfa))
		return false;
	/* Only a signal can change stacks. */
	if (cfa < cursor->sp && !(flags & UNWIND_SIGNAL))
		return false;
	if (flags & UNWIND_FP_LOST)
		cursor->fp = 0;
	fp_slot = (flags & UNWIND_FP_FROM_BASE ? base : cfa) + rule->fp_offset;
	if (flags & UNWIND_FP_SAVED && !read(stack, fp_slot, &cursor->fp))
		return false;
	if (!(flags & UNWIND_RA_IN_LR) &&
	    !read(stack, (flags & UNWIND_RA_FROM_BASE ? base : cfa) + rule->ra_offset, &pc))
		return false;
	cursor->pc = (pc & CODE_ADDRESS_MASK) + !!(flags & UNWIND_SIGNAL);
	cursor->sp = cfa;
	cursor->lr = 0;
	/* A signal can interrupt a leaf function. The kernel saves lr right after fp. */
	if (!RETURN_SLOT_SIZE && flags & UNWIND_SIGNAL &&
	    !read(stack, fp_slot + sizeof(cursor->fp), &cursor->lr))
		return false;
	return pc != 0;
}

#define MAX_PENDING_RETURNS 8

/* The return addresses that the kernel replaced with its trampoline's, for anyone's probes. */
struct pending_returns {
	__u64 trampoline;
	struct {
		__u64 entry_sp;
		__u64 address;
	} calls[MAX_PENDING_RETURNS];
};

/* False if the cursor is not on the trampoline, or its true address is not among these. */
UNWIND_INLINE bool unwind_restore_return(struct unwind_cursor *cursor,
					 const struct pending_returns *returns)
{
	if (cursor->pc != returns->trampoline)
		return false;
	for (int i = 0; i < MAX_PENDING_RETURNS; i++) {
		if (returns->calls[i].entry_sp + RETURN_SLOT_SIZE == cursor->sp) {
			cursor->pc = returns->calls[i].address;
			return true;
		}
	}
	return false;
}

#define RULE_SET_BITS 15
#define RULE_WAYS     4

/* User space writes these while probes read them. `check` exposes a torn entry as a miss. */
struct rule_entry {
	__u64 check;
	union {
		struct unwind_rule rule;
		__u64 words[2];
	};
};

struct rule_set {
	struct rule_entry ways[RULE_WAYS];
};

UNWIND_INLINE __u64 hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

UNWIND_INLINE __u64 rule_key(__u64 generation, __u64 pc)
{
	return hash_word(hash_word(0, generation), pc);
}

UNWIND_INLINE __u32 rule_set_index(__u64 key)
{
	return key >> (64 - RULE_SET_BITS);
}

UNWIND_INLINE __u64 rule_check(__u64 key, const struct rule_entry *entry)
{
	return key ^ entry->words[0] ^ entry->words[1];
}

/* Copies the entry, which may change at any moment. */
UNWIND_INLINE bool rule_find(const volatile struct rule_set *set, __u64 key,
			     struct rule_entry *found)
{
	for (int way = 0; way < RULE_WAYS; way++) {
		found->words[0] = set->ways[way].words[0];
		found->words[1] = set->ways[way].words[1];
		if (set->ways[way].check == rule_check(key, found))
			return true;
	}
	return false;
}

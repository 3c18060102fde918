/*
 * The hook library's table of heaps and live regions, as a tracer finds it in the target.
 *
 * An entry never moves. Its sequence is zeroed before anything else in it changes, and set last,
 * so a copy is whole if a later look finds the same sequence.
 */
#pragma once

#include "bpf/hook_call.h"

#define HOOK_INDEX_BITS	   24
#define HOOK_CHUNK_ENTRIES 4096
#define HOOK_MAX_CHUNKS	   ((1 << HOOK_INDEX_BITS) / HOOK_CHUNK_ENTRIES)

enum hook_entry_kind {
	HOOK_ENTRY_FREE,
	HOOK_ENTRY_POOL, /* one per domain and device; a heap once a framework gives its total */
	HOOK_ENTRY_HEAP,
	HOOK_ENTRY_REGION,
};

struct hook_entry {
	__u64 sequence; /* of the call that filled it; 0 while it says nothing */
	__u64 domain;	/* its name, with a NUL; 0 if global */
	__u64 address;
	__u64 size;
	__u64 heap;
	__u32 device;
	__u32 kind; /* enum hook_entry_kind */
	/* The hook's own: a hash chain or the free list, and a ring of regions with their owner. */
	__u32 chain;
	__u32 before;
	__u32 after;
	__u32 padding;
};

struct hook_table {
	__u32 version;
	__u32 yielded;	/* some MSTX calls go to another tool alone */
	__u64 sequence; /* all calls up to this one are entered */
	__u64 unkept;
	__u64 last_index; /* ever used; index 0 never is */
	__u64 chunks[HOOK_MAX_CHUNKS];
};

/* Leads straight to its entry, and is not mistaken for a later tenant's. */
static inline __u64 hook_handle(__u64 sequence, __u32 index)
{
	return sequence << HOOK_INDEX_BITS | index;
}

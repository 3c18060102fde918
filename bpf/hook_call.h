/*
 * What the hook library passes to its one probe site:
 *
 *	void tideline_hook_call(const struct hook_call *call);
 *
 * Its first instruction is one that the kernel emulates. All that a call points to has just been
 * touched, so it is resident. A service may outlive an upgrade of tideline: check the version.
 */
#pragma once

#include <linux/types.h>

#define HOOK_FILE_NAME	  "libascend_kernel_hook.so" /* the name that the frameworks look for */
#define HOOK_CALL_SYMBOL  "tideline_hook_call"
#define HOOK_STATE_SYMBOL "tideline_hook_state"
#define HOOK_VERSION	  1

#define HOOK_MAX_ITEMS 32   /* a larger batch is several calls */
#define HOOK_MAX_TEXT  1023 /* longer texts and names are cut */

enum hook_kind {
	HOOK_MARK,
	HOOK_RANGE_START,
	HOOK_RANGE_END,
	/* Pool calls. Those on heaps have one item. */
	HOOK_HEAP_REGISTER, /* not made when it only repeats a framework's reserved total */
	HOOK_HEAP_UNREGISTER,
	HOOK_REGIONS_REGISTER,
	HOOK_REGIONS_UNREGISTER,
	HOOK_YIELDED, /* another tool has some MSTX calls to itself from now on */
};

/* A registration fills all but by_handle; a release, only reference and by_handle. */
struct hook_item {
	union {
		__u64 address;
		__u64 reference;
	};
	__u64 size;   /* address + size does not wrap */
	__u64 handle; /* 0 for a region that is always released by its address */
	__u32 device;
	__u32 by_handle;
};

struct hook_call {
	__u16 version;
	__u8 kind; /* enum hook_kind */
	__u8 nvtx;
	__u32 count; /* of items, or of the text's bytes */
	__u32 domain_length;
	__u32 domain_number; /* the same for a name throughout the process; 0 if global */
	__u64 domain;	     /* its name, or 0 for the global one */
	union {
		__u64 text; /* 0 at a range's end */
		__u64 items;
	};
	union {
		__u64 range_id; /* never 0, and shared with no other open range */
		__u64 heap;	/* of regions being registered; 0 in a framework's domain */
	};
	__u64 stream;
	__u64 sequence; /* of a pool call, counted from 1; see target/hook_state.h */
	/* Of regions being registered: the registers as they will be back in the hook's caller. */
	__u64 return_address;
	__u64 stack_pointer;
	__u64 frame_pointer;
};

_Static_assert(sizeof(struct hook_item) == 32 && sizeof(struct hook_call) == 80, "wire format");

/* What the probes and user space share: limits, the probes' instructions, and ring records. */
#pragma once

#include <linux/types.h>

#include "bpf/loss.h"
#include "bpf/python.h"
#include "bpf/unwind_step.h"

#define MAX_PROCESSES	   1024
#define MAX_THREADS	   16384
#define MAX_SITES	   65536
#define MAX_SHARDS	   32
#define MAX_FRAMES	   256
#define MAX_TEXT	   2048 /* of a mark or a domain's name, with its NUL */
#define MAX_BATCH	   65536
#define STACK_PAGE	   4096
#define MAX_RAW_PAGES	   64
#define MAX_ARGUMENTS	   6
#define COST_LANES	   64
#define NAMED_DOMAINS	   64
#define HOOK_DOMAIN_HANDLE (1ULL << 63) /* with a domain's number; no pointer looks like it */

/* Probes that go on and off together, and whose losses are counted together. */
enum channel {
	CHANNEL_PROCESS, /* the loader, and whatever cannot be told apart */
	CHANNEL_MARKS,
	CHANNEL_REGIONS,
	CHANNEL_HOOK,
	CHANNEL_HEAP, /* from here on, each is an allocator */
	CHANNEL_MMAP,
	CHANNEL_PAGES,
	CHANNEL_HAL,
	CHANNEL_ACL,
	CHANNEL_CUDA,
	CHANNEL_TORCH,
	CHANNEL_CUSTOM, /* the first of the user's own */
	CHANNELS = 16
};

/* The time that probes have taken from the threads whose ids fall in one lane. */
struct cost_lane {
	__u64 spent_ns;
} __attribute__((aligned(64)));

/*
 * One traced process, in memory that both sides map. What must not get lost in a full ring is
 * left here. A probe that makes the process's picture stale closes its channels, so that nothing
 * follows in the ring until user space has caught up.
 */
struct process_slot {
	__u64 generation;   /* changes with the process's code; no two processes share one */
	__u64 loader_state; /* the address of _r_debug.r_state, or 0 */
	__u32 open;	    /* a bit for each channel */
	__u32 anchor_tid;   /* uprobes die with the thread that they were opened on */
	__u32 hold;	    /* its threads may be stopped until user space has caught up */
	__u32 follow_children;
	__u32 probes_orphaned; /* by the last exec */
	__u32 wait_status;
	__u32 oom_killed;
	__u32 hook_serves_library;
	__u32 has_other_tool;		    /* which keeps MSTX's calls from the hook */
	__u32 is_unloading;		    /* a dlclose or an exec is under way */
	__u32 has_unloaded;		    /* and is over; for user space to clear */
	__u32 named_domains[NAMED_DOMAINS]; /* the hook's, by their number */
	/* When each happened; 0 if it has not, or once user space has dealt with it. */
	__u64 exec_ns;
	__u64 anchor_exit_ns;
	__u64 exit_ns;
	__u64 unheld_ns; /* when a thread last left the loader without being held */
	__u64 lost[CHANNELS][LOSS_CAUSES];
	struct python_process python;
	struct cost_lane costs[COST_LANES];
};

enum site_action {
	ACTION_ALLOCATE, /* also realloc, and a release that can fail */
	ACTION_FREE,
	ACTION_RETURN, /* a `ret`, or with `given` a jump to memset, in place of a return probe */
	ACTION_LOADER,
	ACTION_PYTHON_CODE_FREE,
	ACTION_MSTX,
	ACTION_HOOK,
	ACTION_TORCH_USAGE,
	ACTION_NPU_USAGE,
	ACTION_TORCH_FAILURE,
	ACTION_SAMPLER,
};

/* Only the outermost call of one level counts. A call may be pending on each level at once. */
enum call_level {
	LEVEL_HEAP,
	LEVEL_DRIVER,
	LEVEL_RUNTIME,
	LEVEL_FRAMEWORK,
	LEVEL_CUSTOM,
	LEVEL_MSTX,
	CALL_LEVELS
};

enum mstx_call {
	MSTX_DOMAIN_CREATE,
	MSTX_MARK,
	MSTX_RANGE_START,
	MSTX_RANGE_END,
	MSTX_HEAP_REGISTER,
	MSTX_HEAP_UNREGISTER,
	MSTX_REGIONS_REGISTER,
	MSTX_REGIONS_UNREGISTER,
};

enum call_flag {
	CALL_RETURNS_STATUS = 1 << 0,	 /* an int, 0 for success; else the address */
	CALL_SIZE_INDIRECT = 1 << 1,	 /* `size` points to a size that the call fills in */
	CALL_DETAIL_INDIRECT = 1 << 2,	 /* `detail` points to a structure */
	CALL_ZERO_SIZE_FREES = 1 << 3,	 /* as realloc(p, 0), whose NULL is no failure */
	CALL_NO_RETURN_PROBE = 1 << 4,	 /* its `ret`s are probed in place of one */
	CALL_NAMES_DOMAIN = 1 << 5,	 /* MSTX: a domain precedes the other arguments */
	CALL_MAY_FORWARD = 1 << 6,	 /* a free that may pass its address on to another */
	CALL_MAY_RETURN_UNSEEN = 1 << 7, /* not every `ret` of it could be found */
};

/* What a function's arguments mean. They count from 1; 0 stands for none. */
struct call_shape {
	__u8 action; /* enum site_action */
	__u8 flags;  /* enum call_flag */
	__u8 size;
	__u8 count;    /* multiplies the size */
	__u8 released; /* the address that is given back */
	__u8 result;   /* where the new address is stored */
	__u8 given;    /* the new address itself, as when memory is registered */
	__u8 detail;   /* names the device; user space decodes it */
	__u8 mstx_call;
};

/* Linux 5.10 has no attach cookies, so a probe finds its instructions by its address. */
struct site_key {
	__u64 address;
	__u64 pid;
};

struct call_site {
	struct call_shape shape;
	__u8 channel;
	__u8 level;
	__u8 reserved;
	__u16 slot;
	__u16 row; /* of the probe table */
	__u32 function_size;
	__u32 cost_ns; /* of a hit, as measured; 0 if nobody asks */
};

/* An array in front of the table of sites. Of the sites that share a place, the first has it. */
#define QUICK_SITE_BITS 12

struct quick_site {
	struct site_key key; /* address 0: the place is free */
	struct call_site site;
};

UNWIND_INLINE __u32 quick_site_index(const struct site_key *key)
{
	return hash_word(key->pid, key->address) >> (64 - QUICK_SITE_BITS);
}

enum record_kind {
	RECORD_ALLOC,
	RECORD_DEVICE_ALLOC,
	RECORD_FREE,
	RECORD_FREE_TENTATIVE,
	RECORD_FREE_UNDONE,
	RECORD_MAPPING,
	RECORD_USAGE,
	RECORD_MSTX,
	RECORD_REGION,
	RECORD_STACK,
	/* These take the urgent ring, which wakes the reader. */
	RECORD_RAW_STACK,
	RECORD_PYTHON_CODE,
	RECORD_CHILD,
	RECORD_WAKE,
};

struct record {
	__u8 kind;
	__u8 channel;
	__u16 slot;
	__u32 tid;
	__u64 time_ns;
};

/* A stack goes by a key, which a stack record or a raw one has defined. 0: it was lost. */
struct alloc_record {
	struct record head;
	__u64 address;
	__u64 size;
	__u64 stack;
};

struct device_alloc_record {
	struct alloc_record alloc; /* address 0: the call failed */
	__u32 detail[4];
	__u32 row;
	__u32 reserved;
};

struct free_record {
	struct record head;
	__u64 address;
};

enum mapping_call {
	MAPPING_MMAP,
	MAPPING_MUNMAP,
	MAPPING_MREMAP,
	/* For CHANNEL_PAGES only */
	MAPPING_DISCARD, /* by madvise */
	MAPPING_BRK,
	MAPPING_FAULT, /* at `result` */
};

/* A call that succeeded, with its arguments. */
struct mapping_record {
	struct record head;
	__u32 call;	    /* enum mapping_call */
	__u32 in_allocator; /* made for a heap call, which is counted already */
	__u64 arguments[4];
	__u64 result;
	__u64 called_ns;
	__u64 stack;
};

/* A framework's report of one block, with the totals of its pool. */
struct usage_record {
	struct record head;
	__u64 address;
	__s64 size; /* negative for a free */
	__u64 allocated;
	__u64 reserved;
	__u64 stack;
	__u8 tags[4]; /* device type, device index, then two of torch_npu's own */
	__u32 action; /* enum site_action */
};

struct mstx_record {
	struct record head;
	__u8 call; /* enum mstx_call */
	__u8 names_domain;
	__u8 nvtx;
	__u8 reserved[5];
	__u64 unread_text; /* its address, if it lay in a page that was not resident */
	__u64 domain;
	__u64 handle; /* or range id */
	__u64 stream;
	char text[MAX_TEXT]; /* sent up to its NUL */
};

/* A heap or a region that is registered or released. */
struct region_record {
	struct record head;
	__u8 call; /* enum mstx_call */
	__u8 by_handle;
	__u8 reserved[2];
	__u32 device;
	__u64 domain;
	__u64 address; /* or what a release refers to */
	__u64 size;
	__u64 handle;
	__u64 heap;
	__u64 sequence; /* from the hook library; else 0 */
	__u64 stack;
};

#define PYTHON_FRAME_WORDS (sizeof(struct python_frame) / sizeof(__u64))
#define MAX_STACK_WORDS	   (MAX_FRAMES + MAX_PYTHON_FRAMES * PYTHON_FRAME_WORDS)
#define STACK_WORDS(stack) ((stack)->depth + (stack)->python_depth * PYTHON_FRAME_WORDS)

struct stack_record {
	struct record head;
	__u64 key;
	__u64 generation;
	__u32 depth;
	__u32 truncated;
	__u32 python_depth;
	__u32 python_truncated;
	__u64 frames[MAX_STACK_WORDS]; /* return addresses, then Python's; sent up to the last */
};

struct python_code_record {
	struct record head;
	struct python_code code;
	__u8 name[MAX_PYTHON_NAME];
	__u8 file[MAX_PYTHON_FILE];
	__u8 lines[];
};

/* A walk that met a return address without a cached rule, for user space to finish. */
struct raw_stack_record {
	struct stack_record walked;
	struct unwind_cursor cursor;
	struct pending_returns returns;
	__u64 base;
	__u64 missing_pages; /* a bit for each page that could not be read */
	__u64 pages;
	__u8 bytes[];
};

struct child_record {
	struct record head; /* of the parent */
	__u32 pid;
	__u32 is_copy; /* by fork, with no exec since */
};

_Static_assert(sizeof(struct record) == 16, "record head has padding");
_Static_assert(sizeof(struct call_site) == 24, "site has padding");
_Static_assert(sizeof(struct usage_record) == 64, "usage record has padding");

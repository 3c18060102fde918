/*
 * What the preloaded sampler shares with a tracer: one probe site,
 *
 *	void tideline_sampler_call(enum sampler_call call, void *address, size_t size);
 *
 * and a table of the sampled blocks that are live. A service may outlive an upgrade of tideline,
 * so a change to either takes new symbol names.
 */
#pragma once

#include <linux/types.h>

#define SAMPLER_FILE_NAME    "libtideline_sampler.so"
#define SAMPLER_CALL_SYMBOL  "tideline_sampler_call"
#define SAMPLER_STATE_SYMBOL "tideline_sampler_state"
#define SAMPLER_VARIABLE     "TIDELINE_SAMPLE_BYTES"

/* The mean number of bytes between two samples. With 1, every block is one. */
#define SAMPLER_DEFAULT_PERIOD (512ULL << 10)
#define SAMPLER_MAX_PERIOD     (1ULL << 30)

/* The table changes first, and the call follows. */
enum sampler_call {
	SAMPLER_STARTED, /* before any other; the size is the period */
	SAMPLER_ALLOCATED,
	SAMPLER_FREEING,
	SAMPLER_RESIZING, /* a free that is undone if the call fails */
	SAMPLER_NOT_RESIZED,
	SAMPLER_TABLE_FULL, /* a sample was dropped */
};

#define SAMPLER_WAYS	       8
#define SAMPLER_LEVELS	       10
#define SAMPLER_LEVEL_BITS(n)  (9 + 2 * (n))
#define SAMPLER_BUCKETS(level) (1ULL << SAMPLER_LEVEL_BITS(level))

/* An entry never moves. Its address is 0 while it is free. */
struct sampler_bucket {
	__u64 addresses[SAMPLER_WAYS];
	__u64 sizes[SAMPLER_WAYS];
};

struct sampler_state {
	__u64 period;	   /* 0 until the program's malloc has been seen to reach the sampler */
	__u32 is_bypassed; /* it has been seen not to */
	__u32 is_evaded;   /* some library was bound to the allocator directly */
	/* Arrays of buckets, or 0. A level is mapped when a bucket is full in all before it. */
	__u64 levels[SAMPLER_LEVELS];
};

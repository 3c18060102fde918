/* The Python half of a stack walk. */
#pragma once

#include "bpf/python.h"

struct python_walk {
	struct python_process process;
	struct python_code code;
	__u64 interpreter; /* the next to be searched */
	__u64 thread_state;
	__u64 frame;
	__u64 code_address; /* of the frame that was read last */
	__u32 searches_left;
	__u32 origin;
};

/* What the last search for a thread's state came to. It outlasts the walk. */
struct python_hint {
	__u64 owner;
	__u64 thread_state;
	__u64 failed_ns;
};

/*
 * Adds the calling thread's Python frames to the stack in a scratch. Unless `expected`, the thread
 * may well have none. False if the stack is lost.
 */
int python_walk(__u32 index, __u32 origin, __u32 expected);

/* 0 if it cannot be read. */
static __always_inline __u64 python_read(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

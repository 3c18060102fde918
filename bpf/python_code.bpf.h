/* The ids of the code objects that have been sent, by their address. */
#pragma once

#include "bpf/probes.bpf.h"

#define CODE_SETS (1 << 14)
#define CODE_WAYS 4

#define PYTHON_CODE_UNREADABLE 1
#define PYTHON_CODE_UNSENT     2

/* Threads write these without a lock. `check` exposes a torn entry as a miss. */
struct code_entry {
	__u64 check;
	__u64 id;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CODE_SETS);
	__type(key, __u32);
	__type(value, struct code_entry[CODE_WAYS]);
} python_codes __weak SEC(".maps");

static __always_inline struct code_entry *code_set(__u64 key)
{
	__u32 set = key % CODE_SETS;

	return bpf_map_lookup_elem(&python_codes, &set);
}

static __always_inline __u64 code_key(const struct python_process *process, __u64 address)
{
	return hash_word(hash_word(0, process->epoch), address);
}

/* 0 until it has been sent. */
static __always_inline __u64 code_id(const struct python_process *process, __u64 address)
{
	__u64 key = code_key(process, address);
	struct code_entry *set = code_set(key);

	for (int way = 0; set && way < CODE_WAYS; way++) {
		__u64 id = READ_ONCE(set[way].id);

		if ((set[way].check ^ id) == key)
			return id;
	}
	return 0;
}

/* Sends the one at a scratch's code_address. Returns its id, or a PYTHON_CODE_ value. */
__u64 python_send_code(__u32 index);

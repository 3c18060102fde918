/*
 * The heaps and live regions that the hook library keeps, read from a running process without
 * stopping it or writing to it.
 *
 * The hook numbers its pool calls, and enters each in its table before it traps. So:
 *
 *  1. attach to the probe site;
 *  2. read the snapshot, and deliver its entries;
 *  3. deliver only those live pool calls whose sequence is above the snapshot's.
 *
 * Later calls all reach the probe, and earlier ones are all in the table, so nothing is counted
 * twice or left out, however fast the target runs. One thing can show: a region that is released
 * while the table is being read may be absent from it, and its release then matches nothing.
 * Such a call is at or below `unsettled`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hook_registration {
	bool is_heap;
	const char *domain; /* NULL for the global one */
	int32_t device;
	uint64_t address;
	uint64_t size;	 /* address + size does not wrap */
	uint64_t handle; /* never 0, even where the pool releases by address */
	uint64_t heap;
	uint64_t sequence;
};

struct hook_snapshot {
	uint64_t sequence;  /* of the last call that it covers */
	uint64_t unsettled; /* calls up to this one may have released what it then lacks */
	uint64_t unkept;    /* registrations that the hook had no room for */
	bool yielded;	    /* another tool has MSTX calls to itself, so the hook misses them */
};

typedef void hook_visit_fn(void *context, const struct hook_registration *registration);

/*
 * state_address is where HOOK_STATE_SYMBOL lies in the process. Visits heaps, then regions, each
 * oldest first. On failure it visits nothing and logs nothing: -EPROTO means a hook of another
 * version or a damaged table, and other errors are process_vm_readv's.
 */
int hook_state_read(pid_t pid, uint64_t state_address, hook_visit_fn *visit, void *context,
		    struct hook_snapshot *snapshot);

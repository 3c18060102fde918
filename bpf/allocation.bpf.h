/*
 * Records for the calls that allocate and release. A release is sent at entry and an allocation
 * at return, so that the ring's order is the order in which an address changed hands.
 */
#pragma once

#include "bpf/probes.bpf.h"

/* A chain of tests, as 5.10 cannot index the BPF stack by a variable. */
static __always_inline __u64 argument(const __u64 *arguments, __u8 number)
{
#pragma unroll
	for (int i = 0; i < MAX_ARGUMENTS; i++) {
		__u64 value = arguments[i];

		barrier_var(value);
		if (number == i + 1)
			return value;
	}
	return 0;
}

static __always_inline void send_free(enum record_kind kind, __u32 origin, __u64 address)
{
	struct free_record *record = reserve(kind, origin, sizeof(*record));

	if (!record)
		return;
	record->address = address;
	submit(record);
}

static __always_inline void allocation_begin(const struct call *call)
{
	__u64 released = argument(call->arguments, call->site.shape.released);

	if (released)
		send_free(RECORD_FREE_TENTATIVE, site_origin(&call->site), released);
}

static __noinline void send_allocation(const struct call *call, __u64 address, __u64 size,
				       __u64 stack)
{
	const struct call_shape *shape = &call->site.shape;
	__u32 origin = site_origin(&call->site);
	struct device_alloc_record *device;
	struct alloc_record *record;

	if (call->site.level == LEVEL_HEAP) {
		record = reserve(RECORD_ALLOC, origin, sizeof(*record));
		if (!record)
			return;
	} else {
		__u64 detail = argument(call->arguments, shape->detail);

		device = reserve(RECORD_DEVICE_ALLOC, origin, sizeof(*device));
		if (!device)
			return;
		device->row = call->site.row;
		*(__u64 *)device->detail = detail;
		if (shape->flags & CALL_DETAIL_INDIRECT)
			read_user(origin, device->detail, sizeof(device->detail), detail);
		record = &device->alloc;
	}
	record->address = address;
	record->size = size;
	record->stack = stack;
	submit(record);
}

#define TIMED_ONE_IN 16
#define MAX_STACK_NS 100000 /* more than this was an interrupt, or another thread's turn */

/* Stacks differ a hundredfold in what they cost, so the budget times some of them. */
static __always_inline __u64 timed_stack(const struct call_site *site, __u64 pc, __u64 entry_sp,
					 __u64 fp)
{
	__u64 start_ns =
		site->cost_ns && bpf_get_prandom_u32() % TIMED_ONE_IN == 0 ? bpf_ktime_get_ns() : 0;
	__u64 stack = caller_stack(site_origin(site), pc, entry_sp, fp);

	if (start_ns) {
		__u64 took_ns = bpf_ktime_get_ns() - start_ns;

		charge(site->slot,
		       TIMED_ONE_IN * (took_ns < MAX_STACK_NS ? took_ns : MAX_STACK_NS));
	}
	return stack;
}

static __always_inline void allocation_finish(const struct call *call, __u64 result, __u64 pc,
					      __u64 fp)
{
	const struct call_shape *shape = &call->site.shape;
	__u32 origin = site_origin(&call->site);
	bool failed = shape->flags & CALL_RETURNS_STATUS ? (int)result != 0 : result == 0;
	__u64 size = argument(call->arguments, shape->size);
	__u64 count = shape->count ? argument(call->arguments, shape->count) : 1;
	__u64 address = failed ? 0 : result;

	if (failed) {
		__u64 released = argument(call->arguments, shape->released);

		if (released && !(shape->flags & CALL_ZERO_SIZE_FREES && (!size || !count)))
			send_free(RECORD_FREE_UNDONE, origin, released);
		if (call->site.level == LEVEL_HEAP)
			return;
	} else if (shape->given) {
		address = argument(call->arguments, shape->given);
	} else if (shape->result && !read_user(origin, &address, sizeof(address),
					       argument(call->arguments, shape->result))) {
		return;
	}
	/* A release has no size, and a request for nothing may succeed with NULL. */
	if (!shape->size || (!failed && !address))
		return;
	if (shape->flags & CALL_SIZE_INDIRECT) {
		__u64 where = size;

		size = 0;
		if (!failed && !read_user(origin, &size, sizeof(size), where))
			return;
	}
	send_allocation(call, address, size * count, timed_stack(&call->site, pc, call->sp, fp));
}

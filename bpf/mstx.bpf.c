/* Calls to the exported MSTX functions. Each is sent at its return, when its handle is known. */
#include "bpf/mstx_abi.h"
#include "bpf/scratch.bpf.h"

#define BATCH_STRIDE 256 /* two nested loops of this length cover MAX_BATCH */

static __always_inline const struct call *mstx_call(void)
{
	struct thread *thread = find_thread();

	return thread ? &thread->calls[LEVEL_MSTX] : NULL;
}

static __always_inline struct region_record *reserve_region(const struct call *call)
{
	struct region_record *record =
		reserve(RECORD_REGION, site_origin(&call->site), sizeof(*record));

	if (record)
		*record = (struct region_record){ record->head, call->site.shape.mstx_call,
						  .domain = call->arguments[0] };
	return record;
}

static __always_inline void send_range(const struct call *call, __u64 where, __u64 handle,
				       __u64 heap, __u64 stack)
{
	struct region_record *record;
	struct mstx_range range;

	if (!read_user(site_origin(&call->site), &range, sizeof(range), where))
		return;
	record = reserve_region(call);
	if (!record)
		return;
	record->device = range.device;
	record->address = range.address;
	record->size = range.size;
	record->handle = handle;
	record->heap = heap;
	record->stack = stack;
	submit(record);
}

static __always_inline void send_release(const struct call *call, bool by_handle, __u64 reference)
{
	struct region_record *record = reserve_region(call);

	if (!record)
		return;
	record->by_handle = by_handle;
	record->address = reference;
	submit(record);
}

__noinline int send_batch_item(__u64 index, __u64 items, __u64 handles, __u64 heap, __u64 stack)
{
	const struct call *call = mstx_call();
	struct mstx_reference reference;
	__u64 handle = 0;

	if (!call)
		return 0;
	if (call->site.shape.mstx_call == MSTX_REGIONS_REGISTER) {
		if (handles)
			bpf_probe_read_user(&handle, sizeof(handle), (__u64 *)handles + index);
		send_range(call, items + index * sizeof(struct mstx_range), handle, heap, stack);
	} else if (read_user(site_origin(&call->site), &reference, sizeof(reference),
			     items + index * sizeof(reference))) {
		send_release(call, reference.by_handle, reference.value);
	}
	return 0;
}

__noinline int send_batch_stride(__u64 first_and_count, __u64 items, __u64 handles, __u64 heap,
				 __u64 stack)
{
	__u32 first = first_and_count >> 32, count = first_and_count;

#pragma nounroll
	for (__u32 i = 0; i < BATCH_STRIDE && first + i < count; i++)
		send_batch_item(first + i, items, handles, heap, stack);
	return 0;
}

static __always_inline void send_batch(__u32 origin, const struct mstx_register_batch *batch,
				       __u64 stack)
{
	__u64 count = batch->count;

	if (count > MAX_BATCH) {
		count_losses(origin, LOSS_TOO_LARGE, count - MAX_BATCH);
		count = MAX_BATCH;
	}
#pragma nounroll
	for (__u64 first = 0; first < MAX_BATCH && first < count; first += BATCH_STRIDE)
		send_batch_stride(first << 32 | count, batch->ranges, batch->handles_out,
				  batch->heap, stack);
}

static __noinline void send_mark(const struct call *call, __u64 result)
{
	const struct call_shape *shape = &call->site.shape;
	bool names_domain = shape->flags & CALL_NAMES_DOMAIN;
	const __u64 *arguments = names_domain ? call->arguments + 1 : call->arguments;
	bool is_end = shape->mstx_call == MSTX_RANGE_END;
	__u32 origin = site_origin(&call->site);
	struct scratch *scratch = scratch_at(scratch_lock());
	struct mstx_record *record;

	if (!scratch) {
		count_loss(origin, LOSS_TABLE_FULL);
		return;
	}
	record = &scratch->mstx;
	record->call = shape->mstx_call;
	record->names_domain = names_domain;
	record->nvtx = false;
	record->domain = names_domain ? call->arguments[0] : 0;
	record->handle = is_end ? arguments[0] : result;
	record->stream = arguments[1];
	send_with_text(record, origin, is_end ? 0 : arguments[0], MAX_TEXT);
	scratch_unlock(scratch);
}

__noinline int mstx_finish(__u64 result, __u64 stack)
{
	const struct call *call = mstx_call();
	struct mstx_register_batch batch = {};
	struct mstx_unregister_batch releases;
	struct mstx_heap_description heap;
	struct process_slot *process;
	__u32 origin;

	if (!call)
		return 0;
	origin = site_origin(&call->site);
	process = slot_at(call->site.slot);
	if (!process || process->hook_serves_library)
		return 0;
	switch (call->site.shape.mstx_call) {
	case MSTX_HEAP_REGISTER:
		if (read_user(origin, &heap, sizeof(heap), call->arguments[1]))
			send_range(call, heap.range, result, 0, 0);
		return 0;
	case MSTX_HEAP_UNREGISTER:
		send_release(call, true, call->arguments[1]);
		return 0;
	case MSTX_REGIONS_REGISTER:
		if (!read_user(origin, &batch, sizeof(batch), call->arguments[1]))
			return 0;
		/* Without a tool there are no domain handles, and nobody fills in the regions'. */
		if (!call->arguments[0] && !batch.heap)
			batch.handles_out = 0;
		break;
	case MSTX_REGIONS_UNREGISTER:
		if (!read_user(origin, &releases, sizeof(releases), call->arguments[1]))
			return 0;
		batch.count = releases.count;
		batch.ranges = releases.references;
		break;
	default:
		send_mark(call, result);
		return 0;
	}
	send_batch(origin, &batch, stack);
	return 0;
}

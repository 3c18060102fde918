/* Calls that the hook library passes on, as the same records that the exported functions give. */
#include "bpf/hook_call.h"
#include "bpf/scratch.bpf.h"

_Static_assert((int)HOOK_MARK + MSTX_MARK == MSTX_MARK &&
		       (int)HOOK_REGIONS_UNREGISTER + MSTX_MARK == MSTX_REGIONS_UNREGISTER,
	       "the two lists of calls must run in step");

static __always_inline __u64 domain_handle(const struct hook_call *call)
{
	return call->domain_number ? HOOK_DOMAIN_HANDLE | call->domain_number : 0;
}

static __noinline bool send_text(const struct hook_call *call, __u32 origin, __u8 kind, __u64 text)
{
	struct scratch *scratch = scratch_at(scratch_lock());
	struct mstx_record *record;
	bool sent;

	if (!scratch) {
		count_loss(origin, LOSS_TABLE_FULL);
		return false;
	}
	record = &scratch->mstx;
	record->call = kind;
	record->names_domain = call->domain_number != 0;
	record->nvtx = call->nvtx;
	record->domain = domain_handle(call);
	record->handle = kind == MSTX_DOMAIN_CREATE ? record->domain : call->range_id;
	record->stream = call->stream;
	sent = send_with_text(record, origin, text, HOOK_MAX_TEXT + 1);
	scratch_unlock(scratch);
	return sent;
}

/* Creating a domain does not trap, so its name goes ahead of its first event. */
static __always_inline bool name_domain(struct process_slot *process, const struct hook_call *call,
					__u32 origin)
{
	__u64 number = call->domain_number;
	__u32 *named = &process->named_domains[number % NAMED_DOMAINS];

	if (!number || *named == number)
		return true;
	if (!send_text(call, origin, MSTX_DOMAIN_CREATE, call->domain))
		return false;
	*named = number;
	return true;
}

static __always_inline void send_items(const struct hook_call *call, __u32 origin)
{
	__u64 stack = 0;

	if (call->kind == HOOK_REGIONS_REGISTER)
		stack = stack_capture(origin, call->return_address, call->stack_pointer,
				      call->frame_pointer, 0);
#pragma nounroll
	for (__u32 i = 0; i < HOOK_MAX_ITEMS && i < call->count; i++) {
		struct region_record *record;
		struct hook_item item;

		if (!read_user(origin, &item, sizeof(item), call->items + i * sizeof(item)))
			return;
		record = reserve(RECORD_REGION, origin, sizeof(*record));
		if (!record)
			continue;
		record->call = call->kind + MSTX_MARK;
		record->by_handle = item.by_handle;
		record->device = item.device;
		record->domain = domain_handle(call);
		record->address = item.address;
		record->size = item.size;
		record->handle = item.handle;
		record->heap = call->heap;
		record->sequence = call->sequence;
		record->stack = stack;
		submit(record);
	}
}

__noinline int hook_called(__u32 slot, __u64 address)
{
	struct process_slot *process = slot_at(slot);
	struct hook_call call;
	__u32 origin;

	if (!process || !read_user(ORIGIN(slot, CHANNEL_HOOK), &call, sizeof(call), address) ||
	    call.version != HOOK_VERSION || call.kind > HOOK_YIELDED)
		return 0;
	if (call.kind == HOOK_YIELDED) {
		process->has_other_tool = true;
		return 0;
	}
	/* Inside an exported function: that library passes its calls on, and needs no probes. */
	if (!process->hook_serves_library && !call.nvtx && process->open & 1 << CHANNEL_MARKS) {
		struct thread *thread = find_thread();

		if (thread && thread->pending & 1 << LEVEL_MSTX)
			process->hook_serves_library = true;
	}
	origin = ORIGIN(slot, call.kind < HOOK_HEAP_REGISTER ? CHANNEL_MARKS : CHANNEL_REGIONS);
	if (!name_domain(process, &call, origin))
		return 0;
	if (call.kind < HOOK_HEAP_REGISTER)
		send_text(&call, origin, call.kind + MSTX_MARK, call.text);
	else
		send_items(&call, origin);
	return 0;
}

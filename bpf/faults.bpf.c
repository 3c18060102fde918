/* Page faults that have been served, from a software perf event on each CPU. */
#include "bpf/registers.bpf.h"

SEC("perf_event")
int page_fault(struct fault_sample *sample)
{
	int slot = slot_of(current_pid());
	__u32 origin = ORIGIN(slot, CHANNEL_PAGES);
	struct mapping_record *record;
	__u64 stack;

	if (slot < 0 || !is_open(origin))
		return 0;
	/* The user's registers, as the kernel may have faulted on its behalf, in read() say. */
	stack = interrupted_stack(origin, user_registers(), true);
	record = reserve(RECORD_MAPPING, origin, sizeof(*record));
	if (!record)
		return 0;
	record->call = MAPPING_FAULT;
	record->result = sample->address;
	record->stack = stack;
	submit(record);
	return 0;
}

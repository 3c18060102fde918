#include "trace/decode_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"

#define HAL_SPACE_HOST	   2
#define HAL_SPACE_HOST_UVA 6
#define HAL_SPACE_DEVICE   1
#define HAL_SIDE_DEVICE	   1
#define ACL_HOST_PINNED	   0x10000000
#define LOCATION_DEVICE	   1 /* in CUDA's enum and in ACL's */
#define NPU_WORKSPACE	   1
#define NPU_BLOCK_FREE	   2

static struct event alloc_event(const struct process *process, const struct alloc_record *record,
				enum event_kind kind, uint32_t stack)
{
	struct event event = decode_head(process, &record->head, kind);

	event.alloc =
		(struct event_alloc){ channel_allocator(record->head.channel), stack, DEVICE_HOST,
				      .address = record->address,
				      /* A wrapping range would end a reader's trust in the file. */
				      .size = MIN(record->size, UINT64_MAX - record->address) };
	return event;
}

/* Not a sample that comes without the sampler's first call, which a full ring has lost. */
static bool has_weight(struct process *process, const struct record *head)
{
	if (process->sampling.way != HEAP_SAMPLED || head->channel != CHANNEL_HEAP)
		return true;
	if (!process->sampling.period)
		sampling_join(process);
	return process->sampling.period;
}

void decode_alloc(struct process *process, const struct alloc_record *record, uint32_t stack)
{
	struct event event = alloc_event(process, record, EVENT_ALLOC, stack);

	if (!record->address)
		sampling_begin(process, record->size, record->head.time_ns);
	else if (has_weight(process, &record->head))
		decode_deliver(process, &event);
}

static uint32_t driver_tag(uint32_t space, uint32_t module)
{
	return (space << 8 | (module & 0xff)) + 1;
}

/* False if the call took no memory that is worth following. */
static bool read_device(enum device_rule rule, const uint32_t detail[4], struct event_alloc *alloc)
{
	uint32_t space = detail[0] >> 10 & 0xf;

	switch (rule) {
	case DEVICE_IS_HOST:
		break;
	case DEVICE_NOT_NAMED:
		alloc->device = DEVICE_UNKNOWN;
		break;
	case DEVICE_IN_HAL_FLAGS:
		if (space != HAL_SPACE_HOST && space != HAL_SPACE_HOST_UVA)
			alloc->device = detail[0] & 0x3ff;
		alloc->driver_tag = driver_tag(space, detail[1] >> 24);
		break;
	case DEVICE_IN_HAL_PROPERTIES:
		if (detail[0] == HAL_SIDE_DEVICE)
			alloc->device = decode_device(detail[1]);
		alloc->driver_tag =
			driver_tag(detail[0] == HAL_SIDE_DEVICE ? HAL_SPACE_DEVICE : HAL_SPACE_HOST,
				   detail[2]);
		break;
	case DEVICE_IN_LOCATION:
		if (detail[2] == LOCATION_DEVICE)
			alloc->device = decode_device(detail[3]);
		break;
	case DEVICE_HOST_IF_PINNED:
		return detail[0] & ACL_HOST_PINNED;
	}
	return true;
}

static void deliver_block(struct process *process, const struct record *head,
			  const struct event *event)
{
	struct physical *physical = process->physical[head->channel];

	if (physical && event->kind != EVENT_ALLOC_FAILED)
		physical_pass(physical, event, &process->context->emitter.sink);
	else
		decode_deliver(process, event);
}

static void follow_physical(struct process *process, const struct device_alloc_record *record,
			    enum physical_call kind, const struct event *call)
{
	struct physical **physical = &process->physical[record->alloc.head.channel];

	*physical = *physical ?: physical_new();
	if (call->kind != EVENT_ALLOC_FAILED)
		physical_follow(*physical, kind, call,
				(uint64_t)record->detail[1] << 32 | record->detail[0],
				&process->context->emitter.sink);
}

void decode_device_alloc(struct process *process, const struct device_alloc_record *record,
			 uint32_t stack)
{
	const struct alloc_record *alloc = &record->alloc;
	const struct probe_row *row = probe_table_row(process->context->table, record->row);
	struct event event = alloc_event(process, alloc,
					 alloc->address ? EVENT_ALLOC : EVENT_ALLOC_FAILED, stack);
	/* Where NULL is the only sign of failure, it is also the answer to a request for nothing.
	 */
	bool asked_nothing =
		!alloc->address && !alloc->size && !(row->shape.flags & CALL_SIZE_INDIRECT);

	if (row->physical)
		follow_physical(process, record, row->physical, &event);
	else if (read_device(row->device, record->detail, &event.alloc) && !asked_nothing)
		deliver_block(process, &alloc->head, &event);
}

void decode_free(struct process *process, const struct free_record *record)
{
	enum record_kind kind = record->head.kind;
	struct event event =
		decode_head(process, &record->head,
			    kind == RECORD_FREE_UNDONE ? EVENT_FREE_UNDONE : EVENT_FREE);

	event.free = (struct event_free){ channel_allocator(record->head.channel),
					  kind == RECORD_FREE_TENTATIVE, record->address };
	if (has_weight(process, &record->head))
		deliver_block(process, &record->head, &event);
}

void decode_usage(struct process *process, const struct usage_record *record, uint32_t stack)
{
	struct alloc_record block = { record->head, record->address, record->size, record->stack };
	struct event totals = decode_head(process, &record->head, EVENT_POOL_TOTALS);
	int32_t device = (int8_t)record->tags[1] < 0 ? DEVICE_UNKNOWN : record->tags[1];
	bool has_totals = true;

	/*
	 * torch_npu's tags are (component, event) since 7.1, and (event, allocator type) before.
	 * Only an event can be NPU_BLOCK_FREE, which repeats a free. The workspace reports every
	 * use of its one buffer as an allocation, and its totals are not the caching pool's.
	 */
	if (record->action == ACTION_NPU_USAGE) {
		bool maybe_workspace =
			record->tags[2] == NPU_WORKSPACE && (record->size > 0 || record->tags[3]);

		if (record->tags[2] == NPU_BLOCK_FREE || record->tags[3] == NPU_BLOCK_FREE ||
		    (maybe_workspace && record->size > 0))
			return;
		has_totals = !maybe_workspace;
	}
	if (record->size < 0) {
		decode_free(process, &(struct free_record){ record->head, record->address });
	} else if (record->size > 0) {
		struct event event = alloc_event(
			process, &block,
			record->action == ACTION_TORCH_FAILURE ? EVENT_ALLOC_FAILED : EVENT_ALLOC,
			stack);

		event.alloc.device = device;
		decode_deliver(process, &event);
	}
	totals.pool_totals =
		(struct event_pool_totals){ channel_allocator(record->head.channel), device,
					    record->allocated, record->reserved };
	if (has_totals)
		decode_deliver(process, &totals);
}

static struct range pages_at(uint64_t address, uint64_t size, uint64_t time_ns)
{
	return (struct range){ address, address + roundup(size, getpagesize()),
			       .time_ns = time_ns };
}

static void note_file_part(void *was_file, const struct range *part __attribute__((unused)),
			   int pieces_left __attribute__((unused)))
{
	*(bool *)was_file = true;
}

/* `span` carries the time of the call. Returns whether it held a file. */
static bool unmap(struct process *process, const struct record *head, struct range span, bool quiet)
{
	struct event event = decode_head(process, head, EVENT_UNMAP);
	bool was_file = false;

	range_map_remove(process->file_ranges, &span, note_file_part, &was_file);
	event.unmap =
		(struct event_unmap){ channel_allocator(CHANNEL_MMAP), quiet || was_file,
				      span.start, span.end - span.start,
				      emitter_time(&process->context->emitter, span.time_ns) };
	if (span.start < span.end && head->channel == CHANNEL_MMAP)
		decode_deliver(process, &event);
	return was_file;
}

/* Returns whether the new mapping, if there is one, is of a file. */
static bool follow_mapping(struct process *process, const struct mapping_record *record,
			   uint32_t stack, bool is_own)
{
	const struct record *head = &record->head;
	const __u64 *arguments = record->arguments;
	bool is_remap = record->call == MAPPING_MREMAP;
	struct range fresh = pages_at(record->result, arguments[is_remap ? 2 : 1], head->time_ns);
	bool is_file = !is_remap && !(arguments[3] & MAP_ANONYMOUS);

	if (record->call != MAPPING_MMAP) {
		/* Without a time, the call began before we did, and nothing newer can be there. */
		struct range old =
			pages_at(arguments[0], arguments[1], record->called_ns ?: head->time_ns);

		if (is_remap && arguments[3] & MREMAP_DONTUNMAP)
			is_file = range_map_find(process->file_ranges, old.start);
		else
			/* Without probes on free(), its calls cannot be told from others. */
			is_file = unmap(process, head, old,
					!is_own || process->sampling.way == HEAP_SAMPLED);
		if (!is_remap)
			return false;
	}
	if (is_file || !is_own) {
		unmap(process, head, fresh, true);
		if (is_file)
			range_map_insert(process->file_ranges, &fresh);
	} else {
		struct alloc_record block = { *head, fresh.start, fresh.end - fresh.start,
					      record->stack };
		struct event event = alloc_event(process, &block, EVENT_MAP, stack);

		range_map_remove(process->file_ranges, &fresh, NULL, NULL);
		decode_deliver(process, &event);
	}
	return is_file;
}

void decode_mapping(struct process *process, const struct mapping_record *record,
		    struct known_stack stack)
{
	/* The heap pool counts the allocator's; the loader's are the libraries' variables. */
	bool is_own = record->head.channel == CHANNEL_MMAP && !record->in_allocator &&
		      !stack.in_heap_call && !stack.from_loader;
	bool is_file = false;

	if (record->call <= MAPPING_MREMAP)
		is_file = follow_mapping(process, record, stack.id, is_own);
	else if (record->call == MAPPING_FAULT)
		is_file = range_map_find(process->file_ranges, record->result);
	if (process->pages)
		pages_apply(process->pages, record, stack.id, is_file);
}

#include "trace/physical.h"

#include "base/containers.h"
#include "base/range_map.h"

struct memory {
	uint64_t key;	 /* its handle */
	uint64_t serial; /* tells it from an earlier one with that handle */
	int64_t references;
	int64_t mappings;
};

struct physical {
	struct memory *memories;
	struct range_map *mappings; /* value is a handle, and time_ns a serial */
	uint64_t serials;
};

struct unmapping {
	struct physical *physical;
	const struct event *call;
	const struct event_sink *sink;
};

struct physical *physical_new(void)
{
	struct physical *physical = xcalloc(1, sizeof(*physical));

	physical->mappings = range_map_new();
	return physical;
}

void physical_free(struct physical *physical)
{
	if (!physical)
		return;
	hmfree(physical->memories);
	range_map_free(physical->mappings);
	free(physical);
}

static bool is_held(const struct memory *memory)
{
	return memory->references > 0 || memory->mappings > 0;
}

static struct memory *memory_of(struct physical *physical, const struct range *mapping)
{
	struct memory *memory = mapping ? hmgetp_null(physical->memories, mapping->value) : NULL;

	return memory && memory->serial == mapping->time_ns ? memory : NULL;
}

static void end_memory(struct physical *physical, uint64_t handle, const struct event *call,
		       const struct event_sink *sink)
{
	(void)hmdel(physical->memories, handle);
	event_deliver(sink,
		      &(struct event){ EVENT_FREE, call->pid, call->tid, call->time_ns,
				       .free = { call->alloc.allocator, .address = handle } });
}

static void drop_part(void *context, const struct range *part, int pieces_left)
{
	const struct unmapping *unmapping = context;
	struct memory *memory = memory_of(unmapping->physical, part);

	if (!memory)
		return;
	memory->mappings += pieces_left - 1;
	if (!is_held(memory))
		end_memory(unmapping->physical, memory->key, unmapping->call, unmapping->sink);
}

static void unmap(struct unmapping *unmapping, uint64_t start, uint64_t end)
{
	range_map_remove(unmapping->physical->mappings,
			 &(struct range){ start, end, .time_ns = UINT64_MAX }, drop_part,
			 unmapping);
}

static void map(struct physical *physical, uint64_t start, uint64_t end, uint64_t handle)
{
	struct memory *memory;

	if (hmgeti(physical->memories, handle) < 0)
		hmputs(physical->memories,
		       ((struct memory){ handle, ++physical->serials, .references = 1 }));
	memory = hmgetp(physical->memories, handle);
	memory->mappings++;
	range_map_insert(physical->mappings, &(struct range){ start, end, handle, memory->serial });
}

void physical_follow(struct physical *physical, enum physical_call kind, const struct event *call,
		     uint64_t handle, const struct event_sink *sink)
{
	uint64_t start = call->alloc.address, end = start + call->alloc.size;
	struct unmapping unmapping = { physical, call, sink };
	const struct range *mapping;
	struct memory *memory;

	switch (kind) {
	case PHYSICAL_MAP:
	case PHYSICAL_UNMAP:
		/* Under a new mapping there is only one whose end was lost. */
		unmap(&unmapping, start, end);
		if (kind == PHYSICAL_MAP && start < end)
			map(physical, start, end, handle);
		break;
	case PHYSICAL_UNMAP_ONE:
		if ((mapping = range_map_find(physical->mappings, start)))
			unmap(&unmapping, mapping->start, mapping->end);
		break;
	case PHYSICAL_RETAIN:
		if ((memory = memory_of(physical, range_map_find(physical->mappings, start))))
			memory->references++;
		break;
	case PHYSICAL_NONE:
		break;
	}
}

void physical_pass(struct physical *physical, const struct event *event,
		   const struct event_sink *sink)
{
	uint64_t handle = event->kind == EVENT_ALLOC ? event->alloc.address : event->free.address;
	struct memory *memory = hmgetp_null(physical->memories, handle);

	if (memory && event->kind == EVENT_ALLOC) {
		/* An unmapping is seen at its return, and another thread got the handle before
		 * that. */
		end_memory(physical, handle, event, sink);
	} else if (memory) {
		memory->references += event->kind == EVENT_FREE ? -1 : 1;
		if (is_held(memory))
			return;
		(void)hmdel(physical->memories, handle);
	}
	event_deliver(sink, event);
}

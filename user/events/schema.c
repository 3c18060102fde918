/*
 * Old captures must stay readable: add fields only at the end of a list, and never change a
 * field's type. Where a capture predates a field, it reads as 0 or empty, so that must be a
 * valid value. The first seven fields are the cheapest to store.
 */
#include "events/schema.h"

#include <stddef.h>

#include "base/containers.h"

#define FIELD(field_type, member, ...)                                        \
	{                                                                     \
		.type = field_type, .offset = offsetof(struct event, member), \
		.size = sizeof(((struct event *)0)->member), __VA_ARGS__      \
	}
#define NUMBER(member)		   FIELD(FIELD_NUMBER, member)
#define NEARBY(member)		   FIELD(FIELD_NEARBY, member)
#define ENUM(member, count)	   FIELD(FIELD_NUMBER, member, .limit = (count))
#define NEW_ID(member, space)	   FIELD(FIELD_NEW_ID, member, .ids = (space))
#define ID(member, space)	   FIELD(FIELD_NUMBER, member, .ids = (space))
#define OPTIONAL_ID(member, space) FIELD(FIELD_NUMBER, member, .ids = (space), .optional = true)
#define ID_LIST(member, space)	   FIELD(FIELD_ID_LIST, member, .ids = (space))
#define ADDRESS(member)		   FIELD(FIELD_ADDRESS, member)
#define TEXT(member)		   FIELD(FIELD_TEXT, member)
#define LIST(member)		   FIELD(FIELD_LIST, member)

#define FIELDS(name, ...)                                                                      \
	static const struct field name##_fields[] = { NEARBY(pid), NEARBY(tid), __VA_ARGS__ }; \
	_Static_assert(ARRAY_SIZE(name##_fields) <= SCHEMA_MAX_FIELDS, "too many fields")

FIELDS(start, NUMBER(start.unix_ns), TEXT(start.host), TEXT(start.kernel), TEXT(start.version));
FIELDS(stop);
FIELDS(loss, ENUM(loss.cause, LOSS_CAUSES), ENUM(loss.source, SOURCE_IO + 1),
       OPTIONAL_ID(loss.allocator, ID_ALLOCATOR), NUMBER(loss.count));
FIELDS(notice, ENUM(notice.topic, NOTICE_IO + 1), TEXT(notice.text));
FIELDS(process, NUMBER(process.start_ns), NUMBER(process.parent_pid), NUMBER(process.from_birth),
       TEXT(process.name), TEXT(process.command_line), NUMBER(process.inner_pid),
       TEXT(process.addresses));
FIELDS(exit, ENUM(exit.cause, EXIT_BY_OOM_KILL + 1), NUMBER(exit.code));
FIELDS(thread, TEXT(thread.name));
FIELDS(rss, NEARBY(rss.anonymous_bytes), NEARBY(rss.file_bytes), NEARBY(rss.shared_bytes));
FIELDS(module, NEW_ID(module.id, ID_MODULE), TEXT(module.path), TEXT(module.build_id));
FIELDS(frame, NEW_ID(frame.id, ID_FRAME), OPTIONAL_ID(frame.module, ID_MODULE),
       NUMBER(frame.address));
FIELDS(symbol, ID(symbol.frame, ID_FRAME), NUMBER(symbol.line), TEXT(symbol.function),
       TEXT(symbol.file));
FIELDS(stack, NEW_ID(stack.id, ID_STACK), NUMBER(stack.truncated), ID_LIST(stack.frames, ID_FRAME));
FIELDS(allocator, NEW_ID(allocator.id, ID_ALLOCATOR), ENUM(allocator.layer, LAYER_RESIDENT + 1),
       TEXT(allocator.name));
FIELDS(window, ID(window.allocator, ID_ALLOCATOR), NUMBER(window.open),
       NUMBER(window.sample_period));
FIELDS(alloc, ID(alloc.allocator, ID_ALLOCATOR), OPTIONAL_ID(alloc.stack, ID_STACK),
       NUMBER(alloc.size), NUMBER(alloc.device), NUMBER(alloc.driver_tag), ADDRESS(alloc.address));
FIELDS(free, ID(free.allocator, ID_ALLOCATOR), NUMBER(free.tentative), ADDRESS(free.address));
FIELDS(unmap, ID(unmap.allocator, ID_ALLOCATOR), NUMBER(unmap.replaced), NUMBER(unmap.size),
       NEARBY(unmap.called_ns), ADDRESS(unmap.address));
FIELDS(domain, NEW_ID(domain.id, ID_DOMAIN), TEXT(domain.name));
FIELDS(mark, OPTIONAL_ID(mark.domain, ID_DOMAIN), NUMBER(mark.nvtx), NEARBY(mark.range_id),
       NUMBER(mark.stream), TEXT(mark.text));
FIELDS(region, OPTIONAL_ID(region.domain, ID_DOMAIN), OPTIONAL_ID(region.stack, ID_STACK),
       NUMBER(region.size), NEARBY(region.handle), NEARBY(region.heap), NUMBER(region.device),
       NUMBER(region.inherited), ADDRESS(region.address));
FIELDS(release, OPTIONAL_ID(release.domain, ID_DOMAIN), NUMBER(release.by_handle),
       ADDRESS(release.reference), NUMBER(release.may_be_untold));
FIELDS(disk, NEW_ID(disk.id, ID_DISK), TEXT(disk.name));
FIELDS(io, NEARBY(io.sector), NUMBER(io.bytes), NUMBER(io.queue_ns), NUMBER(io.device_ns),
       ENUM(io.op, IO_OPS), ID(io.disk, ID_DISK), NUMBER(io.failed));
FIELDS(io_interval, ID(io_interval.disk, ID_DISK), ENUM(io_interval.op, IO_OPS),
       NUMBER(io_interval.kernel_only), NUMBER(io_interval.bytes), NUMBER(io_interval.errors),
       LIST(io_interval.device_ns), LIST(io_interval.queue_ns));
FIELDS(pool_totals, ID(pool_totals.allocator, ID_ALLOCATOR), NUMBER(pool_totals.device),
       NEARBY(pool_totals.allocated_bytes), NEARBY(pool_totals.reserved_bytes));
FIELDS(carried_pool, OPTIONAL_ID(carried_pool.allocator, ID_ALLOCATOR),
       OPTIONAL_ID(carried_pool.domain, ID_DOMAIN), NUMBER(carried_pool.device),
       NUMBER(carried_pool.device_is_guess), NUMBER(carried_pool.steps_begun),
       NUMBER(carried_pool.steps_ended), NUMBER(carried_pool.steps_ended_at_close),
       LIST(carried_pool.counts));
FIELDS(carried_block, OPTIONAL_ID(carried_block.stack, ID_STACK), NUMBER(carried_block.size),
       NEARBY(carried_block.born_ns), NUMBER(carried_block.step), NEARBY(carried_block.handle),
       ENUM(carried_block.kind, CARRIED_MAPPING + 1), NUMBER(carried_block.driver_tag),
       ADDRESS(carried_block.address), TEXT(carried_block.owner), TEXT(carried_block.operator_name),
       NUMBER(carried_block.heap));
FIELDS(carried_site, OPTIONAL_ID(carried_site.stack, ID_STACK), NUMBER(carried_site.allocs),
       NUMBER(carried_site.allocated_bytes), NEARBY(carried_site.start_ns),
       NEARBY(carried_site.changed_ns), ENUM(carried_site.span_shift, 60),
       NUMBER(carried_site.shrank), NUMBER(carried_site.inherited), LIST(carried_site.floors),
       NUMBER(carried_site.allocated_doubt));

static bool loss_names_allocator(const struct event *event)
{
	return event->loss.source != SOURCE_ALLOCATOR || event->loss.allocator;
}

static bool alloc_fits(const struct event *event)
{
	return event->alloc.size <= UINT64_MAX - event->alloc.address;
}

static bool unmap_fits(const struct event *event)
{
	return event->unmap.size <= UINT64_MAX - event->unmap.address;
}

static bool region_fits(const struct event *event)
{
	return event->region.size <= UINT64_MAX - event->region.address;
}

static bool steps_are_in_order(const struct event *event)
{
	return event->carried_pool.steps_begun - event->carried_pool.steps_ended <= 1 &&
	       event->carried_pool.steps_begun <= INT32_MAX;
}

static bool carried_block_fits(const struct event *event)
{
	return event->carried_block.size <= UINT64_MAX - event->carried_block.address;
}

#define USES(name) .fields = name##_fields, .field_count = ARRAY_SIZE(name##_fields)

const struct schema schemas[EVENT_KINDS] = {
	[EVENT_START] = { USES(start) },
	[EVENT_STOP] = { USES(stop) },
	[EVENT_LOSS] = { USES(loss), .is_sound = loss_names_allocator },
	[EVENT_NOTICE] = { USES(notice) },
	[EVENT_PROCESS] = { USES(process) },
	[EVENT_EXEC] = { USES(process) },
	[EVENT_EXIT] = { USES(exit) },
	[EVENT_THREAD] = { USES(thread) },
	[EVENT_RSS] = { USES(rss) },
	[EVENT_MODULE] = { USES(module) },
	[EVENT_FRAME] = { USES(frame) },
	[EVENT_SYMBOL] = { USES(symbol) },
	[EVENT_STACK] = { USES(stack) },
	[EVENT_ALLOCATOR] = { USES(allocator) },
	[EVENT_WINDOW] = { USES(window) },
	[EVENT_ALLOC] = { USES(alloc), .is_sound = alloc_fits },
	[EVENT_FREE] = { USES(free) },
	[EVENT_FREE_UNDONE] = { USES(free) },
	[EVENT_MAP] = { USES(alloc), .is_sound = alloc_fits },
	[EVENT_UNMAP] = { USES(unmap), .is_sound = unmap_fits },
	[EVENT_DOMAIN] = { USES(domain) },
	[EVENT_MARK] = { USES(mark) },
	[EVENT_RANGE_START] = { USES(mark) },
	[EVENT_RANGE_END] = { USES(mark) },
	[EVENT_HEAP_REGISTER] = { USES(region), .is_sound = region_fits },
	[EVENT_HEAP_UNREGISTER] = { USES(release) },
	[EVENT_REGION_REGISTER] = { USES(region), .is_sound = region_fits },
	[EVENT_REGION_UNREGISTER] = { USES(release) },
	[EVENT_DISK] = { USES(disk) },
	[EVENT_IO] = { USES(io) },
	[EVENT_IO_INTERVAL] = { USES(io_interval) },
	[EVENT_ALLOC_FAILED] = { USES(alloc) },
	[EVENT_POOL_TOTALS] = { USES(pool_totals) },
	[EVENT_CARRY] = { USES(stop) },
	[EVENT_CARRIED_POOL] = { USES(carried_pool), .is_sound = steps_are_in_order },
	[EVENT_CARRIED_BLOCK] = { USES(carried_block), .is_sound = carried_block_fits },
	[EVENT_CARRIED_SITE] = { USES(carried_site) },
	[EVENT_INHERITED] = { USES(alloc), .is_sound = alloc_fits },
};

#include "model/process.h"

#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "model/aten_mark.h"
#include "model/carry.h"
#include "model/regions.h"

#define STEP_RANGE_NAME	 "step start"
#define SCANNED_FAMILIES 16

struct family_key {
	uint64_t allocator;
	const char *name;
};

struct family_entry {
	struct family_key key;
	struct family *value;
};

struct process *process_new(uint32_t pid, uint64_t time_ns, const struct model_observer *observer)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->observer = observer;
	process->pid = pid;
	process->traced_from_ns = time_ns;
	return process;
}

void process_free(struct process *process)
{
	array_for_each(family, process->families)
		family_free(*family);
	arrfree(process->families);
	hmfree(process->more_families);
	arrfree(process->pools);
	arrfree(process->losses);
	failures_free(process->failures);
	activity_clear(&process->activity);
	free(process->name);
	free(process->command_line);
	free(process->addresses);
	free(process);
}

struct family *process_family(struct process *process, uint32_t allocator, const char *name,
			      enum layer layer)
{
	struct family *family = process->recent_family;
	struct family_key key = { allocator, name };

	if (family && family->allocator == allocator && family->name == name)
		return family;
	/* There are few allocators, and they take turns; of domains there can be any number. */
	for (ptrdiff_t i = 0; i < MIN(arrlen(process->families), SCANNED_FAMILIES); i++)
		if (process->families[i]->allocator == allocator &&
		    process->families[i]->name == name)
			return process->recent_family = process->families[i];
	if (process->more_families && (family = hmget(process->more_families, key)))
		return process->recent_family = family;
	family = xcalloc(1, sizeof(*family));
	*family = (struct family){ process, name, text_printable(name), layer,
				   .allocator = allocator };
	arrput(process->families, family);
	if (arrlen(process->families) > SCANNED_FAMILIES)
		hmput(process->more_families, key, family);
	return process->recent_family = family;
}

const struct pool *process_twin_pool(const struct process *process, const struct pool *pool)
{
	/* It is at its number, unless a pool was withdrawn. */
	if (pool->number < arrlenu(process->pools) &&
	    process->pools[pool->number]->number == pool->number)
		return process->pools[pool->number];
	array_for_each(twin, process->pools)
		if ((*twin)->number == pool->number)
			return *twin;
	return NULL;
}

static void report_pool(const struct process *process, const struct pool *pool, uint64_t time_ns)
{
	if (process->observer->pool_changed && pool)
		process->observer->pool_changed(process->observer->context, pool, time_ns);
}

static void report_slice(void *context, const struct slice *slice)
{
	const struct process *process = context;

	if (process->observer->slice_ended)
		process->observer->slice_ended(process->observer->context, process, slice);
}

void process_report_open_slices(const struct process *process, uint64_t time_ns)
{
	activity_visit_open(&process->activity, time_ns, report_slice, (void *)process);
}

static void end_step(struct process *process)
{
	if (process->steps_ended == process->steps_begun)
		return;
	process->steps_ended++;
	array_for_each(pool, process->pools)
		if (!(*pool)->family->closed)
			pool_end_step(*pool);
	if (process->observer->step_ended)
		process->observer->step_ended(process->observer->context, process);
}

static void start_range(struct process *process, const struct event *event)
{
	const struct event_mark *mark = &event->mark;
	bool is_step = (mark->domain == DOMAIN_GLOBAL || mark->nvtx) &&
		       strcmp(mark->text, STEP_RANGE_NAME) == 0;

	if (is_step) {
		end_step(process);
		if (++process->steps_begun == 2)
			process->second_step_ns = event->time_ns;
		array_for_each(pool, process->pools)
			pool_begin_step(*pool, process->steps_begun);
		if (process->observer->step_began)
			process->observer->step_began(process->observer->context, process);
	}
	activity_start_range(&process->activity, event, is_step ? process->steps_begun : 0);
}

static void end_range(struct process *process, const struct event *event)
{
	struct slice slice;

	if (!activity_end_range(&process->activity, event, &slice))
		return;
	report_slice(process, &slice);
	if (slice.step == process->steps_begun)
		end_step(process);
}

static void describe_moment(struct process *process, const struct event *event, enum layer layer,
			    struct moment *moment)
{
	*moment = (struct moment){
		.time_ns = event->time_ns,
		.steps_begun = process->steps_begun,
		.steps_ended = process->steps_ended,
	};
	/* Touching a page for the first time is no step leak. */
	if (layer == LAYER_RESIDENT)
		moment->steps_begun = 0;
	else if (layer_may_be_on_device(layer))
		activity_describe(&process->activity, event->tid, moment);
}

/* The innermost layer wins; within it, a block that starts at the address; then the smaller. */
static bool matches_better(const struct pool *pool, const struct block *block,
			   const struct pool *best_pool, const struct block *best, uint64_t address)
{
	if (pool->family->layer != best_pool->family->layer)
		return pool->family->layer > best_pool->family->layer;
	if ((block->address == address) != (best->address == address))
		return block->address == address;
	return block->size < best->size;
}

static void access_block(struct process *process, const struct event *event,
			 const struct aten_mark *access)
{
	struct pool *best_pool = NULL;
	struct block *best = NULL;
	struct moment moment;

	array_for_each(pool, process->pools) {
		struct block *block = block_set_floor(&(*pool)->blocks, access->address);

		if (!block || (*pool)->family->closed ||
		    (block->address != access->address &&
		     !block_contains(block, access->address, access->size)))
			continue;
		if (!best || matches_better(*pool, block, best_pool, best, access->address)) {
			best_pool = *pool;
			best = block;
		}
	}
	if (!best) {
		process->unmatched_accesses++;
		return;
	}
	describe_moment(process, event, best_pool->family->layer, &moment);
	pool_access(best_pool, best, &moment);
}

static void apply_mark(struct process *process, const struct event *event)
{
	struct aten_mark aten;
	struct slice slice;

	switch (aten_mark_parse(event->mark.text, &aten)) {
	case ATEN_NONE:
		slice = activity_mark(&process->activity, event);
		report_slice(process, &slice);
		break;
	case ATEN_BEGIN:
		activity_begin_operator(&process->activity, event, aten.name);
		break;
	case ATEN_END:
		if (activity_end_operator(&process->activity, event, &slice))
			report_slice(process, &slice);
		break;
	case ATEN_ACCESS:
		if (aten.address)
			access_block(process, event, &aten);
		break;
	}
}

static void apply_rss(struct process *process, const struct event *event)
{
	const struct event_rss *rss = &event->rss;
	struct rss_sample sample = {
		.time_ns = event->time_ns,
		.anonymous_bytes = rss->anonymous_bytes,
		.total_bytes = rss->anonymous_bytes + rss->file_bytes + rss->shared_bytes,
	};

	/* A process that is exiting has given up its memory before its exit is seen. */
	if (!sample.total_bytes)
		return;
	array_for_each(pool, process->pools) {
		if ((*pool)->family->layer == LAYER_HEAP)
			sample.heap_bytes += (*pool)->live_bytes;
		else if ((*pool)->family->layer == LAYER_MAPPING)
			sample.mapped_bytes += (*pool)->live_bytes;
	}
	if (!process->has_rss)
		process->first_rss = sample;
	process->has_rss = true;
	process->last_rss = sample;
	process->peak_rss_bytes = MAX(process->peak_rss_bytes, sample.total_bytes);
}

static void set_names(struct process *process, const struct event_process *event)
{
	free(process->name);
	free(process->command_line);
	process->name = xstrdup(event->name);
	process->command_line = xstrdup(event->command_line);
}

static void apply_exec(struct process *process, const struct event *event)
{
	set_names(process, &event->process);
	process->from_birth |= event->process.from_birth;
	process->has_rss = false;
	process->peak_rss_bytes = 0;
	process_report_open_slices(process, event->time_ns);
	activity_drop_open(&process->activity);
	array_for_each(family, process->families)
		family_forget_blocks(*family);
	array_for_each(pool, process->pools) {
		pool_forget_counts(*pool);
		report_pool(process, *pool, event->time_ns);
	}
	array_for_each(family, process->families)
		family_withdraw_if_sampled(*family);
}

static void inherit_block(struct process *process, const struct event *event)
{
	const struct event_alloc *alloc = &event->alloc;

	array_for_each(pool, process->pools) {
		if ((*pool)->family->allocator != alloc->allocator || !(*pool)->sample_period ||
		    (*pool)->family->closed || !alloc->address)
			continue;
		pool_allocate(*pool, &(struct block){ alloc->address, .size = alloc->size },
			      STACK_INHERITED, &(struct moment){ .time_ns = event->time_ns });
		report_pool(process, *pool, event->time_ns);
	}
}

void process_apply(struct process *process, const struct event *event)
{
	switch (event->kind) {
	case EVENT_PROCESS:
		set_names(process, &event->process);
		process->announced = true;
		process->birth_ns = event->process.start_ns;
		process->parent_pid = event->process.parent_pid;
		process->inner_pid = event->process.inner_pid;
		process->addresses = xstrdup(event->process.addresses ?: "");
		process->from_birth = event->process.from_birth;
		break;
	case EVENT_EXEC:
		apply_exec(process, event);
		break;
	case EVENT_EXIT:
		process->ended = process->knows_exit = true;
		process->end_ns = event->time_ns;
		process->exit = event->exit;
		break;
	case EVENT_THREAD:
		activity_name_thread(&process->activity, event->tid, event->thread.name);
		break;
	case EVENT_RSS:
		apply_rss(process, event);
		break;
	case EVENT_INHERITED:
		inherit_block(process, event);
		break;
	case EVENT_CARRIED_BLOCK:
	case EVENT_CARRIED_SITE:
		carry_apply_part(process, event);
		break;
	case EVENT_MARK:
		apply_mark(process, event);
		break;
	case EVENT_RANGE_START:
		start_range(process, event);
		break;
	case EVENT_RANGE_END:
		end_range(process, event);
		break;
	}
}

static void apply_window(struct family *family, const struct event *event)
{
	if (!event->window.open) {
		family_close_window(family, event->time_ns, family->process->steps_ended);
		return;
	}
	family_open_window(family, event->time_ns, event->window.sample_period);
	array_for_each(pool, family->pools)
		report_pool(family->process, *pool, event->time_ns);
}

static struct pool *apply_memory_event(struct family *family, const struct event *event)
{
	const struct event_alloc *alloc = &event->alloc;
	struct moment moment;
	struct pool *pool;

	describe_moment(family->process, event, family->layer, &moment);
	switch (event->kind) {
	case EVENT_ALLOC:
		pool = family_pool(family, alloc->device);
		moment.holder.driver_tag = alloc->driver_tag;
		if (alloc->address)
			pool_allocate(pool, &(struct block){ alloc->address, .size = alloc->size },
				      alloc->stack, &moment);
		return pool;
	case EVENT_FREE:
		return event->free.address ? family_apply_free(family, event, &moment) : NULL;
	case EVENT_FREE_UNDONE:
		return family_apply_undo(family, event);
	case EVENT_MAP:
		pool = family_pool(family, alloc->device);
		pool_map(pool, alloc->address, alloc->size, alloc->stack, &moment);
		return pool;
	case EVENT_UNMAP:
		return family_apply_unmap(family, event, &moment);
	case EVENT_ALLOC_FAILED:
		failures_add(&family->process->failures, family_pool(family, alloc->device), event);
		return NULL;
	case EVENT_POOL_TOTALS:
		pool = family_pool(family, event->pool_totals.device);
		pool_set_own_count(pool, event->pool_totals.allocated_bytes);
		pool_set_reserved(pool, event->pool_totals.reserved_bytes);
		return pool;
	default:
		return regions_apply(family, event, &moment);
	}
}

void process_apply_to_family(struct family *family, const struct event *event)
{
	if (event->kind == EVENT_WINDOW)
		apply_window(family, event);
	else if (family->is_withdrawn)
		return;
	else if (event->kind == EVENT_CARRIED_POOL)
		carry_apply_pool(family, event);
	else if (!family->closed)
		report_pool(family->process, apply_memory_event(family, event), event->time_ns);
}

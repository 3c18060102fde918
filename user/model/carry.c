#include "model/carry.h"

#include "base/containers.h"
#include "base/units.h"
#include "model/block_table.h"
#include "model/regions.h"

#define MAX_WINDOWS 64
/* A crash stays in sight for one more capture; a loop of them does not pile up. */
#define MAX_ENDED_PROCESSES 4
#define NOTICE_START	    "This continues an earlier capture"

/* Captures store them in this order: add at the end. */
#define COUNTS_OF(pool)                                                                            \
	{                                                                                          \
		&(pool)->allocs, &(pool)->frees, &(pool)->unmatched_frees, &(pool)->failed_allocs, \
			&(pool)->first_alloc_ns, &(pool)->last_alloc_ns,                           \
			&(pool)->family->process->second_step_ns                                   \
	}

/* What a carried site's list holds. */
enum site_number {
	SITE_ROSE_NS,
	SITE_OUTLIVED_BYTES,
	SITE_OUTLIVED_NS,
	SITE_OUTLIVED_WINDOWS,
	SITE_FLOORS, /* and on, if it has any */
};

struct restatement {
	const struct model *model;
	const struct event_sink *sink;
	uint32_t pid;
	const struct pool *pool;
	uint32_t domain;
	char **owners; /* of each holder of the pool, once it has been asked for */
};

static void emit_at(const struct restatement *out, uint64_t time_ns, struct event event)
{
	event.pid = out->pid;
	event.time_ns = time_ns;
	event_deliver(out->sink, &event);
}

static void emit(const struct restatement *out, struct event event)
{
	emit_at(out, out->model->now_ns, event);
}

static void restate_block(void *context, const struct block *block)
{
	struct restatement *out = context;
	const struct pool *pool = out->pool;
	const struct activity *activity = &pool->family->process->activity;
	uint32_t stack = pool->sites[block->site].key;
	struct event_carried_block carried = {
		.kind = stack == STACK_INHERITED ? CARRIED_INHERITED : CARRIED_BLOCK,
		.stack = stack == STACK_INHERITED ? STACK_UNKNOWN : stack,
		.step = block->step,
		.address = block->address,
		.size = block->size,
		.handle = block->handle,
		.heap = block->heap,
		.born_ns = block->time_ns,
		.owner = "",
		.operator_name = "",
	};

	if (block->holder != NO_HOLDER) {
		const struct holder_key *holder = &pool->holders[block->holder].key;
		char **owner = &out->owners[block->holder];

		carried.owner = *owner = *owner ?: activity_owner_key(activity, holder->owner);
		carried.operator_name = names_text(&activity->names, holder->operator_name) ?: "";
		carried.driver_tag = holder->driver_tag;
	} else if (pool->mappings) {
		carried.kind = CARRIED_MAPPING;
	}
	emit(out, (struct event){ EVENT_CARRIED_BLOCK, .carried_block = carried });
}

static int compare_addresses(const void *left, const void *right)
{
	const struct heap_block *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/*
 * In address order. In the table's own, they would crowd into one end of the next table while it
 * is still small, and take quadratic time.
 */
static void restate_heap(struct restatement *out, const struct pool *pool)
{
	struct heap_block *blocks = NULL;
	const struct heap_block *next;

	/* An estimate counts far more blocks than are held. */
	if (!pool_is_estimated(pool))
		arrsetcap(blocks, pool->live_blocks);
	for (uint64_t cursor = 0; (next = block_table_next(pool->heap_blocks, &cursor));)
		arrput(blocks, *next);
	array_sort(blocks, compare_addresses);
	array_for_each(block, blocks)
		restate_block(out, &(struct block){ block->address, block->size, block->time_ns,
						    block->site, .holder = NO_HOLDER });
	arrfree(blocks);
}

static void restate_site(const struct restatement *out, const struct site *site)
{
	const struct history *history = &site->history;
	bool inherited = site->key == STACK_INHERITED;
	uint64_t numbers[SITE_FLOORS + HISTORY_SPANS] = {
		[SITE_ROSE_NS] = history->rose_ns,
		[SITE_OUTLIVED_BYTES] = site->survival.bytes,
		[SITE_OUTLIVED_NS] = (double)site->survival.seconds * NS_PER_SEC,
		[SITE_OUTLIVED_WINDOWS] = site->survival.windows,
	};
	uint32_t spans = history->floors ? history->last_span + 1 : 0;

	for (uint32_t i = 0; i < spans; i++)
		numbers[SITE_FLOORS + i] = MIN(history->floors[i], 0x1p63F);
	emit(out, (struct event){ EVENT_CARRIED_SITE,
				  .carried_site = {
					  .stack = inherited ? STACK_UNKNOWN : site->key,
					  .inherited = inherited,
					  .shrank = history->shrank,
					  .span_shift = history->span_shift,
					  .allocs = site->tally.allocs,
					  .allocated_bytes = site->tally.allocated_bytes,
					  .allocated_doubt = site->allocated_doubt,
					  .start_ns = history->start_ns,
					  .changed_ns = history->changed_ns,
					  .floors = { numbers, SITE_FLOORS + spans },
				  } });
}

static void restate_pool(struct restatement *out, const struct pool *pool)
{
	const struct family *family = pool->family;
	const uint64_t *const places[] = COUNTS_OF(pool);
	uint64_t counts[ARRAY_SIZE(places)];

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		counts[i] = *places[i];
	emit(out, (struct event){ EVENT_CARRIED_POOL,
				  .carried_pool = {
					  .allocator = family->allocator,
					  .domain = out->domain,
					  .device = pool->device,
					  .device_is_guess = family->device_is_guess,
					  .steps_begun = family->process->steps_begun,
					  .steps_ended = family->process->steps_ended,
					  .steps_ended_at_close = family->steps_ended_at_close,
					  .counts = { counts, ARRAY_SIZE(counts) },
				  } });
	out->pool = pool;
	out->owners = xcalloc(hmlenu(pool->holders) + 1, sizeof(*out->owners));
	if (pool->heap_blocks)
		restate_heap(out, pool);
	else
		pool_visit_blocks(pool, restate_block, out);
	for (size_t i = 0; i < hmlenu(pool->holders); i++)
		free(out->owners[i]);
	free(out->owners);
	array_for_each(site, pool->sites)
		restate_site(out, site);
}

static void restate_segment(void *context, void *value)
{
	const struct restatement *out = context;
	const struct block *segment = value;

	emit(out, (struct event){ EVENT_HEAP_REGISTER,
				  .region = { out->domain, .device = out->pool->device,
					      .address = segment->address, .size = segment->size,
					      .handle = segment->handle } });
}

static void restate_reserved(struct restatement *out, const struct pool *pool)
{
	const struct family *family = pool->family;

	out->pool = pool;
	if (pool->has_own_count)
		emit(out, (struct event){ EVENT_POOL_TOTALS,
					  .pool_totals = { family->allocator, pool->device,
							   pool->own_count_bytes,
							   pool->reserved_bytes } });
	else if (pool->knows_reserved && family->rule && family->rule->heap_is_total)
		restate_segment(out, &(struct block){ .size = pool->reserved_bytes });
	else
		address_tree_visit(&pool->segments.by_address, restate_segment, out);
}

static uint32_t domain_of(const struct model *model, const struct family *family)
{
	for (uint32_t id = 1; family->rule && id < arrlenu(model->domains); id++) {
		const char *name = model_domain_name(model, id);

		if (regions_rule(name) == family->rule &&
		    !strcmp(family->rule->pool ?: name, family->name))
			return id;
	}
	return DOMAIN_GLOBAL;
}

static void restate_window(const struct restatement *out, const struct family *family,
			   uint64_t time_ns, bool open)
{
	emit_at(out, time_ns,
		(struct event){ EVENT_WINDOW, .window = { family->allocator, open,
							  family->pools[0]->sample_period } });
}

static void restate_family(struct restatement *out, const struct family *family)
{
	ptrdiff_t windows = arrlen(family->windows);

	out->domain = domain_of(out->model, family);
	for (ptrdiff_t i = MAX(0, windows - MAX_WINDOWS); i < windows; i++) {
		restate_window(out, family, family->windows[i].start_ns, true);
		if (i < windows - 1)
			restate_window(out, family, family->windows[i].end_ns, false);
	}
	/* Totals count only while the last window is open. */
	array_for_each(pool, family->pools)
		restate_reserved(out, *pool);
	if (family->closed)
		restate_window(out, family, arrlast(family->windows).end_ns, false);
	array_for_each(pool, family->pools)
		restate_pool(out, *pool);
}

/* A free that was lost long ago still looks like a leak. */
static void restate_losses(const struct restatement *out, const struct event_loss *losses)
{
	array_for_each(loss, losses)
		if (loss->source != SOURCE_IO && loss->source != SOURCE_MARKS)
			emit(out, (struct event){ EVENT_LOSS, .loss = *loss });
}

static void restate_notices(const struct restatement *out)
{
	array_for_each(notice, out->model->notices)
		if (notice->pid == out->pid &&
		    strncmp(notice->text, NOTICE_START, strlen(NOTICE_START)) != 0)
			emit(out, (struct event){ EVENT_NOTICE,
						  .notice = { notice->topic, notice->text } });
}

static void restate_thread(void *context, const struct thread *thread)
{
	if (thread->name)
		emit(context, (struct event){ EVENT_THREAD, .tid = thread->tid,
					      .thread = { thread->name } });
}

static void restate_process(struct restatement *out, const struct process *process)
{
	const struct rss_sample *rss = &process->last_rss;

	out->pid = process->pid;
	emit_at(out, process->traced_from_ns,
		(struct event){ EVENT_PROCESS,
				.process = { process->birth_ns, process->parent_pid,
					     process->from_birth, process->name,
					     process->command_line, process->inner_pid,
					     process->addresses } });
	activity_visit_threads(&process->activity, restate_thread, out);
	array_for_each(family, process->families)
		if (!(*family)->is_withdrawn)
			restate_family(out, *family);
	restate_losses(out, process->losses);
	restate_notices(out);
	if (process->has_rss)
		emit_at(out, rss->time_ns,
			(struct event){ EVENT_RSS, .rss = { rss->anonymous_bytes,
							    .file_bytes = rss->total_bytes -
									  rss->anonymous_bytes } });
	if (process->ended)
		emit_at(out, process->end_ns, (struct event){ EVENT_EXIT, .exit = process->exit });
}

static bool ended_lately(const struct model *model, const struct process *process)
{
	return process->knows_exit && process->end_ns > model->carried_ns;
}

void carry_restate(const struct model *model, const struct event_sink *sink)
{
	struct restatement out = { model, .sink = sink };
	char *notice = xasprintf(
		NOTICE_START
		", whose live blocks and counts of calls it took over at %s. Peaks, ranges, marks and block I/O are those since then.",
		units_duration(model->now_ns).text);
	size_t ended = 0;

	emit(&out, (struct event){ .kind = EVENT_CARRY });
	emit(&out, (struct event){ EVENT_NOTICE, .notice = { NOTICE_GENERAL, notice } });
	free(notice);
	restate_notices(&out);
	restate_losses(&out, model->shared_losses);
	array_for_each(process, model->processes)
		ended += ended_lately(model, *process);
	array_for_each(process, model->processes) {
		bool stays = ended_lately(model, *process) ? ended-- <= MAX_ENDED_PROCESSES
							   : !(*process)->ended;

		if (stays && (*process)->announced)
			restate_process(&out, *process);
	}
}

void carry_apply_pool(struct family *family, const struct event *event)
{
	const struct event_carried_pool *carried = &event->carried_pool;
	struct pool *pool = family_pool(family, carried->device);
	struct process *process = family->process;
	uint64_t *const places[] = COUNTS_OF(pool);

	for (size_t i = 0; i < MIN(ARRAY_SIZE(places), carried->counts.count); i++)
		*places[i] = carried->counts.items[i];
	/* How the step in progress began is not known, so it gets no row. */
	pool->step.step = 0;
	family->device_is_guess = carried->device_is_guess;
	family->steps_ended_at_close = carried->steps_ended_at_close;
	process->steps_begun = carried->steps_begun;
	process->steps_ended = carried->steps_ended;
	process->carried_pool = pool;
}

static void apply_block(struct pool *pool, const struct event *event)
{
	const struct event_carried_block *carried = &event->carried_block;
	struct activity *activity = &pool->family->process->activity;
	struct block block = { carried->address,
			       carried->size,
			       MIN(carried->born_ns, event->time_ns),
			       .step = carried->step,
			       .handle = carried->handle,
			       .heap = carried->heap };
	struct moment moment = { .time_ns = event->time_ns };

	if (carried->kind == CARRIED_MAPPING) {
		pool_carry_mapping(pool, &block, carried->stack, &moment);
		return;
	}
	if (!pool->is_heap)
		moment.holder = (struct holder_key){
			activity_owner_with_key(activity, carried->owner),
			names_intern_bounded(&activity->names, carried->operator_name,
					     ACTIVITY_MAX_NAMES),
			carried->driver_tag,
		};
	if (block.address)
		pool_carry_block(pool, &block,
				 carried->kind == CARRIED_INHERITED ? STACK_INHERITED
								    : carried->stack,
				 &moment);
}

static void apply_history(struct history *history, const struct event_carried_site *carried)
{
	uint64_t last_span = (carried->changed_ns - carried->start_ns) >> carried->span_shift;
	const struct u64_list *numbers = &carried->floors;

	history_clear(history);
	if (!carried->span_shift || carried->start_ns > carried->changed_ns ||
	    last_span >= HISTORY_SPANS)
		return;
	*history = (struct history){ .start_ns = carried->start_ns,
				     .changed_ns = carried->changed_ns,
				     .rose_ns = numbers->items[SITE_ROSE_NS],
				     .span_shift = carried->span_shift,
				     .last_span = last_span,
				     .shrank = carried->shrank };
	if (numbers->count != SITE_FLOORS + last_span + 1)
		return;
	history->floors = xcalloc(HISTORY_SPANS, sizeof(*history->floors));
	for (uint32_t span = 0; span <= last_span; span++)
		history->floors[span] = numbers->items[SITE_FLOORS + span];
}

static void apply_site(struct pool *pool, const struct event *event)
{
	const struct event_carried_site *carried = &event->carried_site;
	struct site *site = pool_site(pool, carried->inherited ? STACK_INHERITED : carried->stack);
	const struct model_observer *observer = pool->family->process->observer;
	const uint64_t *numbers = carried->floors.items;

	if (carried->floors.count < SITE_FLOORS)
		return;
	site->survival.bytes = numbers[SITE_OUTLIVED_BYTES];
	site->survival.seconds = (double)numbers[SITE_OUTLIVED_NS] / NS_PER_SEC;
	site->survival.windows = numbers[SITE_OUTLIVED_WINDOWS];
	site->tally.allocs = carried->allocs;
	site->tally.allocated_bytes = carried->allocated_bytes;
	site->allocated_doubt = carried->allocated_doubt;
	apply_history(&site->history, carried);
	if (observer->pool_changed)
		observer->pool_changed(observer->context, pool, event->time_ns);
}

void carry_apply_part(struct process *process, const struct event *event)
{
	if (!process->carried_pool)
		return;
	if (event->kind == EVENT_CARRIED_BLOCK)
		apply_block(process->carried_pool, event);
	else
		apply_site(process->carried_pool, event);
}

#include "model/pool.h"

#include <string.h>

#include "base/containers.h"
#include "base/range_map.h"
#include "model/block_table.h"
#include "model/process.h"
#include "model/stacks.h"

/* A block that more operations than this pass by between two accesses lay idle. */
#define IDLE_OPERATIONS 3000

#define SITE_GROUP_STACKS 16

/* Stacks are numbered as they first allocate, so neighbours are mostly looked up together. */
struct site_group {
	uint32_t key;
	uint32_t sites[SITE_GROUP_STACKS]; /* each an index plus 1, or 0 */
};

struct pool *pool_new(struct family *family, int32_t device, bool is_heap)
{
	struct pool *pool = xcalloc(1, sizeof(*pool));

	pool->family = family;
	pool->device = device;
	pool->is_heap = is_heap;
	return pool;
}

void pool_free(struct pool *pool)
{
	pool_forget_blocks(pool);
	array_for_each(site, pool->sites)
		free(site->inefficient);
	arrfree(pool->sites);
	hmfree(pool->site_groups);
	hmfree(pool->holders);
	hmfree(pool->late_frees);
	arrfree(pool->steps);
	free(pool);
}

static struct site_group *group_of(struct pool *pool, uint32_t stack)
{
	uint32_t key = stack / SITE_GROUP_STACKS;
	uint32_t *recent = &pool->recent_groups[key % POOL_RECENT_GROUPS];

	if (!pool->site_groups || pool->site_groups[*recent].key != key) {
		if (hmgeti(pool->site_groups, key) < 0)
			hmputs(pool->site_groups, (struct site_group){ .key = key });
		*recent = hmgeti(pool->site_groups, key);
	}
	return &pool->site_groups[*recent];
}

static uint32_t site_of(struct pool *pool, uint32_t stack)
{
	uint32_t *site = &group_of(pool, stack)->sites[stack % SITE_GROUP_STACKS];

	if (!*site) {
		arrput(pool->sites, (struct site){ .key = stack });
		*site = arrlen(pool->sites);
	}
	return *site - 1;
}

static uint32_t holder_of(struct pool *pool, struct holder_key key)
{
	ptrdiff_t index;

	if (pool->holders && !memcmp(&pool->holders[pool->recent_holder].key, &key, sizeof(key)))
		return pool->recent_holder;
	index = hmgeti(pool->holders, key);
	if (index < 0) {
		index = hmlen(pool->holders);
		hmputs(pool->holders, (struct holder){ .key = key });
	}
	return pool->recent_holder = index;
}

/* A tally that has not changed since the peak still holds what it held then. */
uint64_t pool_bytes_at_peak(const struct pool *pool, const struct tally *tally)
{
	return tally->peak_number == pool->peak_number ? tally->bytes_at_peak : tally->live_bytes;
}

/* Here and below, a negative change is its two's complement. */
static void change_tally(const struct pool *pool, struct tally *tally, uint64_t bytes,
			 uint64_t blocks)
{
	tally->bytes_at_peak = pool_bytes_at_peak(pool, tally);
	tally->peak_number = pool->peak_number;
	tally->live_bytes += bytes;
	tally->live_blocks += blocks;
}

static void change_live(struct pool *pool, const struct block *block, uint64_t bytes,
			uint64_t blocks, uint64_t time_ns)
{
	struct site *site = &pool->sites[block->site];

	history_note(&site->history, time_ns, site->tally.live_bytes,
		     site->tally.live_bytes + bytes);
	change_tally(pool, &site->tally, bytes, blocks);
	if (block->holder != NO_HOLDER)
		change_tally(pool, &pool->holders[block->holder].tally, bytes, blocks);
	pool->live_bytes += bytes;
	pool->live_blocks += blocks;
	pool->step.min_bytes = MIN(pool->step.min_bytes, pool->live_bytes);
	pool->step.max_bytes = MAX(pool->step.max_bytes, pool->live_bytes);
	if (pool->live_bytes > pool->peak_bytes) {
		pool->peak_bytes = pool->live_bytes;
		pool->peak_ns = time_ns;
		pool->peak_number++;
	}
}

/* sign is 1 or -1. Out of line, to leave an exact heap's path as short as it can be. */
static __attribute__((noinline)) void change_estimated(struct pool *pool, const struct block *block,
						       int64_t sign, uint64_t time_ns)
{
	struct estimate worth = pool_weigh(pool, block);

	pool->sites[block->site].live_doubt += sign * worth.doubt;
	pool->live_doubt += sign * worth.doubt;
	if (sign > 0 && pool->live_bytes + worth.bytes > pool->peak_bytes)
		pool->peak_doubt = pool->live_doubt;
	change_live(pool, block, sign * worth.bytes, sign * worth.blocks, time_ns);
}

bool pool_has_inherited(const struct pool *pool)
{
	struct site_group *groups = pool->site_groups;

	/* No other stack shares its group. */
	return pool->sample_period && groups && family_traced_throughout(pool->family) &&
	       hmgeti(groups, STACK_INHERITED / SITE_GROUP_STACKS) >= 0;
}

uint64_t pool_live_error(const struct pool *pool)
{
	return estimate_error(pool->sample_period, pool->live_doubt);
}

uint64_t pool_peak_error(const struct pool *pool)
{
	return estimate_error(pool->sample_period, pool->peak_doubt);
}

uint64_t pool_site_error(const struct pool *pool, const struct site *site)
{
	return estimate_error(pool->sample_period, site->live_doubt);
}

double site_doubt_of(const struct site *site, double bytes)
{
	/* An inherited site has allocated nothing. */
	double whole = site->tally.allocated_bytes ?: site->tally.live_bytes;
	double doubt = site->tally.allocated_bytes ? site->allocated_doubt : site->live_doubt;

	return whole ? bytes * doubt / whole : bytes;
}

uint64_t pool_site_error_of(const struct pool *pool, const struct site *site, double bytes)
{
	return estimate_error(pool->sample_period, site_doubt_of(site, bytes));
}

static void count_allocation(struct pool *pool, const struct block *block)
{
	struct site *site = &pool->sites[block->site];
	struct estimate worth = pool_weigh(pool, block);

	if (!pool->allocs)
		pool->first_alloc_ns = block->time_ns;
	pool->last_alloc_ns = block->time_ns;
	pool->allocs += worth.blocks;
	site->tally.allocs += worth.blocks;
	site->tally.allocated_bytes += worth.bytes;
	site->allocated_doubt += worth.doubt;
	if (block->holder != NO_HOLDER) {
		pool->holders[block->holder].tally.allocs++;
		pool->holders[block->holder].tally.allocated_bytes += block->size;
	}
}

static void count_late_free(struct pool *pool, const struct block *block, uint64_t bytes,
			    uint64_t blocks, uint32_t steps_ended)
{
	struct late_free added = { .key = { block->step, block->site } };
	struct late_free *late = hmgetp_null(pool->late_frees, added.key);

	if (!late) {
		hmputs(pool->late_frees, added);
		late = &pool->late_frees[hmlen(pool->late_frees) - 1];
	}
	late->amount.bytes += bytes;
	late->amount.blocks += blocks;
	if (steps_ended > late->latest_steps_ended) {
		late->latest_steps_ended = steps_ended;
		late->latest_bytes = 0;
	}
	if (steps_ended == late->latest_steps_ended)
		late->latest_bytes += bytes;
	if (block->holder != NO_HOLDER)
		pool->holders[block->holder].late_freed_bytes += bytes;
}

static void count_inefficient(struct pool *pool, const struct block *block, enum inefficiency kind,
			      int64_t blocks)
{
	struct site *site = &pool->sites[block->site];

	if (!site->inefficient)
		site->inefficient = xcalloc(INEFFICIENCIES, sizeof(*site->inefficient));
	site->inefficient[kind].bytes += blocks * block->size;
	site->inefficient[kind].blocks += blocks;
}

/* An operation is one operator, or one memory event outside any. */
static uint64_t operation_at(struct pool *pool, const struct moment *moment)
{
	pool->loose_operations += !moment->in_operator;
	return moment->operators_begun + pool->loose_operations;
}

static void note_operation(uint64_t last_two[2], uint64_t operation)
{
	if (last_two[0] != operation) {
		last_two[1] = last_two[0];
		last_two[0] = operation;
	}
}

static bool any_between(const uint64_t last_two[2], uint64_t earlier, uint64_t now)
{
	return last_two[last_two[0] == now] > earlier;
}

/* In place: a copy of what was just written field by field would stall the processor. */
static void unpack_heap_block(const struct heap_block *packed, struct block *block)
{
	*block = (struct block){ .holder = NO_HOLDER };
	block->address = packed->address;
	block->size = packed->size;
	block->time_ns = packed->time_ns;
	block->site = packed->site;
}

static struct block unpack_mapping(const struct range *range)
{
	return (struct block){ .address = range->start,
			       .size = range->end - range->start,
			       .time_ns = range->time_ns,
			       .site = (uint32_t)range->value,
			       .step = range->value >> 32,
			       .holder = NO_HOLDER };
}

static bool put_heap_block(struct pool *pool, const struct block *block, struct block *replaced)
{
	struct heap_block packed = { block->address, block->size, block->time_ns, block->site };
	struct heap_block old;

	if (!pool->heap_blocks)
		pool->heap_blocks = block_table_new();
	if (!block_table_put(pool->heap_blocks, &packed, &old))
		return false;
	unpack_heap_block(&old, replaced);
	return true;
}

static bool take_block(struct pool *pool, uint64_t address, struct block *taken)
{
	struct heap_block packed;

	if (!pool->is_heap)
		return block_set_take(&pool->blocks, address, taken);
	if (!pool->heap_blocks || !block_table_take(pool->heap_blocks, address, &packed))
		return false;
	unpack_heap_block(&packed, taken);
	return true;
}

static void report_block(const struct pool *pool, const struct block *block, bool added)
{
	const struct model_observer *observer = pool->family->process->observer;

	if (observer->block_changed)
		observer->block_changed(observer->context, pool, block, added);
}

/* Takes a block, or a part of a mapping, off the totals. */
static void close_block(struct pool *pool, const struct block *block, uint64_t blocks,
			const struct moment *moment)
{
	if (pool_is_estimated(pool))
		change_estimated(pool, block, -1, moment->time_ns);
	else
		change_live(pool, block, -block->size, -blocks, moment->time_ns);
	report_block(pool, block, false);
	if (block_outlived_step(block, moment->steps_ended))
		count_late_free(pool, block, block->size, blocks, moment->steps_ended);
}

static void add_block(struct pool *pool, const struct block *block, const struct moment *moment)
{
	struct block old;

	if (pool->is_heap ? put_heap_block(pool, block, &old)
			  : block_set_put(&pool->blocks, block, &old)) {
		/* The hook's list of earlier regions may overlap the first events. */
		pool->anomalies[ANOMALY_LIVE_ADDRESS] +=
			pool->sites[old.site].key != STACK_INHERITED;
		close_block(pool, &old, 1, moment);
	}
	if (pool_is_estimated(pool))
		change_estimated(pool, block, 1, moment->time_ns);
	else
		change_live(pool, block, block->size, 1, moment->time_ns);
	report_block(pool, block, true);
}

void pool_allocate(struct pool *pool, struct block *block, uint32_t stack,
		   const struct moment *moment)
{
	block->site = site_of(pool, stack);
	block->time_ns = moment->time_ns;
	if (pool->is_heap) {
		block->size = MIN(block->size, HEAP_BLOCK_MAX_SIZE);
		block->holder = NO_HOLDER;
	} else if (stack == STACK_INHERITED) {
		block->holder = holder_of(pool, (struct holder_key){ 0 });
	} else {
		block->holder = holder_of(pool, moment->holder);
		block->step = moment->steps_begun;
		block->operation = operation_at(pool, moment);
		note_operation(pool->allocating_operations, block->operation);
	}
	add_block(pool, block, moment);
	if (stack != STACK_INHERITED)
		count_allocation(pool, block);
}

bool pool_release(struct pool *pool, uint64_t address, const struct moment *moment,
		  struct release *release)
{
	struct block *block = &release->block;
	uint64_t operation;

	if (!take_block(pool, address, block))
		return false;
	close_block(pool, block, 1, moment);
	pool->frees += pool_weigh(pool, block).blocks;
	release->steps_ended = moment->steps_ended;
	release->late = false;
	if (pool->is_heap)
		return true;

	operation = operation_at(pool, moment);
	note_operation(pool->freeing_operations, operation);
	release->late = block->accessed &&
			any_between(pool->allocating_operations, block->operation, operation);
	if (release->late)
		count_inefficient(pool, block, LATE_DEALLOCATION, 1);
	return true;
}

/* Flattened, so that all that only other pools need falls away. */
__attribute__((flatten)) bool pool_apply_heap_call(struct pool *pool, const struct event *event)
{
	const struct moment moment = { .time_ns = event->time_ns };
	struct release release;

	if (!pool->is_heap || pool->sample_period)
		return false;
	if (event->kind == EVENT_FREE)
		return event->free.allocator == pool->family->allocator && event->free.address &&
		       !event->free.tentative &&
		       pool_release(pool, event->free.address, &moment, &release);
	if (event->kind != EVENT_ALLOC || event->alloc.allocator != pool->family->allocator ||
	    event->alloc.device != pool->device || !event->alloc.address)
		return false;
	pool_allocate(pool, &(struct block){ event->alloc.address, .size = event->alloc.size },
		      event->alloc.stack, &moment);
	return true;
}

void pool_restore(struct pool *pool, const struct release *release, uint64_t time_ns)
{
	const struct block *block = &release->block;

	add_block(pool, block, &(struct moment){ .time_ns = time_ns });
	pool->frees -= pool_weigh(pool, block).blocks;
	if (block_outlived_step(block, release->steps_ended))
		count_late_free(pool, block, -block->size, -1, release->steps_ended);
	if (release->late)
		count_inefficient(pool, block, LATE_DEALLOCATION, -1);
}

void pool_release_span(struct pool *pool, uint64_t first, uint64_t last,
		       const struct moment *moment)
{
	const struct block *found;
	struct block block;

	while ((found = block_set_floor(&pool->blocks, last)) && found->address >= first) {
		block_set_take(&pool->blocks, found->address, &block);
		close_block(pool, &block, 1, moment);
	}
}

void pool_access(struct pool *pool, struct block *block, const struct moment *moment)
{
	uint64_t operation = operation_at(pool, moment);

	pool->accesses++;
	if (!block->accessed) {
		/* An inherited block, which no known operation made, may have been used before. */
		if (block->operation &&
		    any_between(pool->freeing_operations, block->operation, operation))
			count_inefficient(pool, block, EARLY_ALLOCATION, 1);
	} else if (!block->idled && operation - block->operation > IDLE_OPERATIONS) {
		block->idled = true;
		count_inefficient(pool, block, TEMPORARY_IDLENESS, 1);
	}
	block->accessed = true;
	block->operation = operation;
}

struct unmapping {
	struct pool *pool;
	const struct moment *moment;
	bool found;
};

static void close_mapped_part(void *context, const struct range *part, int pieces_left)
{
	struct unmapping *unmapping = context;
	struct block block = unpack_mapping(part);

	close_block(unmapping->pool, &block, 1 - pieces_left, unmapping->moment);
	unmapping->found = true;
}

static uint64_t end_of(uint64_t address, uint64_t size)
{
	return address + MIN(size, UINT64_MAX - address);
}

static bool remove_mappings(struct pool *pool, const struct range *span,
			    const struct moment *moment)
{
	struct unmapping unmapping = { pool, moment, false };

	if (!pool->mappings)
		pool->mappings = range_map_new();
	range_map_remove(pool->mappings, span, close_mapped_part, &unmapping);
	return unmapping.found;
}

void pool_carry_mapping(struct pool *pool, struct block *block, uint32_t stack,
			const struct moment *moment)
{
	struct range range = { block->address, end_of(block->address, block->size),
			       .time_ns = UINT64_MAX };

	/* Only a damaged capture maps into a sampled heap, and parts of samples have no weight. */
	block->size = pool->sample_period ? 0 : range.end - range.start;
	if (!block->size)
		return;
	remove_mappings(pool, &range, moment);
	range.value = (uint64_t)block->step << 32 | site_of(pool, stack);
	range.time_ns = block->time_ns;
	range_map_insert(pool->mappings, &range);
	*block = unpack_mapping(&range);
	change_live(pool, block, block->size, 1, moment->time_ns);
}

void pool_map(struct pool *pool, uint64_t address, uint64_t size, uint32_t stack,
	      const struct moment *moment)
{
	struct block block = { address, size, moment->time_ns, .step = moment->steps_begun };

	pool_carry_mapping(pool, &block, stack, moment);
	if (block.size)
		count_allocation(pool, &block);
}

void pool_carry_block(struct pool *pool, struct block *block, uint32_t stack,
		      const struct moment *moment)
{
	block->site = site_of(pool, stack);
	if (pool->is_heap)
		block->size = MIN(block->size, HEAP_BLOCK_MAX_SIZE);
	block->holder = pool->is_heap ? NO_HOLDER : holder_of(pool, moment->holder);
	add_block(pool, block, moment);
}

struct site *pool_site(struct pool *pool, uint32_t stack)
{
	uint32_t index = site_of(pool, stack);

	return &pool->sites[index];
}

bool pool_unmap(struct pool *pool, uint64_t address, uint64_t size, uint64_t mapped_by_ns,
		const struct moment *moment)
{
	struct range span = { address, end_of(address, size), .time_ns = mapped_by_ns };
	bool found = remove_mappings(pool, &span, moment);

	pool->frees += found;
	return found;
}

void pool_set_reserved(struct pool *pool, uint64_t bytes)
{
	pool->knows_reserved = true;
	pool->reserved_bytes = bytes;
	pool->peak_reserved_bytes = MAX(pool->peak_reserved_bytes, bytes);
}

void pool_set_own_count(struct pool *pool, uint64_t bytes)
{
	pool->has_own_count = true;
	pool->own_count_bytes = bytes;
	pool->peak_own_count_bytes = MAX(pool->peak_own_count_bytes, bytes);
}

void pool_begin_step(struct pool *pool, uint32_t step)
{
	uint64_t live = pool->live_bytes;

	if (!pool->is_heap)
		pool->step = (struct pool_step){ step, live, live, live, live };
}

void pool_end_step(struct pool *pool)
{
	pool->step.end_bytes = pool->live_bytes;
	if (pool->step.step)
		arrput(pool->steps, pool->step);
	pool->step.step = 0;
}

static void empty_tally(const struct pool *pool, struct tally *tally)
{
	change_tally(pool, tally, -tally->live_bytes, -tally->live_blocks);
}

void pool_forget_blocks(struct pool *pool)
{
	block_table_free(pool->heap_blocks);
	range_map_free(pool->mappings);
	block_set_clear(&pool->blocks);
	block_set_clear(&pool->segments);
	pool->heap_blocks = NULL;
	pool->mappings = NULL;
	array_for_each(site, pool->sites) {
		empty_tally(pool, &site->tally);
		site->live_doubt = 0;
		history_clear(&site->history);
	}
	map_for_each(holder, pool->holders)
		empty_tally(pool, &holder->tally);
	pool->live_bytes = pool->live_blocks = pool->live_doubt = pool->reserved_bytes = 0;
	pool->knows_reserved = pool->has_own_count = false;
	pool->step.step = 0;
}

void pool_forget_counts(struct pool *pool)
{
	array_for_each(site, pool->sites) {
		free(site->inefficient);
		*site = (struct site){ .key = site->key };
	}
	map_for_each(holder, pool->holders)
		*holder = (struct holder){ .key = holder->key };
	hmfree(pool->late_frees);
	arrfree(pool->steps);
	memset(pool->anomalies, 0, sizeof(pool->anomalies));
	pool->allocs = pool->frees = pool->unmatched_frees = pool->accesses = 0;
	pool->peak_bytes = pool->peak_doubt = pool->peak_reserved_bytes =
		pool->peak_own_count_bytes = 0;
}

struct visitor {
	block_visit_fn *visit;
	void *context;
};

static void visit_stored(void *context, void *block)
{
	const struct visitor *visitor = context;

	visitor->visit(visitor->context, block);
}

void pool_visit_blocks(const struct pool *pool, block_visit_fn *visit, void *context)
{
	const struct heap_block *packed;
	const struct range *range;
	struct block block;

	for (uint64_t cursor = 0;
	     pool->heap_blocks && (packed = block_table_next(pool->heap_blocks, &cursor));) {
		unpack_heap_block(packed, &block);
		visit(context, &block);
	}
	for (uint64_t from = 0; pool->mappings && (range = range_map_next(pool->mappings, from));
	     from = range->end) {
		block = unpack_mapping(range);
		visit(context, &block);
	}
	address_tree_visit(&pool->blocks.by_address, visit_stored,
			   &(struct visitor){ visit, context });
}

#include "model/failure.h"

#include "base/containers.h"
#include "base/units.h"
#include "model/process.h"
#include "model/stacks.h"

#define FAILURES_KEPT 8
#define BLOCKS_LISTED 10
/* A snapshot visits every block, so of a large process's flood of failures only some get one. */
#define SMALL_PROCESS_BLOCKS 1000
#define SNAPSHOT_INTERVAL_NS (2 * NS_PER_SEC)

static bool is_larger(const struct block *a, const struct block *b)
{
	return a->size > b->size;
}

static bool is_newer(const struct block *a, const struct block *b)
{
	return a->time_ns > b->time_ns;
}

static void rank(struct block **ranking, const struct block *block,
		 bool (*beats)(const struct block *, const struct block *))
{
	struct block *blocks = *ranking;
	ptrdiff_t place;

	if (arrlen(blocks) < BLOCKS_LISTED)
		arrput(blocks, *block);
	else if (!beats(block, &arrlast(blocks)))
		return;
	for (place = arrlen(blocks) - 1; place > 0 && beats(block, &blocks[place - 1]); place--)
		blocks[place] = blocks[place - 1];
	blocks[place] = *block;
	*ranking = blocks;
}

static void rank_block(void *context, const struct block *block)
{
	struct pool_snapshot *snapshot = context;

	rank(&snapshot->largest, block, is_larger);
	if (snapshot->pool->sites[block->site].key != STACK_INHERITED)
		rank(&snapshot->newest, block, is_newer);
}

static void add_snapshot(struct failure *failure, const struct pool *pool)
{
	struct pool_snapshot snapshot = {
		.pool = pool,
		.live_bytes = pool->live_bytes,
		.live_blocks = pool->live_blocks,
		.reserved_bytes = pool->reserved_bytes,
		.knows_reserved = pool->knows_reserved,
	};

	pool_visit_blocks(pool, rank_block, &snapshot);
	arrput(failure->pools, snapshot);
}

static bool competes_with(const struct pool *pool, const struct pool *failed)
{
	return pool != failed && layer_may_be_on_device(pool->family->layer) && pool->peak_bytes &&
	       (pool->device == failed->device || pool->device == DEVICE_UNKNOWN ||
		failed->device == DEVICE_UNKNOWN);
}

static void failure_clear(struct failure *failure)
{
	array_for_each(snapshot, failure->pools) {
		arrfree(snapshot->largest);
		arrfree(snapshot->newest);
	}
	arrfree(failure->pools);
}

static bool too_soon_after(const struct failure *last, uint64_t time_ns)
{
	uint64_t blocks = 0;

	array_for_each(snapshot, last->pools)
		blocks += snapshot->pool->live_blocks;
	return blocks > SMALL_PROCESS_BLOCKS && time_ns < last->time_ns + SNAPSHOT_INTERVAL_NS;
}

void failures_add(struct failure **failures, struct pool *pool, const struct event *event)
{
	const struct process *process = pool->family->process;
	struct failure failure = {
		.pool = pool,
		.time_ns = event->time_ns,
		.size = event->alloc.size,
		.stack = event->alloc.stack,
		.step = process->steps_begun,
	};

	pool->failed_allocs++;
	if (arrlen(*failures) == FAILURES_KEPT) {
		if (too_soon_after(&arrlast(*failures), event->time_ns))
			return;
		failure_clear(&arrlast(*failures));
		arrsetlen(*failures, FAILURES_KEPT - 1);
	}
	add_snapshot(&failure, pool);
	array_for_each(other, process->pools)
		if (competes_with(*other, pool))
			add_snapshot(&failure, *other);
	arrput(*failures, failure);
}

void failures_free(struct failure *failures)
{
	array_for_each(failure, failures)
		failure_clear(failure);
	arrfree(failures);
}

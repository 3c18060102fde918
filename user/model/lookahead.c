#include "model/lookahead.h"

#include "base/containers.h"
#include "model/aten_mark.h"
#include "model/block_table.h"
#include "model/state.h"

/* A smaller pool stays in the cache. */
#define LARGE_POOL_BLOCKS  8192
#define MAX_LARGE_POOLS	   8
#define MAX_SEARCHED_POOLS 256

struct lookahead {
	const struct process *process;
	struct pool *large[MAX_LARGE_POOLS];
	size_t large_count;
	struct address_probe probes[2 * LOOKAHEAD_EVENTS];
	size_t probe_count;
};

static void select_process(struct lookahead *ahead, const struct model *model, uint32_t pid)
{
	if (ahead->process && ahead->process->pid == pid)
		return;
	ahead->process = model_process(model, pid);
	ahead->large_count = 0;
	/* With so many, the search would cost more than it saves. */
	if (!ahead->process || arrlen(ahead->process->pools) > MAX_SEARCHED_POOLS)
		return;
	array_for_each(pool, ahead->process->pools)
		if ((*pool)->live_blocks >= LARGE_POOL_BLOCKS &&
		    ahead->large_count < MAX_LARGE_POOLS)
			ahead->large[ahead->large_count++] = *pool;
}

static void add_probe(struct lookahead *ahead, struct address_tree *tree, uint64_t key)
{
	struct address_probe *next = ahead->probes + ahead->probe_count;

	/* An allocator tends to hand out what it has just been given back. */
	if (ahead->probe_count && next[-1].key == key && next[-1].tree == tree)
		return;
	if (tree->root && ahead->probe_count < ARRAY_SIZE(ahead->probes))
		ahead->probes[ahead->probe_count++] = (struct address_probe){ tree, .key = key };
}

static void want_block(struct lookahead *ahead, struct pool *pool, uint32_t allocator,
		       uint64_t address)
{
	if (pool->family->allocator != allocator)
		return;
	if (pool->heap_blocks)
		block_table_prefetch(pool->heap_blocks, address);
	else
		add_probe(ahead, &pool->blocks.by_address, address);
}

static void want(struct lookahead *ahead, struct pool *pool, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ALLOC:
		want_block(ahead, pool, event->alloc.allocator, event->alloc.address);
		break;
	case EVENT_FREE:
		want_block(ahead, pool, event->free.allocator, event->free.address);
		break;
	case EVENT_REGION_REGISTER:
		want_block(ahead, pool, 0, event->region.address);
		break;
	case EVENT_REGION_UNREGISTER:
		if (event->release.by_handle)
			add_probe(ahead, &pool->blocks.by_handle, event->release.reference);
		else
			want_block(ahead, pool, 0, event->release.reference);
		break;
	case EVENT_MARK:
		if (pool->blocks.by_address.root)
			add_probe(ahead, &pool->blocks.by_address,
				  aten_mark_address(event->mark.text));
		break;
	}
}

void lookahead_fetch(struct model *model, const struct event *events, size_t count)
{
	struct lookahead ahead;

	ahead.process = NULL;
	ahead.large_count = ahead.probe_count = 0;
	select_process(&ahead, model, events->pid);
	if (!ahead.large_count && events[count - 1].pid == events->pid)
		return;
	for (const struct event *event = events; event < events + count; event++) {
		select_process(&ahead, model, event->pid);
		for (size_t i = 0; i < ahead.large_count; i++)
			want(&ahead, ahead.large[i], event);
	}
	address_tree_prefetch(ahead.probes, ahead.probe_count);
}

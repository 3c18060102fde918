#include "model/regions.h"

#include "base/containers.h"
#include "model/stacks.h"

/* A heap that got no handle, as no tool was injected. */
struct nameless_heap {
	struct pool *pool;
	uint64_t address;
};

const struct domain_rule *regions_rule(const char *domain)
{
	return domain_rule_find(domain);
}

/* Whether it overlaps the heap next to it, or was carved out of a region. */
static bool is_nested(const struct pool *pool, const struct block *heap)
{
	const struct block *other, *region;

	if (!heap->size)
		return false;
	other = block_set_floor(&pool->segments, heap->address + heap->size - 1);
	if (other && other->address != heap->address && other->size &&
	    other->address + other->size > heap->address)
		return true;
	region = block_set_floor(&pool->blocks, heap->address);
	return !pool->family->rule->regions_outlive_heap && region &&
	       block_contains(region, heap->address, heap->size) &&
	       !block_set_at(&pool->segments, heap->address);
}

static struct pool *register_heap(struct family *family, const struct event *event)
{
	const struct event_region *heap = &event->region;
	struct block segment = { heap->address, heap->size, event->time_ns,
				 .handle = heap->handle };
	struct pool *pool = family_pool(family, heap->device);
	struct block old = { 0 };

	if (family->rule->heap_is_total) {
		pool_set_reserved(pool, heap->size);
		return pool;
	}
	pool->anomalies[ANOMALY_NESTED_HEAP] += is_nested(pool, &segment);
	if (block_set_put(&pool->segments, &segment, &old))
		pool->anomalies[ANOMALY_REPLACED_HEAP] += old.size != heap->size;
	else if (!heap->handle)
		arrput(family->nameless_heaps, ((struct nameless_heap){ pool, heap->address }));
	pool_set_reserved(pool, pool->reserved_bytes - old.size + heap->size);
	return pool;
}

/* The pool of the heap with this handle, or NULL. */
static struct pool *find_heap(const struct family *family, uint64_t handle,
			      const struct block **heap)
{
	array_for_each(pool, family->pools)
		if ((*heap = block_set_with_handle(&(*pool)->segments, handle)))
			return *pool;
	return NULL;
}

/* Heaps may nest, so those that name one that is still there stay. */
static void release_regions(struct pool *pool, const struct block *gone,
			    const struct moment *moment)
{
	const struct block *region, *heap;

	for (uint64_t last = gone->address + gone->size - 1;
	     (region = block_set_floor(&pool->blocks, last)) && region->address >= gone->address;
	     last--) {
		last = region->address;
		if (!find_heap(pool->family, region->heap, &heap))
			pool_release_span(pool, last, last, moment);
		if (last == gone->address)
			break;
	}
}

static void remove_heap(struct pool *pool, uint64_t address, bool with_regions,
			const struct moment *moment)
{
	struct block heap;

	if (!block_set_take(&pool->segments, address, &heap))
		return;
	if (with_regions && heap.size)
		release_regions(pool, &heap, moment);
	pool_set_reserved(pool, pool->reserved_bytes - heap.size);
}

static struct pool *unregister_heap(struct family *family, uint64_t handle,
				    const struct moment *moment)
{
	bool with_regions = !family->rule->regions_outlive_heap;
	const struct block *heap;
	struct pool *pool;

	if (!handle && arrlen(family->nameless_heaps)) {
		/* The newest is the best guess; regions are not given up on a guess. */
		struct nameless_heap newest = arrpop(family->nameless_heaps);
		bool certain = !arrlen(family->nameless_heaps);

		newest.pool->anomalies[ANOMALY_UNKNOWN_HEAP] += !certain;
		remove_heap(newest.pool, newest.address, with_regions && certain, moment);
		return newest.pool;
	}
	pool = find_heap(family, handle, &heap);
	if (pool)
		remove_heap(pool, heap->address, with_regions, moment);
	return pool;
}

/* A heap from before the capture is not known, so a region that names one is in no doubt. */
static bool lies_outside_heap(const struct pool *pool, const struct event_region *region)
{
	const struct block *heap;

	if (pool->family->rule->heap_is_total || !pool->knows_reserved || !region->size)
		return false;
	if (region->heap) {
		heap = block_set_with_handle(&pool->segments, region->heap);
		return heap && !block_contains(heap, region->address, region->size);
	}
	heap = block_set_floor(&pool->segments, region->address);
	return !heap || !block_contains(heap, region->address, region->size);
}

static struct pool *register_region(struct family *family, const struct event_region *region,
				    const struct moment *moment)
{
	struct block block = { region->address, region->size, .handle = region->handle };
	struct pool *pool = family_pool(family, region->device);

	if (region->inherited && block_set_at(&pool->blocks, region->address))
		return pool;
	if (family->rule->release_by == RELEASE_BY_POINTER)
		block.handle = 0;
	else
		block.heap = region->heap;
	if (family->rule->region_is_total)
		pool_release_span(pool, 0, UINT64_MAX, moment);
	pool->anomalies[ANOMALY_OUTSIDE_HEAP] += lies_outside_heap(pool, region);
	pool_allocate(pool, &block, region->inherited ? STACK_INHERITED : region->stack, moment);
	return pool;
}

/* A region that got no handle may still be released, by a caller that uses its address as one. */
static struct pool *release_by_handle(struct family *family, uint64_t handle,
				      const struct moment *moment)
{
	struct release release;

	array_for_each(pool, family->pools) {
		const struct block *block = block_set_with_handle(&(*pool)->blocks, handle);

		if (!block && (block = block_set_at(&(*pool)->blocks, handle)) && block->handle)
			continue;
		if (block && pool_release(*pool, block->address, moment, &release))
			return *pool;
	}
	return NULL;
}

static struct pool *unregister_region(struct family *family, const struct event_release *event,
				      const struct moment *moment)
{
	struct release release;
	struct pool *pool;

	if (domain_releases_by_handle(family->rule, event->by_handle))
		pool = release_by_handle(family, event->reference, moment);
	else
		pool = family_release(family, event->reference, moment, &release);
	if (!pool)
		return event->may_be_untold ? NULL
					    : family_count_unmatched(family, event->reference);
	family_count_matched(family, event->reference);
	return pool;
}

struct pool *regions_apply(struct family *family, const struct event *event,
			   const struct moment *moment)
{
	switch (event->kind) {
	case EVENT_HEAP_REGISTER:
		return register_heap(family, event);
	case EVENT_HEAP_UNREGISTER:
		return unregister_heap(family, event->release.reference, moment);
	case EVENT_REGION_REGISTER:
		return register_region(family, &event->region, moment);
	default:
		return unregister_region(family, &event->release, moment);
	}
}

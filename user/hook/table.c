/*
 * The rules here are the model's: replaying the table must give the state that seeing every call
 * would have. Memory comes from mmap, as the pool that calls may be the process's malloc.
 */
#include "hook/table.h"

#include <pthread.h>
#include <sys/mman.h>

#include "bpf/hook_table.h"
#include "hook/site.h"

#define NONE	    0
#define ANY_DEVICE  UINT64_MAX
#define INDEX_LIMIT (1U << HOOK_INDEX_BITS)
/* At least. A collision costs a cache miss, and a bucket only four bytes. */
#define BUCKETS_PER_ENTRY 4

/* Keeps stores in order, for a tracer that is reading and for a child being forked. */
#define ORDER_STORES() __atomic_thread_fence(__ATOMIC_RELEASE)

/*
 * All of this follows from the entries. The kernel zeroes it in a forked child, which so finds
 * the lock open whoever held it, and rebuilds the rest. pthread_atfork would have to take the
 * lock, and could deadlock against an allocator's own fork handler.
 */
struct lookup {
	pthread_mutex_t lock;
	uint32_t *buckets;
	uint32_t bucket_count;
	uint32_t first_free;
};

EXPORT struct hook_table tideline_hook_state = { .version = HOOK_VERSION };
extern struct hook_table table __attribute__((alias(HOOK_STATE_SYMBOL), visibility("hidden")));
static struct lookup *lookup;
/* By device: the pool that was last given a total. */
static _Atomic uint32_t latest_pools[16];

static void *map_zeros(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static struct hook_entry *entry_at(uint32_t index)
{
	struct hook_entry *chunk = (void *)(uintptr_t)table.chunks[index / HOOK_CHUNK_ENTRIES];

	return &chunk[index % HOOK_CHUNK_ENTRIES];
}

static uint64_t key_of(const struct hook_entry *entry)
{
	return entry->kind == HOOK_ENTRY_POOL ? entry->device : entry->address;
}

static uint32_t *bucket_for(uint64_t domain, uint64_t key)
{
	uint64_t hash = (key + domain) * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
	return &lookup->buckets[hash >> 32 & (lookup->bucket_count - 1)];
}

static uint32_t find(uint64_t domain, enum hook_entry_kind kind, uint64_t key, uint64_t device)
{
	for (uint32_t index = *bucket_for(domain, key); index; index = entry_at(index)->chain) {
		const struct hook_entry *entry = entry_at(index);

		if (entry->kind == kind && key_of(entry) == key && entry->domain == domain &&
		    (device == ANY_DEVICE || entry->device == device))
			return index;
	}
	return NONE;
}

static uint32_t find_handle(uint64_t domain, enum hook_entry_kind kind, uint64_t handle)
{
	uint32_t index = handle % INDEX_LIMIT;
	const struct hook_entry *entry;

	if (!index || index > table.last_index)
		return NONE;
	entry = entry_at(index);
	if (entry->kind != kind || entry->domain != domain)
		return NONE;
	return hook_handle(entry->sequence, index) == handle ? index : NONE;
}

/* Puts an entry in its hash chain, or on the free list, and in a ring of its own. */
static void link_entry(uint32_t index)
{
	struct hook_entry *entry = entry_at(index);
	uint32_t *head = entry->kind == HOOK_ENTRY_FREE ? &lookup->first_free
							: bucket_for(entry->domain, key_of(entry));

	entry->chain = *head;
	*head = index;
	entry->before = entry->after = index;
}

/* A region is in the ring of the heap that it names, else of its pool. */
static void join_owner(uint32_t index)
{
	struct hook_entry *region = entry_at(index);
	uint32_t owner =
		find_handle(region->domain, HOOK_ENTRY_HEAP, region->heap)
			?: find(region->domain, HOOK_ENTRY_POOL, region->device, ANY_DEVICE);

	if (!owner)
		return;
	region->before = owner;
	region->after = entry_at(owner)->after;
	entry_at(region->after)->before = entry_at(owner)->after = index;
}

static void leave_ring(uint32_t index)
{
	struct hook_entry *entry = entry_at(index);

	entry_at(entry->before)->after = entry->after;
	entry_at(entry->after)->before = entry->before;
	entry->before = entry->after = index;
}

static void rebuild_lookup(void)
{
	uint32_t count = HOOK_CHUNK_ENTRIES, *buckets;

	while (count <= BUCKETS_PER_ENTRY * table.last_index)
		count *= 2;
	buckets = map_zeros(count * sizeof(*buckets));
	if (!buckets)
		return;
	if (lookup->buckets)
		munmap(lookup->buckets, lookup->bucket_count * sizeof(*buckets));
	lookup->buckets = buckets;
	lookup->bucket_count = count;
	lookup->first_free = NONE;
	for (uint32_t index = 1; index <= table.last_index; index++)
		link_entry(index);
	for (uint32_t index = 1; index <= table.last_index; index++)
		if (entry_at(index)->kind == HOOK_ENTRY_REGION)
			join_owner(index);
}

static uint32_t take_free_entry(void)
{
	uint32_t index = lookup->first_free;
	__u64 *chunk;

	if (index) {
		lookup->first_free = entry_at(index)->chain;
		return index;
	}
	index = table.last_index + 1;
	if (index == INDEX_LIMIT)
		return NONE;
	chunk = &table.chunks[index / HOOK_CHUNK_ENTRIES];
	if (!*chunk)
		*chunk = (uintptr_t)map_zeros(HOOK_CHUNK_ENTRIES * sizeof(struct hook_entry));
	if (!*chunk)
		return NONE;
	ORDER_STORES();
	return table.last_index = index;
}

static uint32_t add_entry(const struct hook_call *call, enum hook_entry_kind kind,
			  const struct hook_item *item)
{
	uint32_t index = take_free_entry();
	struct hook_entry *entry;

	if (!index) {
		table.unkept += kind != HOOK_ENTRY_POOL;
		return NONE;
	}
	entry = entry_at(index);
	entry->domain = call->domain;
	entry->address = item->address;
	entry->size = item->size;
	entry->heap = call->heap;
	entry->device = item->device;
	ORDER_STORES();
	entry->kind = kind;
	ORDER_STORES();
	entry->sequence = kind == HOOK_ENTRY_POOL ? 0 : call->sequence;
	link_entry(index);
	return index;
}

/* NONE is fine. A heap's regions pass to their pool. */
static void remove_entry(uint32_t index)
{
	struct hook_entry *entry;
	uint32_t *link;

	if (!index)
		return;
	entry = entry_at(index);
	for (link = bucket_for(entry->domain, entry->address); *link != index;)
		link = &entry_at(*link)->chain;
	*link = entry->chain;
	entry->sequence = 0;
	ORDER_STORES();
	while (entry->kind == HOOK_ENTRY_HEAP && entry->after != index) {
		uint32_t region = entry->after;

		leave_ring(region);
		join_owner(region);
	}
	entry->kind = HOOK_ENTRY_FREE;
	leave_ring(index);
	link_entry(index);
}

/* Removes those of an owner's regions that start in the span. */
static void remove_regions(uint32_t owner, uint32_t device, uint64_t start, uint64_t size)
{
	for (uint32_t index = owner ? entry_at(owner)->after : NONE; index != owner;) {
		const struct hook_entry *region = entry_at(index);
		uint32_t next = region->after;

		if (region->device == device && region->address - start < size)
			remove_entry(index);
		index = next;
	}
}

static uint32_t pool_of(const struct hook_call *call, const struct hook_item *item)
{
	return find(call->domain, HOOK_ENTRY_POOL, item->device, ANY_DEVICE)
		       ?: add_entry(call, HOOK_ENTRY_POOL, item);
}

static _Atomic uint32_t *latest_pool(uint32_t device)
{
	return &latest_pools[device % (sizeof(latest_pools) / sizeof(latest_pools[0]))];
}

/* A framework does so at every event. It needs no lock, as a pool's entry is never freed. */
static bool repeats_total(const struct hook_call *call, struct hook_item *item)
{
	uint32_t index = *latest_pool(item->device);
	const volatile struct hook_entry *pool = index ? entry_at(index) : NULL;

	if (!pool || pool->domain != call->domain || pool->device != item->device ||
	    pool->size != item->size)
		return false;
	item->handle = hook_handle(pool->sequence, index);
	return true;
}

static bool set_total(const struct hook_call *call, struct hook_item *item)
{
	uint32_t index = pool_of(call, item);
	struct hook_entry *pool;
	bool changed;

	if (!index) {
		table.unkept++;
		return true;
	}
	pool = entry_at(index);
	changed = !pool->sequence || pool->size != item->size;
	if (changed) {
		pool->sequence = 0;
		ORDER_STORES();
		pool->address = item->address;
		pool->size = item->size;
		ORDER_STORES();
		pool->sequence = call->sequence;
	}
	*latest_pool(item->device) = index;
	item->handle = hook_handle(pool->sequence, index);
	return changed;
}

static uint32_t replace_entry(const struct hook_call *call, enum hook_entry_kind kind,
			      struct hook_item *item)
{
	uint32_t index;

	remove_entry(find(call->domain, kind, item->address, item->device));
	index = add_entry(call, kind, item);
	if (index)
		item->handle = hook_handle(call->sequence, index);
	return index;
}

static void unregister_heap(const struct hook_call *call, const struct domain_rule *rule,
			    uint64_t handle)
{
	uint32_t index = find_handle(call->domain, HOOK_ENTRY_HEAP, handle);
	struct hook_entry heap;

	if (!index)
		return;
	heap = *entry_at(index);
	if (!rule->regions_outlive_heap) {
		remove_regions(index, heap.device, heap.address, heap.size);
		remove_regions(find(call->domain, HOOK_ENTRY_POOL, heap.device, ANY_DEVICE),
			       heap.device, heap.address, heap.size);
	}
	remove_entry(index);
}

static void register_region(const struct hook_call *call, const struct domain_rule *rule,
			    struct hook_item *item)
{
	/* The busiest pools release nothing in bulk, and are spared the rings. */
	bool ringed = rule->region_is_total || rule->release_by == RELEASE_AS_TOLD;
	uint32_t pool = ringed ? pool_of(call, item) : NONE;
	uint32_t index;

	if (rule->region_is_total)
		remove_regions(pool, item->device, 0, UINT64_MAX);
	index = replace_entry(call, HOOK_ENTRY_REGION, item);
	if (index && ringed)
		join_owner(index);
}

static bool apply(const struct hook_call *call, const struct domain_rule *rule,
		  struct hook_item *item)
{
	if (call->kind == HOOK_REGIONS_REGISTER)
		register_region(call, rule, item);
	else if (call->kind == HOOK_REGIONS_UNREGISTER && item->by_handle)
		remove_entry(find_handle(call->domain, HOOK_ENTRY_REGION, item->reference));
	else if (call->kind == HOOK_REGIONS_UNREGISTER)
		remove_entry(find(call->domain, HOOK_ENTRY_REGION, item->reference, ANY_DEVICE));
	else if (call->kind == HOOK_HEAP_UNREGISTER)
		unregister_heap(call, rule, item->reference);
	else if (rule->heap_is_total)
		return set_total(call, item);
	else
		replace_entry(call, HOOK_ENTRY_HEAP, item);
	return true;
}

bool table_enter(struct hook_call *call, const struct hook_name *domain, struct hook_item *items)
{
	bool registers = call->kind == HOOK_HEAP_REGISTER || call->kind == HOOK_REGIONS_REGISTER;
	bool is_news = true;

	call->domain = (uintptr_t)domain->text;
	if (call->kind == HOOK_HEAP_REGISTER && repeats_total(call, items))
		return false;
	pthread_mutex_lock(&lookup->lock);
	call->sequence = table.sequence + 1;
	if (lookup->bucket_count <= BUCKETS_PER_ENTRY * table.last_index)
		rebuild_lookup();
	for (uint32_t i = 0; i < call->count; i++) {
		/* For one that finds no room: a handle like no other, which leads nowhere. */
		if (registers)
			items[i].handle = hook_handle(~table.unkept, NONE);
		if (lookup->buckets)
			is_news = apply(call, &domain->rule, &items[i]);
		else
			table.unkept++;
	}
	ORDER_STORES();
	table.sequence = call->sequence;
	pthread_mutex_unlock(&lookup->lock);
	return is_news;
}

bool table_open(void)
{
	struct lookup *mapped = lookup ? NULL : map_zeros(sizeof(*mapped));

	if (mapped && (madvise(mapped, sizeof(*mapped), MADV_WIPEONFORK) ||
		       !__sync_bool_compare_and_swap(&lookup, NULL, mapped)))
		munmap(mapped, sizeof(*mapped));
	return lookup;
}

void table_note_yielded(void)
{
	table.yielded = true;
}

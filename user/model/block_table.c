/*
 * Linear probing, without tombstones: a removal closes its gap, so balanced events never fill the
 * table. It is split into shards that are resized one at a time, so that a resize neither doubles
 * the memory nor keeps the reader from its ring for long.
 */
#include "model/block_table.h"

#include "base/containers.h"

#define SHARD_BITS 6
#define SHARDS	   (1U << SHARD_BITS)
/* Shards this small double, and never shrink. */
#define SMALL_CAPACITY 256

_Static_assert(sizeof(struct heap_block) == 24, "48 bytes a block at the lowest load, a half");

struct shard {
	struct heap_block *slots;
	uint32_t capacity;
	uint32_t count;
};

struct block_table {
	struct shard shards[SHARDS];
};

/* Two rounds, as one leaves clusters for addresses of some strides. */
static uint64_t hash_of(uint64_t address)
{
	uint64_t hash = address * 0x9e3779b97f4a7c15ULL;

	return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
}

static struct shard *shard_of(struct block_table *table, uint64_t hash)
{
	return &table->shards[hash >> (64 - SHARD_BITS)];
}

static uint32_t home_of(const struct shard *shard, uint64_t hash)
{
	return (uint64_t)(uint32_t)(hash >> (32 - SHARD_BITS)) * shard->capacity >> 32;
}

static uint32_t slot_after(const struct shard *shard, uint32_t slot)
{
	return slot + 1 == shard->capacity ? 0 : slot + 1;
}

/* The slot that holds address, or the empty one where it belongs. */
static uint32_t find_slot(const struct shard *shard, uint64_t address, uint64_t hash)
{
	uint32_t slot = home_of(shard, hash);

	while (shard->slots[slot].address && shard->slots[slot].address != address)
		slot = slot_after(shard, slot);
	return slot;
}

static void resize(struct shard *shard, uint32_t capacity)
{
	struct shard old = *shard;

	shard->slots = xcalloc(capacity, sizeof(*shard->slots));
	shard->capacity = capacity;
	for (uint32_t i = 0; i < old.capacity; i++) {
		uint64_t address = old.slots[i].address;

		if (address)
			shard->slots[find_slot(shard, address, hash_of(address))] = old.slots[i];
	}
	free(old.slots);
}

static void grow_if_full(struct shard *shard)
{
	if (shard->capacity < SMALL_CAPACITY) {
		if (shard->count * 4 >= shard->capacity)
			resize(shard, shard->capacity * 2 ?: 8);
	} else if (shard->count * 4ULL >= shard->capacity * 3ULL) {
		resize(shard, shard->count * 7ULL / 4);
	}
}

static void shrink_if_sparse(struct shard *shard)
{
	if (shard->capacity > SMALL_CAPACITY && shard->count * 2 < shard->capacity)
		resize(shard, MAX(shard->count * 3ULL / 2, SMALL_CAPACITY));
}

struct block_table *block_table_new(void)
{
	return xcalloc(1, sizeof(struct block_table));
}

void block_table_free(struct block_table *table)
{
	for (size_t i = 0; table && i < SHARDS; i++)
		free(table->shards[i].slots);
	free(table);
}

bool block_table_put(struct block_table *table, const struct heap_block *block,
		     struct heap_block *replaced)
{
	uint64_t hash = hash_of(block->address);
	struct shard *shard = shard_of(table, hash);
	struct heap_block *slot;

	grow_if_full(shard);
	slot = &shard->slots[find_slot(shard, block->address, hash)];
	*replaced = *slot;
	*slot = *block;
	shard->count += !replaced->address;
	return replaced->address;
}

void block_table_prefetch(struct block_table *table, uint64_t address)
{
	uint64_t hash = hash_of(address);
	const struct shard *shard = shard_of(table, hash);

	/* Three slots on is the next cache line, where most runs end. */
	for (uint32_t slot = home_of(shard, hash), end = MIN(slot + 7, shard->capacity); slot < end;
	     slot += 3)
		__builtin_prefetch(&shard->slots[slot]);
}

/* Moves back each following block that a search would no longer reach. */
static void close_gap(struct shard *shard, uint32_t gap)
{
	for (uint32_t slot = slot_after(shard, gap); shard->slots[slot].address;
	     slot = slot_after(shard, slot)) {
		uint32_t home = home_of(shard, hash_of(shard->slots[slot].address));

		/* Unsigned differences order slots as seen from `slot`, across the wrap too. */
		if (slot - home >= slot - gap) {
			shard->slots[gap] = shard->slots[slot];
			gap = slot;
		}
	}
	shard->slots[gap].address = 0;
}

bool block_table_take(struct block_table *table, uint64_t address, struct heap_block *taken)
{
	uint64_t hash = hash_of(address);
	struct shard *shard = shard_of(table, hash);
	uint32_t slot;

	if (!shard->count)
		return false;
	slot = find_slot(shard, address, hash);
	if (!shard->slots[slot].address)
		return false;
	*taken = shard->slots[slot];
	close_gap(shard, slot);
	shard->count--;
	shrink_if_sparse(shard);
	return true;
}

const struct heap_block *block_table_next(const struct block_table *table, uint64_t *cursor)
{
	for (uint64_t index = *cursor >> 32, slot = (uint32_t)*cursor; index < SHARDS;
	     index++, slot = 0) {
		const struct shard *shard = &table->shards[index];

		for (; slot < shard->capacity; slot++) {
			if (shard->slots[slot].address) {
				*cursor = index << 32 | (slot + 1);
				return &shard->slots[slot];
			}
		}
	}
	return NULL;
}

size_t block_table_memory(const struct block_table *table)
{
	size_t bytes = sizeof(*table);

	for (size_t i = 0; i < SHARDS; i++)
		bytes += table->shards[i].capacity * sizeof(struct heap_block);
	return bytes;
}

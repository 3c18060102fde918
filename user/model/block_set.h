/* Blocks in address order, which can also be found by handle. All zero is an empty set. */
#pragma once

#include <stdbool.h>

#include "model/address_tree.h"

/* Heap blocks and mappings are stored more tightly, and know only up to `step`. */
struct block {
	uint64_t address;
	uint64_t size;
	uint64_t time_ns;
	uint32_t site;	 /* index in its pool */
	uint32_t step;	 /* 0: before the first, or unknown */
	uint32_t holder; /* index in its pool */
	bool accessed;
	bool idled;
	uint64_t operation; /* that last accessed it, or else that allocated it */
	uint64_t handle;    /* or 0 */
	uint64_t heap;	    /* the handle of the heap that a region names, or 0 */
};

struct block_set {
	struct address_tree by_address;
	struct address_tree by_handle;
	struct slab storage;
};

/* Stores a copy. True if a block was at that address, which is then in *replaced. */
bool block_set_put(struct block_set *set, const struct block *block, struct block *replaced);
bool block_set_take(struct block_set *set, uint64_t address, struct block *taken);
void block_set_clear(struct block_set *set);

/* Each returns NULL if there is no such block. */
struct block *block_set_at(const struct block_set *set, uint64_t address);
struct block *block_set_with_handle(const struct block_set *set, uint64_t handle);
/* The last block that starts at or before address. */
struct block *block_set_floor(const struct block_set *set, uint64_t address);

static inline bool block_contains(const struct block *block, uint64_t address, uint64_t size)
{
	uint64_t offset = address - block->address;

	return address >= block->address && offset < block->size && size <= block->size - offset;
}

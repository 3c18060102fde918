#include "model/block_set.h"

/* Frees a block that has left by_address. */
static bool give_up(struct block_set *set, struct block *block, struct block *copy)
{
	if (!block)
		return false;
	/* Its handle may have been given to another block since. */
	if (block->handle && block_set_with_handle(set, block->handle) == block)
		address_tree_take(&set->by_handle, block->handle);
	*copy = *block;
	slab_return(&set->storage, block);
	return true;
}

bool block_set_put(struct block_set *set, const struct block *block, struct block *replaced)
{
	struct block *stored = slab_take(&set->storage, sizeof(*block));

	*stored = *block;
	if (block->handle)
		address_tree_put(&set->by_handle, block->handle, stored);
	return give_up(set, address_tree_put(&set->by_address, block->address, stored), replaced);
}

bool block_set_take(struct block_set *set, uint64_t address, struct block *taken)
{
	return give_up(set, address_tree_take(&set->by_address, address), taken);
}

void block_set_clear(struct block_set *set)
{
	slab_clear(&set->storage);
	address_tree_clear(&set->by_address);
	address_tree_clear(&set->by_handle);
}

struct block *block_set_at(const struct block_set *set, uint64_t address)
{
	return address_tree_get(&set->by_address, address);
}

struct block *block_set_with_handle(const struct block_set *set, uint64_t handle)
{
	return address_tree_get(&set->by_handle, handle);
}

struct block *block_set_floor(const struct block_set *set, uint64_t address)
{
	return address_tree_floor(&set->by_address, address);
}

/*
 * Arrays whose entries the probes share out among themselves. The verifier inlines an array's
 * lookup, where a hash map's would cost more than all the rest of a probe.
 */
#pragma once

#include "bpf/block.h"
#include "vmlinux/block.h"

#define BLOCK_HASH_FACTOR 0x9e3779b97f4a7c15ULL /* 2^64 over the golden ratio */
#define SLOT_BITS	  14

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

extern const volatile struct block_settings settings;

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* The key is a copy: some verifiers forget a pointer's type once a helper has read it. */
static __always_inline void *lookup_address(void *map, void *address)
{
	return bpf_map_lookup_elem(map, &address);
}

static __always_inline long update_address(void *map, void *address, const void *value)
{
	return bpf_map_update_elem(map, &address, value, BPF_ANY);
}

/* The one way of making a number of a pointer that the verifier allows. */
static __always_inline __u64 address_tag(void *address)
{
	return address - (void *)&settings;
}

/*
 * Takes a free entry, with no more than the atomic add of 5.10: whoever reads 1 after adding came
 * first, and all others read more. When two meet, both may fail, and the entry stays unused.
 */
static __always_inline bool try_claim(__u32 *claimants)
{
	if (*claimants)
		return false;
	__sync_fetch_and_add(claimants, 1);
	return *(volatile __u32 *)claimants == 1;
}

/*
 * The one entry, among 2^SLOT_BITS, that a kernel object of about 2^size_bits bytes may have.
 * Neighbours in memory are neighbours here, and so neither collide nor take a page each.
 */
static __always_inline struct block_claim *slot_for(void *array, void *object, __u32 size_bits)
{
	__u64 place = address_tag(object) >> size_bits;

	return array_at(array, (place + (place >> SLOT_BITS)) % (1 << SLOT_BITS));
}

/* NULL unless the slot is the object's. The kernel recycles objects, so a claim is for good. */
static __always_inline void *own_slot(struct block_claim *slot, void *object, bool may_claim)
{
	__u64 tag = address_tag(object);

	if (!slot || likely(slot->tag == tag))
		return slot;
	if (!may_claim || !try_claim(&slot->claimants))
		return NULL;
	slot->tag = tag;
	return slot;
}

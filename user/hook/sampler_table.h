/* The sampled blocks that are live. It takes no lock, so it survives fork, signals and longjmp. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/sampler_abi.h"

#pragma GCC visibility push(hidden)

#define SAMPLER_FILTER_SIZE 65536

/* How many entries have each hash. */
extern uint16_t sampler_filter[SAMPLER_FILTER_SIZE];

/* Neighbours share a counter, so that a hot heap keeps little of the filter in the cache. */
static inline uint16_t *sampler_filter_of(const void *block)
{
	uintptr_t address = (uintptr_t)block;

	return &sampler_filter[(address >> 8 ^ address >> 24) % SAMPLER_FILTER_SIZE];
}

static inline bool sampler_table_may_have(const void *block)
{
	return __builtin_expect(__atomic_load_n(sampler_filter_of(block), __ATOMIC_RELAXED), 0);
}

/* Neither changes errno. */
bool sampler_table_put(struct sampler_state *state, const void *block, size_t size);
bool sampler_table_take(struct sampler_state *state, const void *block, size_t *size);

#pragma GCC visibility pop

/*
 * The memory that one process has from one allocator or domain on one device: its live blocks,
 * and their totals by site and by holder. Others read these structures; only pool.c writes them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "events/event.h"
#include "model/estimate.h"
#include "model/history.h"
#include "model/survival.h"

#define POOL_RECENT_GROUPS 256
#define NO_HOLDER	   UINT32_MAX /* of heap blocks and mappings */

/* A share of a pool. */
struct tally {
	uint64_t live_bytes;
	uint64_t live_blocks;
	uint64_t allocs;
	uint64_t allocated_bytes;
	/* Saved at its first change after each of the pool's peaks; see pool_bytes_at_peak(). */
	uint64_t bytes_at_peak;
	uint64_t peak_number;
};

enum inefficiency {
	EARLY_ALLOCATION,
	LATE_DEALLOCATION,
	TEMPORARY_IDLENESS,
	INEFFICIENCIES
};

struct amount {
	uint64_t bytes;
	uint64_t blocks;
};

struct site {
	uint32_t key; /* its stack, STACK_UNKNOWN or STACK_INHERITED */
	struct tally tally;
	uint64_t live_doubt; /* of a sampled heap; see estimate.h */
	uint64_t allocated_doubt;
	struct history history;
	struct survival survival;   /* in the windows before the last */
	struct amount *inefficient; /* NULL, or one for each enum inefficiency */
};

/* On whose behalf a block was allocated. Each is 0 where there is none. */
struct holder_key {
	uint32_t owner; /* a path of open ranges; see activity.h */
	uint32_t operator_name;
	uint32_t driver_tag;
};

struct holder {
	struct holder_key key;
	struct tally tally;
	uint64_t late_freed_bytes;
};

/* Live bytes through one step. */
struct pool_step {
	uint32_t step;
	uint64_t start_bytes;
	uint64_t end_bytes;
	uint64_t min_bytes;
	uint64_t max_bytes;
};

/* Blocks that outlived the step after their own, and were freed after all. */
struct late_free {
	struct late_free_key {
		uint32_t step;
		uint32_t site;
	} key;
	struct amount amount;
	/* How many steps had ended at the latest free, and the bytes freed since the last of them.
	 */
	uint32_t latest_steps_ended;
	uint64_t latest_bytes;
};

enum anomaly {
	ANOMALY_LIVE_ADDRESS, /* allocated again without a free; the older block was closed */
	ANOMALY_DOUBLE_RELEASE,
	ANOMALY_OUTSIDE_HEAP,
	ANOMALY_UNKNOWN_HEAP,  /* a heap was unregistered, and which one is not certain */
	ANOMALY_REPLACED_HEAP, /* by one of another size at its address */
	ANOMALY_NESTED_HEAP,   /* so that two layers are added up */
	ANOMALIES
};

/* What a thread was doing at an event. A heap's events need only the time. */
struct moment {
	uint64_t time_ns;
	uint64_t operators_begun;
	uint32_t steps_begun;
	uint32_t steps_ended;
	struct holder_key holder;
	bool in_operator;
};

struct pool {
	struct family *family;
	uint32_t number; /* among all that its process has had */
	int32_t device;
	bool is_heap; /* has no holders, steps or accesses, and packs its blocks */

	uint64_t live_bytes;
	uint64_t live_blocks;
	uint64_t peak_bytes;
	uint64_t peak_ns;
	uint64_t peak_number;
	uint64_t allocs;
	uint64_t frees;
	uint64_t unmatched_frees;
	uint64_t first_alloc_ns;
	uint64_t last_alloc_ns;
	uint64_t failed_allocs;
	uint64_t accesses;
	uint64_t anomalies[ANOMALIES];

	/* Unless 0, the heap was sampled. Above 1, all counts but unmatched_frees are estimates. */
	uint32_t sample_period;
	uint64_t live_doubt;
	uint64_t peak_doubt;

	bool knows_reserved;
	uint64_t reserved_bytes;
	uint64_t peak_reserved_bytes;
	/* The allocator's own count, which includes blocks from before the capture. */
	bool has_own_count;
	uint64_t own_count_bytes;
	uint64_t peak_own_count_bytes;

	/* An array and hash maps from which nothing is removed, so that indexes last. */
	struct site *sites;
	struct site_group *site_groups;
	struct holder *holders;
	struct late_free *late_frees;

	struct pool_step step; /* the one in progress, unless its number is 0 */
	struct pool_step *steps;

	struct block_table *heap_blocks;
	struct range_map *mappings;
	struct block_set blocks;
	struct block_set segments; /* the heaps that it was said to lie in */

	uint64_t loose_operations; /* memory events outside any operator */
	/* The last two operations that did so, the later one first. */
	uint64_t allocating_operations[2];
	uint64_t freeing_operations[2];
	uint32_t recent_groups[POOL_RECENT_GROUPS];
	uint32_t recent_holder;
};

/* What pool_release() did, for pool_restore() to undo. */
struct release {
	struct block block;
	uint32_t steps_ended;
	bool late;
};

struct pool *pool_new(struct family *family, int32_t device, bool is_heap);
void pool_free(struct pool *pool);

/* Of block, the address, size and handle count. */
void pool_allocate(struct pool *pool, struct block *block, uint32_t stack,
		   const struct moment *moment);
/* False if no block starts at address. */
bool pool_release(struct pool *pool, uint64_t address, const struct moment *moment,
		  struct release *release);
/* Applies a plain malloc or a matched free on this exact heap. False, and idle, for all else. */
bool pool_apply_heap_call(struct pool *pool, const struct event *event);
void pool_restore(struct pool *pool, const struct release *release, uint64_t time_ns);
/* Closes the blocks that start in first..last without counting a free for each. */
void pool_release_span(struct pool *pool, uint64_t first, uint64_t last,
		       const struct moment *moment);
void pool_access(struct pool *pool, struct block *block, const struct moment *moment);

void pool_map(struct pool *pool, uint64_t address, uint64_t size, uint32_t stack,
	      const struct moment *moment);
/* Takes out what was mapped by mapped_by_ns. False if that was nothing. */
bool pool_unmap(struct pool *pool, uint64_t address, uint64_t size, uint64_t mapped_by_ns,
		const struct moment *moment);

/* Each takes over a block of an earlier capture, with its time and step, and counts no call. */
void pool_carry_block(struct pool *pool, struct block *block, uint32_t stack,
		      const struct moment *moment);
void pool_carry_mapping(struct pool *pool, struct block *block, uint32_t stack,
			const struct moment *moment);
/* For carry.c, which fills in its counts and history. */
struct site *pool_site(struct pool *pool, uint32_t stack);

void pool_set_reserved(struct pool *pool, uint64_t bytes);
void pool_set_own_count(struct pool *pool, uint64_t bytes);
void pool_begin_step(struct pool *pool, uint32_t step);
void pool_end_step(struct pool *pool);
/* Drops every block: they are gone, or what became of them is unknown. Counts and peaks stay. */
void pool_forget_blocks(struct pool *pool);
/* After that, for an exec: the new program's counts and peak start at 0. */
void pool_forget_counts(struct pool *pool);

typedef void block_visit_fn(void *context, const struct block *block);

/* In address order, but for a heap. */
void pool_visit_blocks(const struct pool *pool, block_visit_fn *visit, void *context);
uint64_t pool_bytes_at_peak(const struct pool *pool, const struct tally *tally);

static inline bool pool_is_estimated(const struct pool *pool)
{
	return period_gives_estimates(pool->sample_period);
}

/* Whether it was sampled from before the capture, and so holds earlier blocks too. */
bool pool_has_inherited(const struct pool *pool);

/* What the block adds to the totals. */
static inline struct estimate pool_weigh(const struct pool *pool, const struct block *block)
{
	return pool_is_estimated(pool) ? estimate_block(pool->sample_period, block)
				       : (struct estimate){ block->size, 1, 0 };
}

/* As estimate_error(); 0 where the figure is exact. */
uint64_t pool_live_error(const struct pool *pool);
uint64_t pool_peak_error(const struct pool *pool);
uint64_t pool_site_error(const struct pool *pool, const struct site *site);
uint64_t pool_site_error_of(const struct pool *pool, const struct site *site, double bytes);
/* The doubt of some other figure of a site, as if its blocks were the site's usual ones. */
double site_doubt_of(const struct site *site, double bytes);

/* A step leak: made in step 2 or later, and still live when the step after its own had ended. */
static inline bool block_outlived_step(const struct block *block, uint32_t steps_ended)
{
	return block->step >= 2 && steps_ended > block->step;
}

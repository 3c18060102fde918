/*
 * The part of a model that a report is asked for. A filter chooses processes, pools, sites and live
 * blocks. It changes no pool's totals, and no judgement of whether a site grows.
 */
#pragma once

#include "analysis/patterns.h"
#include "model/state.h"

/* Both ends are included. All zero admits everything. */
struct bounds {
	uint64_t min;
	uint64_t max;
	bool has_max;
};

/* All zero chooses everything. Arrays are growable ones, of which any element may match. */
struct memory_filter {
	uint32_t *pids;
	const char **pools;
	struct pattern *functions;
	struct pattern *suppressions;
	struct bounds size;
	struct bounds age_ns;
	struct bounds time_ns; /* of the allocation */
};

void memory_filter_clear(struct memory_filter *filter);
/* Logs and fails if it names a pid or a pool that the model lacks, lest a typo pass a leak check.
 */
int memory_filter_check(const struct memory_filter *filter, const struct model *model);

/* In these, filter may be NULL. */
bool memory_filter_is_active(const struct memory_filter *filter);
bool memory_filter_divides_pools(const struct memory_filter *filter);
bool memory_filter_divides_sites(const struct memory_filter *filter);
bool memory_filter_has_process(const struct memory_filter *filter, const struct process *process);
bool memory_filter_has_pool(const struct memory_filter *filter, const struct pool *pool);

/* Applies a filter to pools, and matches each frame only once. */
struct sieve;

struct sieve *sieve_new(const struct memory_filter *filter, const struct stacks *stacks);
void sieve_free(struct sieve *sieve); /* NULL is fine */
/* How many sites a suppression has taken so far, by its index. */
uint64_t sieve_suppressed_sites(const struct sieve *sieve, size_t suppression);

/* What passed, of one pool. */
struct sifted {
	const struct memory_filter *filter;
	const struct pool *pool;
	uint64_t end_ns;
	/* Both are indexed as the pool's sites. These copies count only chosen blocks as live. */
	struct site *sites;
	bool *chosen;
	struct amount left_out;
	uint64_t suppressed_bytes; /* a part of those */
};

struct sifted *sieve_sift(struct sieve *sieve, const struct pool *pool, uint64_t end_ns);
void sifted_free(struct sifted *sifted); /* NULL is fine */
/* NULL has everything. */
bool sifted_has_block(const struct sifted *sifted, const struct block *block);
/* The sizes and times of freed blocks are not kept, so a filter on those has none of them. */
bool sifted_has_freed_blocks(const struct sifted *sifted, uint32_t site);

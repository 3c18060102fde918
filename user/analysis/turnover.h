/*
 * After attaching, a cache that replaces its older entries fills a new site as fast as it empties
 * the inherited one. A sampled heap knows both, and so can tell that from a leak.
 */
#pragma once

#include "model/pool.h"

/* Of the later half of the pool's life. */
struct turnover {
	const struct pool *pool;
	uint64_t from_ns;
	double freed_bytes; /* inherited ones; 0 unless they went little by little */
	double grown_bytes;
	double doubt;
};

struct turnover turnover_of(const struct pool *pool, uint64_t end_ns);
void turnover_add_growing(struct turnover *turnover, const struct site *site);
/* Whether those sites gained no more than was freed, as far as the samples can tell. */
bool turnover_explains_growth(const struct turnover *turnover);

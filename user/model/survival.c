#include "model/survival.h"

#include "base/containers.h"
#include "base/units.h"
#include "model/pool.h"

struct search {
	const struct pool *pool;
	uint64_t early_until_ns;
	struct survival *sites;
};

static void check_block(void *context, const struct block *block)
{
	const struct search *search = context;

	if (block->time_ns <= search->early_until_ns) {
		search->sites[block->site].bytes += pool_weigh(search->pool, block).bytes;
		search->sites[block->site].windows |= 1;
	}
}

struct survival *survival_with_window(const struct pool *pool, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t early_ns = (MAX(end_ns, start_ns) - start_ns) / 3;
	size_t count = arrlenu(pool->sites);
	struct search search = { pool, start_ns + early_ns,
				 xcalloc(count, sizeof(struct survival)) };

	pool_visit_blocks(pool, check_block, &search);
	for (size_t i = 0; i < count; i++) {
		const struct survival *before = &pool->sites[i].survival;
		struct survival *site = &search.sites[i];

		site->bytes += before->bytes;
		site->seconds =
			before->seconds + (site->windows ? (float)early_ns / NS_PER_SEC : 0);
		site->windows |= before->windows << 1;
	}
	return search.sites;
}

/* A buffer that is replaced now and then outlives at most a third of the windows, by chance. */
bool survival_is_suspect(const struct survival *survival, uint64_t windows)
{
	int hits = __builtin_popcount(survival->windows);

	if (!(survival->windows & 3) || !survival->bytes || hits < (windows < 4 ? 2 : 3))
		return false;
	return hits * 3 >= (32 - __builtin_clz(survival->windows)) * 2;
}

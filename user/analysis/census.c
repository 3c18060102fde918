#include "analysis/census.h"

#include "analysis/shares.h"
#include "base/containers.h"

/* What was allocated before a step is entered as a negative amount, and holds nothing. */
static void add_entry(struct census *census, struct census_entry entry, bool earlier)
{
	if (earlier) {
		entry.allocs = -entry.allocs;
		entry.allocated_bytes = -(uint64_t)entry.allocated_bytes;
		entry.live_bytes = entry.live_blocks = entry.live_doubt = 0;
		entry.knows_reserved = false;
	}
	arrput(census->entries, entry);
}

static void add_shares(struct census *census, const struct pool *pool, enum census_kind kind,
		       bool earlier)
{
	struct share *shares = shares_of(pool, kind == CENSUS_OWNER ? SHARE_OWNER : SHARE_OPERATOR);

	array_for_each(share, shares) {
		struct census_entry entry = {
			.kind = kind,
			.pool = pool,
			.live_bytes = share->live_bytes,
			.live_blocks = share->live_blocks,
			.allocs = share->allocs,
			.allocated_bytes = share->allocated_bytes,
		};

		if (share->name) {
			entry.name = xstrdup(share->name);
			add_entry(census, entry, earlier);
		}
	}
	shares_free(shares);
}

static void add_pool(struct census *census, const struct pool *pool, bool earlier)
{
	uint64_t allocated_bytes = 0;

	array_for_each(site, pool->sites) {
		struct census_entry entry = {
			.kind = CENSUS_SITE,
			.pool = pool,
			.stack = site->key,
			.live_bytes = site->tally.live_bytes,
			.live_blocks = site->tally.live_blocks,
			.live_doubt = site->live_doubt,
			.allocs = site->tally.allocs,
			.allocated_bytes = site->tally.allocated_bytes,
		};

		add_entry(census, entry, earlier);
		allocated_bytes += site->tally.allocated_bytes;
	}
	add_shares(census, pool, CENSUS_OPERATOR, earlier);
	add_shares(census, pool, CENSUS_OWNER, earlier);
	add_entry(census,
		  (struct census_entry){
			  .kind = CENSUS_POOL,
			  .pool = pool,
			  .live_bytes = pool->live_bytes,
			  .live_blocks = pool->live_blocks,
			  .live_doubt = pool->live_doubt,
			  .allocs = pool->allocs,
			  .allocated_bytes = allocated_bytes,
			  .reserved_bytes = pool->reserved_bytes,
			  .knows_reserved = pool->knows_reserved,
		  },
		  earlier);
}

static void add_process(struct census *census, const struct process *process, bool earlier)
{
	if (census->pid && census->pid != process->pid)
		return;
	census->processes += !earlier;
	array_for_each(pool, process->pools)
		add_pool(census, *pool, earlier);
}

void census_take(struct census *census)
{
	array_for_each(process, census->model->processes)
		add_process(census, *process, false);
}

static void add_at_step(struct census pair[2], const struct process *process, bool earlier)
{
	for (int i = 0; i < 2; i++)
		if (pair[i].step == process->steps_begun)
			add_process(&pair[i], process, earlier);
}

static void step_began(void *pair, const struct process *process)
{
	add_at_step(pair, process, true);
}

static void step_ended(void *pair, const struct process *process)
{
	add_at_step(pair, process, false);
}

void census_watch_steps(struct census pair[2], struct model *model)
{
	model_observe(model, &(struct model_observer){
				     .step_began = step_began,
				     .step_ended = step_ended,
				     .context = pair,
			     });
}

void census_clear(struct census *census)
{
	array_for_each(entry, census->entries)
		free(entry->name);
	arrfree(census->entries);
}

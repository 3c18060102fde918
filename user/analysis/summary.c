#include "analysis/summary.h"

#include <string.h>

#include "base/containers.h"

uint64_t site_weight_growing(const struct site_summary *site)
{
	return site->growth.trend == TREND_GROWING ? site->site->tally.live_bytes : 0;
}

uint64_t site_weight_levelled(const struct site_summary *site)
{
	return site->growth.trend == TREND_LEVELLED ? site->site->tally.live_bytes : 0;
}

uint64_t site_weight_holding(const struct site_summary *site)
{
	return site->site->tally.live_bytes - site_weight_growing(site);
}

uint64_t site_weight_at_peak(const struct site_summary *site)
{
	return site->bytes_at_peak;
}

uint64_t site_weight_step_leaks(const struct site_summary *site)
{
	return step_leak_bytes(&site->step_leaks);
}

uint64_t site_weight_inefficient(const struct site_summary *site)
{
	uint64_t bytes = 0;

	for (int kind = 0; site->site->inefficient && kind < INEFFICIENCIES; kind++)
		bytes += site->site->inefficient[kind].bytes;
	return bytes;
}

static uint64_t site_weight_live(const struct site_summary *site)
{
	return site->site->tally.live_bytes;
}

static int compare_weights(const void *left, const void *right, void *weight_fn)
{
	const struct site_summary *a = *(void *const *)left, *b = *(void *const *)right;
	site_weight_fn *weight = weight_fn;

	return COMPARE(weight(b), weight(a))		       ?:
		       COMPARE(b->bytes_at_peak, a->bytes_at_peak) ?:
								     COMPARE(a, b);
}

static const struct site_summary **sort_sites(const struct pool_summary *pool,
					      site_weight_fn *weight, bool all)
{
	const struct site_summary **sites = NULL;

	array_for_each(site, pool->sites)
		if (all || weight(site))
			arrput(sites, site);
	if (sites)
		qsort_r(sites, arrlenu(sites), sizeof(*sites), compare_weights, weight);
	return sites;
}

const struct site_summary **summary_sites_by(const struct pool_summary *pool,
					     site_weight_fn *weight)
{
	return sort_sites(pool, weight, false);
}

static void note_age(void *context, const struct block *block)
{
	const struct pool_summary *pool = context;
	struct site_summary *site = &pool->sites[block->site];
	uint64_t age_ns = pool->end_ns - MIN(block->time_ns, pool->end_ns);

	if (site->site->key == STACK_INHERITED)
		return;
	site->oldest_ns = MAX(site->oldest_ns, age_ns);
	site->newest_ns = site->has_ages ? MIN(site->newest_ns, age_ns) : age_ns;
	site->has_ages = true;
}

static void add_site(struct pool_summary *summary, const struct site *site)
{
	const struct pool *pool = summary->pool;
	const struct process *process = pool->family->process;
	struct site_summary added = { site,
				      .bytes_at_peak = pool_bytes_at_peak(pool, &site->tally) };

	if (site->key != STACK_INHERITED)
		added.growth = growth_judge(&site->history, site->tally.live_bytes,
					    pool->first_alloc_ns, summary->end_ns);
	/* What has not grown in whole steps since the warm-up belongs to a long start. */
	if (added.growth.trend == TREND_GROWING && process->steps_ended > 2 &&
	    site->history.rose_ns < process->second_step_ns)
		added.growth.trend = TREND_LEVELLED;
	if (added.growth.trend == TREND_GROWING) {
		summary->growing_sites++;
		summary->growing_bytes += site->tally.live_bytes;
		summary->growth_bytes_per_s += added.growth.bytes_per_s;
	}
	for (int kind = 0; site->inefficient && kind < INEFFICIENCIES; kind++) {
		summary->inefficient[kind].bytes += site->inefficient[kind].bytes;
		summary->inefficient[kind].blocks += site->inefficient[kind].blocks;
	}
	arrput(summary->sites, added);
}

static struct pool_summary summarise_pool(const struct model *model, const struct pool *pool)
{
	struct pool_summary summary = {
		.pool = pool,
		.end_ns = model_pool_end_ns(model, pool),
		.losses = model_pool_losses(model, pool),
	};

	map_for_each(site, pool->sites)
		add_site(&summary, site);
	if (!summary.sites)
		return summary;
	pool_visit_blocks(pool, note_age, &summary);
	summary.ranked = sort_sites(&summary, site_weight_live, true);
	summary.step_leaks = steps_find_leaks(pool);
	array_for_each(leak, summary.step_leaks) {
		step_leak_add(&summary.step_leak_totals, &leak->totals);
		array_for_each(part, leak->sites)
			step_leak_add(&summary.sites[part->site].step_leaks, &part->totals);
	}
	return summary;
}

/* The heap leads, as mappings are mostly address space. */
static int layer_order(const struct pool *pool)
{
	return pool->is_heap ? -1 : (int)pool->family->layer;
}

static int compare_pools(const void *left, const void *right)
{
	const struct pool *a = ((const struct pool_summary *)left)->pool;
	const struct pool *b = ((const struct pool_summary *)right)->pool;
	int order = COMPARE(layer_order(a), layer_order(b));

	if (!order)
		order = strcmp(a->family->name, b->family->name);
	return order ?: COMPARE(a->device, b->device);
}

struct summary *summary_new(const struct model *model)
{
	struct summary *summary = xcalloc(1, sizeof(*summary));

	summary->model = model;
	array_for_each(process, model->processes) {
		struct process_summary added = { .process = *process };

		array_for_each(pool, (*process)->pools) {
			arrput(added.pools, summarise_pool(model, *pool));
			added.largest_pool_bytes =
				MAX(added.largest_pool_bytes, (*pool)->live_bytes);
		}
		array_sort(added.pools, compare_pools);
		arrput(summary->processes, added);
	}
	return summary;
}

void summary_free(struct summary *summary)
{
	array_for_each(process, summary->processes) {
		array_for_each(pool, process->pools) {
			arrfree(pool->sites);
			arrfree(pool->ranked);
			steps_free_leaks(pool->step_leaks);
		}
		arrfree(process->pools);
	}
	arrfree(summary->processes);
	free(summary);
}

static uint64_t leaked_bytes(const struct pool_summary *pool)
{
	uint64_t bytes = 0;

	if (pool->pool->family->closed)
		return 0;
	array_for_each(site, pool->sites)
		bytes += MAX(site_weight_growing(site), site->step_leaks.never_freed.bytes);
	return bytes;
}

uint64_t summary_leaked_bytes(const struct summary *summary)
{
	uint64_t by_layer[LAYER_FRAMEWORK + 1] = { 0 }, most = 0;

	array_for_each(process, summary->processes) {
		array_for_each(pool, process->pools) {
			by_layer[pool->pool->family->layer] += leaked_bytes(pool);
			most = MAX(most, by_layer[pool->pool->family->layer]);
		}
	}
	return most;
}

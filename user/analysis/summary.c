#include "analysis/summary.h"

#include <string.h>

#include "analysis/turnover.h"
#include "base/containers.h"
#include "base/units.h"

/* A last window this long shows growth by itself. */
#define LONG_WINDOW_NS (20 * NS_PER_SEC)

uint64_t site_weight_growing(const struct site_summary *site)
{
	if (site->suspect)
		return site->survival.bytes;
	return site->growth.trend == TREND_GROWING ? site->site->tally.live_bytes : 0;
}

uint64_t site_weight_levelled(const struct site_summary *site)
{
	return site->growth.trend == TREND_LEVELLED ? site->site->tally.live_bytes : 0;
}

uint64_t site_weight_grew_until_exit(const struct site_summary *site)
{
	return site->grew_until_exit ? site->bytes_at_peak : 0;
}

uint64_t site_weight_holding(const struct site_summary *site)
{
	return site->growth.trend == TREND_GROWING ? 0 : site->site->tally.live_bytes;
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

static uint64_t site_weight_growing_first(const struct site_summary *site)
{
	uint64_t growing = site_weight_growing(site);

	return growing ? growing | 1ULL << 63 : site_weight_live(site);
}

struct weighed_site {
	uint64_t weight;
	uint64_t bytes_at_peak;
	const struct site_summary *site;
};

static int compare_weights(const void *left, const void *right)
{
	const struct weighed_site *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return COMPARE(b->bytes_at_peak, a->bytes_at_peak) ?: COMPARE(a->site, b->site);
}

/* Most sites of a large program hold nothing, and stay in their order behind those that do. */
static const struct site_summary **sort_sites(const struct pool_summary *pool,
					      site_weight_fn *weight, bool all)
{
	const struct site_summary **sites = NULL;
	struct weighed_site *heavy = NULL;

	array_for_each(site, pool->sites) {
		struct weighed_site weighed = { weight(site), site->bytes_at_peak, site };

		if (weighed.weight || (all && site->bytes_at_peak))
			arrput(heavy, weighed);
		/* What an exec ended has no figures left. */
		else if (all && (site->site->tally.allocs || site->site->tally.live_blocks))
			arrput(sites, site);
	}
	array_sort(heavy, compare_weights);
	if (heavy)
		arrinsn(sites, 0, arrlenu(heavy));
	array_for_each(weighed, heavy)
		sites[weighed - heavy] = weighed->site;
	arrfree(heavy);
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

	if (site->site->key == STACK_INHERITED || !sifted_has_block(pool->sifted, block))
		return;
	site->oldest_ns = MAX(site->oldest_ns, age_ns);
	site->newest_ns = site->has_ages ? MIN(site->newest_ns, age_ns) : age_ns;
	site->has_ages = true;
}

/* What has not grown in whole steps since the warm-up belongs to a long start. */
static bool rose_only_in_warm_up(const struct pool *pool, const struct site *site)
{
	const struct process *process = pool->family->process;

	return process->steps_ended > 2 && site->history.rose_ns < process->second_step_ns;
}

static struct growth judge_history(const struct pool_summary *summary, const struct site *site)
{
	struct growth growth = { .trend = TREND_LEVEL };
	double grain = (double)summary->pool->sample_period * site->live_doubt /
		       MAX(site->tally.live_bytes, 1);

	if (site->key != STACK_INHERITED)
		growth = growth_judge(&site->history, site->tally.live_bytes,
				      summary->pool->first_alloc_ns, summary->end_ns, grain);
	if (growth.trend == TREND_GROWING && rose_only_in_warm_up(summary->pool, site))
		growth.trend = TREND_LEVELLED;
	if (growth.trend == TREND_GROWING && summary->replaced_bytes)
		growth.trend = TREND_LEVEL;
	return growth;
}

static uint64_t find_replaced_bytes(const struct pool_summary *summary)
{
	struct turnover turnover = turnover_of(summary->pool, summary->end_ns);

	if (!turnover.freed_bytes)
		return 0;
	array_for_each(site, summary->pool->sites)
		if (judge_history(summary, site).trend == TREND_GROWING)
			turnover_add_growing(&turnover, site);
	return turnover_explains_growth(&turnover) ? MIN(turnover.freed_bytes, 0x1p63) : 0;
}

/* Python, like any tidy program, frees on its way out what it leaked while it ran. */
static bool grew_until_exit(const struct pool_summary *summary, const struct site_summary *site)
{
	const struct pool *pool = summary->pool;

	if (!pool->family->process->ended || !family_traced_throughout(pool->family) ||
	    site->site->key == STACK_INHERITED || rose_only_in_warm_up(pool, site->site) ||
	    site->site->tally.live_bytes >= site->bytes_at_peak / 2 ||
	    pool->peak_ns < summary->end_ns - (summary->end_ns - pool->first_alloc_ns) / 3)
		return false;
	return growth_judge_earlier(&site->site->history, site->bytes_at_peak, pool->first_alloc_ns,
				    pool->peak_ns, site_doubt_of(site->site, pool->sample_period))
		       .trend == TREND_GROWING;
}

/* A site is judged by all of its blocks, and then shown with those that passed. */
static void narrow_site(const struct sifted *sifted, size_t index, struct site_summary *site)
{
	static const struct site blank;

	if (sifted->chosen[index])
		site->site = &sifted->sites[index];
	else
		*site = (struct site_summary){ .site = &blank, .growth.trend = TREND_LEVEL };
}

/* last_window, unless NULL, has each site's survival with the last window counted. */
static void add_site(struct pool_summary *summary, const struct site *site,
		     const struct survival *last_window)
{
	const struct pool *pool = summary->pool;
	struct site_summary added = {
		.site = site,
		.bytes_at_peak = pool_bytes_at_peak(pool, &site->tally),
		.survival = last_window ? last_window[site - pool->sites] : site->survival,
	};

	added.suspect = summary->judged_windows &&
			survival_is_suspect(&added.survival, summary->judged_windows);
	if (added.suspect)
		added.growth =
			(struct growth){ TREND_GROWING,
					 added.survival.bytes / MAX(added.survival.seconds, 1e-9),
					 summary->end_ns };
	else if (!summary->judged_windows ||
		 summary->end_ns >= arrlast(pool->family->windows).start_ns + LONG_WINDOW_NS)
		added.growth = judge_history(summary, site);
	added.grew_until_exit =
		added.growth.trend != TREND_GROWING && grew_until_exit(summary, &added);
	if (added.growth.trend == TREND_GROWING)
		summary->whole_growth_bytes_per_s += added.growth.bytes_per_s;
	if (summary->sifted)
		narrow_site(summary->sifted, site - pool->sites, &added);
	added.live_error = pool_site_error(pool, added.site);
	added.peak_error = pool_site_error_of(pool, site, added.bytes_at_peak);
	if (added.growth.trend == TREND_GROWING) {
		summary->growing_sites++;
		summary->growing_bytes += site_weight_growing(&added);
		summary->growing_doubt += added.suspect ? site_doubt_of(site, added.survival.bytes)
							: added.site->live_doubt;
		summary->growth_bytes_per_s += added.growth.bytes_per_s;
	}
	for (int kind = 0; site->inefficient && kind < INEFFICIENCIES; kind++) {
		summary->inefficient[kind].bytes += site->inefficient[kind].bytes;
		summary->inefficient[kind].blocks += site->inefficient[kind].blocks;
	}
	arrput(summary->sites, added);
}

/* In a window that the capture's end cut very short, every block would seem to last. */
static bool last_window_counts(const struct pool_summary *summary)
{
	const struct family *family = summary->pool->family;
	const struct window *last = &arrlast(family->windows);
	uint64_t length_ns = MAX(summary->end_ns, last->start_ns) - last->start_ns;

	return family->closed ||
	       length_ns >= MIN(NS_PER_SEC, (last[-1].end_ns - last[-1].start_ns) / 2);
}

static void add_sites(struct pool_summary *summary)
{
	const struct pool *pool = summary->pool;
	const struct window *windows = pool->family->windows;
	struct survival *last_window = NULL;

	if (arrlen(windows) > 1) {
		if (last_window_counts(summary))
			last_window = survival_with_window(pool, arrlast(windows).start_ns,
							   summary->end_ns);
		summary->judged_windows = arrlenu(windows) - !last_window;
	}
	summary->replaced_bytes = find_replaced_bytes(summary);
	arrsetcap(summary->sites, arrlenu(pool->sites));
	array_for_each(site, pool->sites)
		add_site(summary, site, last_window);
	free(last_window);
}

static struct pool_summary summarise_pool(const struct model *model, const struct pool *pool,
					  struct sieve *sieve)
{
	struct pool_summary summary = {
		.pool = pool,
		.end_ns = model_pool_end_ns(model, pool),
		.losses = model_pool_losses(model, pool),
	};

	if (sieve)
		summary.sifted = sieve_sift(sieve, pool, summary.end_ns);
	add_sites(&summary);
	if (!summary.sites)
		return summary;
	pool_visit_blocks(pool, note_age, &summary);
	summary.ranked =
		sort_sites(&summary,
			   family_traced_throughout(pool->family) ? site_weight_live
								  : site_weight_growing_first,
			   true);
	summary.step_leaks = steps_find_leaks(pool, summary.sifted);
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

struct summary *summary_new_filtered(const struct model *model, const struct memory_filter *filter)
{
	struct summary *summary = xcalloc(1, sizeof(*summary));

	summary->model = model;
	summary->filter = memory_filter_is_active(filter) ? filter : NULL;
	if (memory_filter_divides_pools(filter))
		summary->sieve = sieve_new(filter, model->stacks);
	array_for_each(process, model->processes) {
		struct process_summary added = { .process = *process };

		array_for_each(pool, (*process)->pools) {
			if (!memory_filter_has_pool(filter, *pool)) {
				arrput(summary->left_out_pools, *pool);
				continue;
			}
			arrput(added.pools, summarise_pool(model, *pool, summary->sieve));
			if ((*pool)->family->layer != LAYER_MAPPING)
				added.largest_pool_bytes =
					MAX(added.largest_pool_bytes, (*pool)->live_bytes);
		}
		array_sort(added.pools, compare_pools);
		if (added.pools || memory_filter_has_process(filter, *process))
			arrput(summary->processes, added);
	}
	return summary;
}

struct summary *summary_new(const struct model *model)
{
	return summary_new_filtered(model, NULL);
}

void summary_free(struct summary *summary)
{
	array_for_each(process, summary->processes) {
		array_for_each(pool, process->pools) {
			arrfree(pool->sites);
			arrfree(pool->ranked);
			sifted_free(pool->sifted);
			steps_free_leaks(pool->step_leaks);
		}
		arrfree(process->pools);
	}
	arrfree(summary->processes);
	arrfree(summary->left_out_pools);
	sieve_free(summary->sieve);
	free(summary);
}

static uint64_t leaked_bytes(const struct pool_summary *pool, bool at_least)
{
	uint64_t bytes = 0;

	if (!family_traced_throughout(pool->pool->family))
		return 0;
	array_for_each(site, pool->sites)
		bytes += MAX(site_weight_growing(site), site->step_leaks.never_freed.bytes) +
			 site->step_leaks.teardown_bytes;
	return at_least ? bytes - MIN(bytes, estimate_error(pool->pool->sample_period,
							    pool->growing_doubt))
			: bytes;
}

static uint64_t most_leaked_bytes(const struct summary *summary, bool at_least)
{
	uint64_t by_layer[LAYER_RESIDENT + 1] = { 0 }, most = 0;
	struct {
		const char *key;
		uint64_t value;
	} *by_name = NULL;

	array_for_each(process, summary->processes) {
		array_for_each(pool, process->pools) {
			const struct family *family = pool->pool->family;
			uint64_t bytes = leaked_bytes(pool, at_least);

			if (family->layer == LAYER_FRAMEWORK) {
				bytes += shget(by_name, family->name);
				shput(by_name, family->name, bytes);
			} else {
				bytes = by_layer[family->layer] += bytes;
			}
			most = MAX(most, bytes);
		}
	}
	shfree(by_name);
	return most;
}

uint64_t summary_leaked_bytes(const struct summary *summary)
{
	return most_leaked_bytes(summary, false);
}

uint64_t summary_least_leaked_bytes(const struct summary *summary)
{
	return most_leaked_bytes(summary, true);
}

/* The page's pools: their totals, their chief sites and their steps. */
#include "output/html_parts.h"

#include "base/containers.h"
#include "output/layout.h"
#include "output/stack_text.h"
#include "output/wording.h"

/* For each measure. An address map has a letter for each listed site. */
#define MAJOR_SITES 12
#define MINOR_SITES 3
#define MAJOR_STEPS 1000
#define MINOR_STEPS 100

static uint64_t weigh_leaked(const struct site_summary *site)
{
	return MAX(site_weight_growing(site), site->step_leaks.never_freed.bytes);
}

static uint64_t weigh_live(const struct site_summary *site)
{
	return site->site->tally.live_bytes;
}

static uint64_t weigh_allocated(const struct site_summary *site)
{
	return site->site->tally.allocated_bytes;
}

site_weight_fn *const html_measures[MEASURES] = {
	[MEASURE_LEAKED] = weigh_leaked,
	[MEASURE_LIVE] = weigh_live,
	[MEASURE_AT_PEAK] = site_weight_at_peak,
	[MEASURE_ALLOCATED] = weigh_allocated,
};

static void add_stack_text(cJSON *json, const struct stacks *stacks, uint32_t stack)
{
	size_t size;
	char *text;
	FILE *out = xchecked(open_memstream(&text, &size));

	stack_text_print(stacks, stack, false, 0, out);
	fclose(out);
	json_add_text(json, "stack", text);
	free(text);
}

/* One for each measure. */
static void add_errors(cJSON *json, const struct pool *pool, const struct site_summary *site)
{
	cJSON *errors = cJSON_AddArrayToObject(json, "errors");

	for (int measure = 0; measure < MEASURES; measure++) {
		uint64_t bytes = html_measures[measure](site);

		html_append_u64(errors, bytes == weigh_live(site)
						? site->live_error
						: pool_site_error_of(pool, site->site, bytes));
	}
}

static void add_site(cJSON *json, const struct pool *pool, const struct stacks *stacks,
		     const struct site_summary *site)
{
	cJSON *bytes = cJSON_AddArrayToObject(json, "bytes");

	for (int measure = 0; measure < MEASURES; measure++)
		html_append_u64(bytes, html_measures[measure](site));
	if (pool_is_estimated(pool))
		add_errors(json, pool, site);
	html_add_text(json, "label", stack_text_label(stacks, site->site->key).text);
	add_stack_text(json, stacks, site->site->key);
	json_add_u64(json, "live_blocks", site->site->tally.live_blocks);
	json_add_u64(json, "allocs", site->site->tally.allocs);
	if (site->has_ages)
		json_add_u64(json, "oldest_ns", site->oldest_ns);
	if (site->growth.trend == TREND_GROWING)
		cJSON_AddNumberToObject(json, "growth_bytes_per_s", site->growth.bytes_per_s);
	else if (site->growth.trend == TREND_LEVELLED)
		json_add_u64(json, "grew_until_ns", site->growth.until_ns);
	json_add_u64(json, "step_leak_bytes", site_weight_step_leaks(site));
}

static bool is_listed(const struct html_pool *pool, uint32_t stack)
{
	array_for_each(listed, pool->listed_stacks)
		if (*listed == stack)
			return true;
	return false;
}

static void add_sites(struct html_pool *pool, const struct stacks *stacks)
{
	cJSON *list = cJSON_AddArrayToObject(pool->json, "sites");
	size_t most = pool->major ? MAJOR_SITES : MINOR_SITES;

	json_add_u64(pool->json, "sites_a_measure", most);
	for (int measure = 0; measure < MEASURES; measure++) {
		const struct site_summary **sites =
			summary_sites_by(pool->summary, html_measures[measure]);

		for (size_t i = 0; i < MIN(arrlenu(sites), most); i++) {
			if (is_listed(pool, sites[i]->site->key))
				continue;
			arrput(pool->listed_stacks, sites[i]->site->key);
			add_site(json_append_object(list), pool->summary->pool, stacks, sites[i]);
		}
		arrfree(sites);
	}
}

/* Of many steps, the first and the last ones. */
static void add_steps(const struct html_pool *pool)
{
	const struct step_leak *leaks = pool->summary->step_leaks;
	const struct pool_step *steps = pool->summary->pool->steps;
	size_t count = arrlenu(steps), half = (pool->major ? MAJOR_STEPS : MINOR_STEPS) / 2,
	       next = 0;
	cJSON *list = cJSON_AddArrayToObject(pool->json, "steps");

	json_add_u64(pool->json, "step_count", count);
	for (size_t i = 0; i < count; i++) {
		cJSON *row;

		while (next < arrlenu(leaks) && leaks[next].step < steps[i].step)
			next++;
		if (i >= half && count - i > half)
			continue;
		row = xchecked(cJSON_CreateArray());
		cJSON_AddItemToArray(list, row);
		html_append_u64(row, steps[i].step);
		html_append_u64(row, steps[i].start_bytes);
		html_append_u64(row, steps[i].end_bytes);
		html_append_u64(row, steps[i].min_bytes);
		html_append_u64(row, steps[i].max_bytes);
		if (next < arrlenu(leaks) && leaks[next].step == steps[i].step) {
			html_append_u64(row, leaks[next].totals.never_freed.bytes);
			html_append_u64(row, leaks[next].totals.freed_later.bytes);
		}
	}
}

static void add_caveat(cJSON *caveats, struct words words)
{
	cJSON_AddItemToArray(caveats, cJSON_CreateString(words.text));
}

static void add_caveats(const struct html_pool *html)
{
	cJSON *caveats = cJSON_AddArrayToObject(html->json, "caveats");
	const struct pool_summary *summary = html->summary;
	const struct family *family = summary->pool->family;

	if (loss_counts_of_events(&summary->losses))
		add_caveat(
			caveats,
			words_of(
				"%s, so these figures may be wrong; a lost free looks like a leak.",
				wording_losses(&summary->losses).text));
	if (!family_traced_throughout(family))
		add_caveat(
			caveats,
			words_of(
				"Traced in %s. Live figures are of the last, from %s to %s; a block that was live when a window ended is no leak.",
				layout_count_of(arrlenu(family->windows), "window").text,
				units_duration(arrlast(family->windows).start_ns).text,
				units_duration(summary->end_ns).text));
}

static const char *meaning_of(const struct pool *pool)
{
	if (pool->family->layer == LAYER_MAPPING)
		return "Mappings are address space, not resident memory.";
	if (pool->family->layer == LAYER_RESIDENT)
		return "Pages count for the code that first touched them, which need not be what keeps them.";
	return NULL;
}

static void add_pool(struct html_pool *html, const struct stacks *stacks)
{
	const struct pool *pool = html->summary->pool;
	const struct process *process = pool->family->process;
	cJSON *json = html->json, *totals = cJSON_AddArrayToObject(json, "bytes");

	for (int measure = 0; measure < MEASURES; measure++)
		html_append_u64(totals, html->totals[measure]);
	html_add_text(json, "name", wording_pool(pool).text);
	html_add_text(json, "process", wording_process(process).text);
	json_add_u64(json, "process_index", process->index);
	json_add_text(json, "meaning", meaning_of(pool));
	if (pool_is_estimated(pool)) {
		html_add_text(
			json, "sampling",
			words_of("The heap %s.", wording_sampling(pool->sample_period).text).text);
		json_add_u64(json, "live_error", pool_live_error(pool));
		json_add_u64(json, "peak_error", pool_peak_error(pool));
	}
	cJSON_AddBoolToObject(json, "has_all_blocks",
			      process->from_birth || pool_has_inherited(pool));
	cJSON_AddBoolToObject(json, "judged_by_windows", html->summary->judged_windows > 0);
	json_add_u64(json, "end_ns", html->summary->end_ns);
	json_add_u64(json, "peak_bytes", pool->peak_bytes);
	json_add_u64(json, "peak_ns", pool->peak_ns);
	if (pool->knows_reserved)
		json_add_u64(json, "reserved_bytes", pool->reserved_bytes);
	add_caveats(html);
	add_sites(html, stacks);
	add_steps(html);
	html->maps = cJSON_AddArrayToObject(json, "maps");
}

/* Leaks first, then size; mappings after real memory, since they are mostly address space. */
static int compare_pools(const void *left, const void *right)
{
	const struct html_pool *a = left, *b = right;
	const struct pool *first = a->summary->pool, *second = b->summary->pool;
	int order = COMPARE(b->totals[MEASURE_LEAKED], a->totals[MEASURE_LEAKED]);

	order = order
			?: COMPARE(first->family->layer == LAYER_MAPPING,
				   second->family->layer == LAYER_MAPPING);
	order = order ?: COMPARE(second->peak_bytes, first->peak_bytes);
	return order ?: COMPARE(first->family->process->index, second->family->process->index);
}

static void consider(struct html_page *page, const struct pool_summary *summary)
{
	struct html_pool pool = { .summary = summary };

	array_for_each(site, summary->sites)
		for (int measure = 0; measure < MEASURES; measure++)
			pool.totals[measure] += html_measures[measure](site);
	if (summary->sites || summary->pool->peak_reserved_bytes)
		arrput(page->pools, pool);
}

void html_add_pools(struct html_page *page, const struct summary *summary)
{
	cJSON *list = cJSON_AddArrayToObject(page->json, "pools");

	array_for_each(process, summary->processes)
		array_for_each(pool, process->pools)
			consider(page, pool);
	array_sort(page->pools, compare_pools);
	json_add_u64(page->json, "pool_count", arrlenu(page->pools));
	if (arrlenu(page->pools) > HTML_MAX_POOLS)
		arrsetlen(page->pools, (size_t)HTML_MAX_POOLS);
	array_for_each(pool, page->pools) {
		pool->major = pool - page->pools < HTML_MAJOR_POOLS;
		pool->json = json_append_object(list);
		add_pool(pool, page->model->stacks);
	}
}

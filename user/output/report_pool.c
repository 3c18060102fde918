/* One pool in the text report: its sites, its peak, its steps and its waste. */
#include "output/report_sections.h"

#include "analysis/fragmentation.h"
#include "analysis/shares.h"
#include "base/containers.h"
#include "output/layout.h"
#include "output/stack_text.h"
#include "output/wording.h"

#define LEAD	     "    "
#define INDENT	     4
#define STACK_INDENT 8
/* Past a few sites, a brief report lists only those with this share of the list's largest. */
#define FEW_SITES    5
#define SLIGHT_SHARE 0.01
/* Where the peak is not this far above the end, the live sites already say who held it. */
#define DISTINCT_PEAK 1.1

typedef struct words describe_fn(const struct site_summary *site);

static size_t count_shown(const struct text_report *report, const struct site_summary **sites,
			  site_weight_fn *weight, size_t most)
{
	size_t shown = 0;

	while (shown < MIN(arrlenu(sites), most) &&
	       (!report->brief || shown < FEW_SITES ||
		weight(sites[shown]) >= SLIGHT_SHARE * weight(sites[0])))
		shown++;
	return shown;
}

/* Returns how many it listed. */
static size_t print_sites(const struct text_report *report, const struct pool_summary *pool,
			  const char *title, site_weight_fn *weight, describe_fn *describe,
			  size_t most)
{
	const struct site_summary **sites = summary_sites_by(pool, weight);
	size_t shown = count_shown(report, sites, weight, most);
	uint64_t rest = 0;

	if (sites)
		layout_heading(report->out, 2, "%s: %s", wording_pool(pool->pool).text, title);
	for (size_t i = 0; sites && i < shown; i++) {
		layout_paragraph(report->out, words_of(" %4zu.  ", i + 1).text, "%s",
				 describe(sites[i]).text);
		stack_text_print(report->model->stacks, sites[i]->site->key, report->full_stacks,
				 STACK_INDENT + 2, report->out);
	}
	for (size_t i = shown; i < arrlenu(sites); i++)
		rest += weight(sites[i]);
	if (rest)
		fprintf(report->out, LEAD "%s%s in %s\n",
			pool_is_estimated(pool->pool) ? "about " : "", units_bytes(rest).text,
			layout_count_of(arrlenu(sites) - shown, "more site").text);
	arrfree(sites);
	return shown;
}

static struct words describe_ages(const struct site_summary *site)
{
	struct units_text oldest = units_duration(site->oldest_ns);
	struct units_text newest = units_duration(site->newest_ns);

	if (!site->has_ages)
		return words_of("of unknown age");
	if (strcmp(oldest.text, newest.text) == 0)
		return words_of("%s old", oldest.text);
	return words_of("%s to %s old", newest.text, oldest.text);
}

static struct words describe_live(const struct site_summary *site)
{
	const struct tally *tally = &site->site->tally;
	struct words trend = { "" };

	if (site->growth.trend == TREND_GROWING)
		trend = words_of(", growing by %s/s", units_bytes(site->growth.bytes_per_s).text);
	else if (site->growth.trend == TREND_LEVELLED)
		trend = words_of(", grew until %s", units_duration(site->growth.until_ns).text);
	return words_of(
		"%s in %s%s%s, %s%s", wording_estimate(tally->live_bytes, site->live_error).text,
		site->live_error ? "about " : "", layout_count_of(tally->live_blocks, "block").text,
		tally->allocs > tally->live_blocks
			? words_of(" of %s allocated", units_count(tally->allocs).text).text
			: "",
		describe_ages(site).text, trend.text);
}

static struct words describe_growing(const struct site_summary *site)
{
	if (!site->suspect)
		return describe_live(site);
	return words_of("%s/s while traced: %s of early blocks outlived %d recent windows",
			units_bytes(site->growth.bytes_per_s).text,
			units_bytes(site->survival.bytes).text,
			__builtin_popcount(site->survival.windows));
}

static struct words describe_step_leaks(const struct site_summary *site)
{
	return words_of("%s in %s, %s", units_bytes(step_leak_bytes(&site->step_leaks)).text,
			layout_count_of(step_leak_blocks(&site->step_leaks), "block").text,
			wording_fate(&site->step_leaks).text);
}

/* A growable array. */
static uint32_t *stacks_of(const struct site_summary **sites, size_t count)
{
	uint32_t *stacks = NULL;

	for (size_t i = 0; sites && i < count; i++)
		arrput(stacks, sites[i]->site->key);
	return stacks;
}

static void add_label(const struct text_report *report, struct grid *grid, const uint32_t *stacks,
		      size_t row)
{
	grid_cell(grid, "%s",
		  stack_text_label_among(report->model->stacks, stacks, arrlenu(stacks), row).text);
}

static void print_peak(const struct text_report *report, const struct pool_summary *summary)
{
	const struct site_summary **sites = summary_sites_by(summary, site_weight_at_peak);
	size_t shown = count_shown(report, sites, site_weight_at_peak,
				   report->brief ? FEW_SITES : report->top);
	struct grid *grid = grid_new("AT PEAK|ERROR|SHARE|LIVE|<SITE");
	uint32_t *stacks = stacks_of(sites, shown);
	const struct pool *pool = summary->pool;

	layout_heading(report->out, 2, "%s: who held the peak of %s, at %s",
		       wording_pool(pool).text,
		       wording_estimate(pool->peak_bytes, pool_peak_error(pool)).text,
		       units_duration(pool->peak_ns).text);
	for (size_t i = 0; sites && i < shown; i++) {
		grid_bytes(grid, sites[i]->bytes_at_peak);
		grid_cell(grid, "%s", wording_error(sites[i]->peak_error).text);
		grid_cell(grid, "%.0f%%", 100.0 * sites[i]->bytes_at_peak / pool->peak_bytes);
		grid_bytes(grid, sites[i]->site->tally.live_bytes);
		add_label(report, grid, stacks, i);
	}
	grid_print(grid, INDENT, report->out);
	arrfree(stacks);
	arrfree(sites);
}

static void print_shares(const struct text_report *report, const struct pool *pool,
			 enum share_kind kind)
{
	static const char *const nouns[SHARE_KINDS] = {
		"owner (the ranges open at allocation)",
		"operator",
		"driver module",
	};
	struct share *shares = shares_of(pool, kind);
	struct grid *grid = grid_new("AT PEAK|LIVE|BLOCKS|ALLOCATED|STEP LEAKS|<NAME");

	if (shares)
		layout_heading(report->out, 2, "%s: by %s", wording_pool(pool).text, nouns[kind]);
	for (size_t i = 0; i < MIN(arrlenu(shares), report->top); i++) {
		grid_bytes(grid, shares[i].bytes_at_peak);
		grid_bytes(grid, shares[i].live_bytes);
		grid_count(grid, shares[i].live_blocks);
		grid_bytes(grid, shares[i].allocated_bytes);
		grid_cell(grid, "%s",
			  shares[i].step_leak_bytes ? units_bytes(shares[i].step_leak_bytes).text
						    : "-");
		grid_cell(grid, "%.200s", shares[i].name ?: "(none)");
	}
	grid_print(grid, INDENT, report->out);
	if (arrlenu(shares) > report->top)
		fprintf(report->out, LEAD "and %zu more\n", arrlenu(shares) - report->top);
	shares_free(shares);
}

static void add_step_row(struct grid *grid, const struct pool_step *step,
			 const struct step_leak *leak)
{
	grid_count(grid, step->step);
	grid_bytes(grid, step->end_bytes);
	grid_cell(grid, "%s",
		  layout_signed_bytes((double)step->end_bytes - step->start_bytes).text);
	grid_bytes(grid, step->min_bytes);
	grid_bytes(grid, step->max_bytes);
	grid_cell(grid, "%.0f%%", 100 * step_fluctuation_ratio(step));
	grid_cell(grid, "%s", leak ? units_bytes(step_leak_bytes(&leak->totals)).text : "-");
}

/* Of many steps, the first and the last ones. */
static void print_step_table(const struct text_report *report, const struct pool_summary *pool)
{
	struct grid *grid = grid_new("STEP|AT END|BALANCE|LOWEST|HIGHEST|LOW/HIGH|LEAKED");
	size_t count = arrlenu(pool->pool->steps), next_leak = 0, leaks = arrlenu(pool->step_leaks);

	for (size_t i = 0; i < count; i++) {
		const struct pool_step *step = &pool->pool->steps[i];
		const struct step_leak *leak = NULL;

		for (; next_leak < leaks && pool->step_leaks[next_leak].step <= step->step;
		     next_leak++)
			leak = &pool->step_leaks[next_leak];
		if (i < report->top / 2 || count - i <= report->top - report->top / 2)
			add_step_row(grid, step, leak && leak->step == step->step ? leak : NULL);
	}
	grid_print(grid, INDENT, report->out);
}

static void print_steps(const struct text_report *report, const struct pool_summary *pool)
{
	struct step_balance balance = steps_balance(pool->pool);
	size_t count = arrlenu(pool->pool->steps);

	if (!balance.steps ||
	    (!balance.unbalanced_steps && step_fluctuation_ratio(balance.widest) == 1))
		return;
	layout_heading(report->out, 2, "%s: %s%s", wording_pool(pool->pool).text,
		       layout_count_of(count, "step").text,
		       count > report->top ? ", of which these are the first and the last" : "");
	print_step_table(report, pool);
	layout_paragraph(
		report->out, LEAD,
		"From step 2 on, %s of %s ended at another level than they began, %s in all. Step %u fluctuated most (its low was %.0f%% of its high), and step %u least (%.0f%%).",
		units_count(balance.unbalanced_steps).text, units_count(balance.steps).text,
		layout_signed_bytes(balance.net_bytes).text, balance.widest->step,
		100 * step_fluctuation_ratio(balance.widest), balance.steadiest->step,
		100 * step_fluctuation_ratio(balance.steadiest));
}

static void print_inefficiencies(const struct text_report *report, const struct pool_summary *pool)
{
	const struct site_summary **sites = summary_sites_by(pool, site_weight_inefficient);
	size_t shown = count_shown(report, sites, site_weight_inefficient, report->top);
	struct grid *grid = grid_new("ALLOCATED EARLY|FREED LATE|LAY IDLE|<SITE");
	uint32_t *stacks = stacks_of(sites, shown);

	if (sites)
		layout_heading(report->out, 2, "%s: held while not in use (bytes, and blocks)",
			       wording_pool(pool->pool).text);
	for (size_t i = 0; sites && i < shown; i++) {
		for (int kind = 0; kind < INEFFICIENCIES; kind++) {
			const struct amount *amount = &sites[i]->site->inefficient[kind];

			if (amount->blocks)
				grid_cell(grid, "%s (%s)", units_bytes(amount->bytes).text,
					  units_count(amount->blocks).text);
			else
				grid_cell(grid, "-");
		}
		add_label(report, grid, stacks, i);
	}
	grid_print(grid, INDENT, report->out);
	arrfree(stacks);
	arrfree(sites);
}

static void print_fragmentation(const struct text_report *report, const struct pool *pool)
{
	struct fragmentation measured;

	if (!fragmentation_measure(pool, &measured))
		return;
	layout_heading(report->out, 2, "%s: fragmentation", wording_pool(pool).text);
	layout_paragraph(
		report->out, LEAD, "%s of the %s in %s%s is free; the largest free gap is %s.",
		units_bytes(measured.free_bytes).text, units_bytes(measured.segment_bytes).text,
		layout_count_of(measured.segments, "segment").text,
		measured.inside ? words_of(" (the blocks of %s that it lies in)",
					   wording_pool(measured.inside).text)
					  .text
				: "",
		units_bytes(measured.largest_gap_bytes).text);
}

void report_pool_print(const struct text_report *report, const struct pool_summary *summary)
{
	const struct pool *pool = summary->pool;
	const char *doubt = loss_counts_of_events(&summary->losses) ? " (events were lost)" : "";
	const char *noun = pool->family->layer == LAYER_RESIDENT ? "first touches" : "sites";
	/* Level mappings are mostly stacks and arenas, and a window's other blocks work in hand. */
	bool minor =
		report->brief && (pool->family->layer == LAYER_MAPPING || summary->judged_windows);
	size_t listed, few = (report->top + 1) / 3 ?: 1;

	if (summary->step_leaks)
		print_sites(
			report, summary,
			words_of("leaks from %s%s", wording_steps(summary->step_leaks).text, doubt)
				.text,
			site_weight_step_leaks, describe_step_leaks, report->top);
	listed = print_sites(report, summary,
			     words_of("%s%s",
				      summary->judged_windows
					      ? "suspects"
					      : words_of("%s that kept growing", noun).text,
				      doubt)
				     .text,
			     site_weight_growing, describe_growing, report->top);
	print_sites(report, summary,
		    words_of("%s%s that hold memory%s%s", listed ? "other " : "", noun,
			     summary->judged_windows ? " from the last window" : "", doubt)
			    .text,
		    site_weight_holding, describe_live,
		    minor ? few : MAX(report->top - listed, few));
	if (!minor && pool->peak_bytes > DISTINCT_PEAK * pool->live_bytes)
		print_peak(report, summary);
	/* These cannot be divided as a filter divides the pool. */
	if (!summary->sifted) {
		for (int kind = 0; kind < SHARE_KINDS; kind++)
			print_shares(report, pool, kind);
		print_fragmentation(report, pool);
		print_steps(report, summary);
	}
	print_inefficiencies(report, summary);
}

static void print_blocks(const struct text_report *report, const struct failure *failure,
			 const struct pool *pool, const char *title, const struct block *blocks)
{
	struct grid *grid = grid_new(words_of("%s|AGE|STEP|<SITE", title).text);

	for (size_t i = 0; i < MIN(arrlenu(blocks), report->top); i++) {
		uint32_t stack = pool->sites[blocks[i].site].key;
		uint64_t age_ns = failure->time_ns - MIN(blocks[i].time_ns, failure->time_ns);

		grid_bytes(grid, blocks[i].size);
		grid_cell(grid, "%s", stack == STACK_INHERITED ? "-" : units_duration(age_ns).text);
		grid_cell(grid, "%s", blocks[i].step ? units_count(blocks[i].step).text : "-");
		grid_cell(grid, "%s", stack_text_label(report->model->stacks, stack).text);
	}
	grid_print(grid, STACK_INDENT, report->out);
}

void report_failure_print(const struct text_report *report, const struct failure *failure)
{
	layout_heading(report->out, 2, "%s: failed to allocate %s at %s%s (%s in all)",
		       wording_pool(failure->pool).text, units_bytes(failure->size).text,
		       units_duration(failure->time_ns).text,
		       failure->step ? words_of(", in step %u", failure->step).text : "",
		       layout_count_of(failure->pool->failed_allocs, "failure").text);
	stack_text_print(report->model->stacks, failure->stack, report->full_stacks, STACK_INDENT,
			 report->out);
	array_for_each(snapshot, failure->pools) {
		layout_paragraph(report->out, LEAD, "%s then held %s in %s%s.",
				 wording_pool(snapshot->pool).text,
				 units_bytes(snapshot->live_bytes).text,
				 layout_count_of(snapshot->live_blocks, "block").text,
				 snapshot->knows_reserved
					 ? words_of(", and had %s reserved",
						    units_bytes(snapshot->reserved_bytes).text)
						   .text
					 : "");
		print_blocks(report, failure, snapshot->pool, "LARGEST", snapshot->largest);
		print_blocks(report, failure, snapshot->pool, " NEWEST", snapshot->newest);
	}
}

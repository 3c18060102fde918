/* What the capture shows, in sentences, the gravest first. */
#include "output/report_sections.h"

#include <math.h>
#include <signal.h>

#include "analysis/residency.h"
#include "analysis/shares.h"
#include "base/containers.h"
#include "output/layout.h"
#include "output/stack_text.h"
#include "output/wording.h"

#define BULLET "  * "

typedef uint64_t pool_weight_fn(const struct pool_summary *pool);
typedef void pool_finding_fn(const struct text_report *report, const struct pool_summary *pool);

static struct words subject_of(const struct pool_summary *pool)
{
	return words_of("%s of %s", wording_pool(pool->pool).text,
			wording_process(pool->pool->family->process).text);
}

/* For sentences whose figures are sums over sites. */
static struct words part_of(const struct pool_summary *pool)
{
	return words_of("%s%s", subject_of(pool).text, pool->sifted ? ", as filtered," : "");
}

/* The pool must have a site of some weight. */
static struct site_summary heaviest_site(const struct pool_summary *pool, site_weight_fn *weight)
{
	const struct site_summary *heaviest = pool->sites;

	array_for_each(site, pool->sites)
		if (weight(site) > weight(heaviest))
			heaviest = site;
	return *heaviest;
}

static struct stack_label label_of(const struct text_report *report,
				   const struct site_summary *site)
{
	return stack_text_label(report->model->stacks, site->site->key);
}

static struct words live_of(const struct site_summary *site)
{
	return wording_estimate(site->site->tally.live_bytes, site->live_error);
}

static struct words peak_of(const struct pool_summary *pool)
{
	return wording_estimate(pool->pool->peak_bytes, pool_peak_error(pool->pool));
}

/* To follow "site". */
static const char *that_passed(const struct pool_summary *pool)
{
	return pool->sifted ? " that passed the filter" : "";
}

static struct words doubts_about(const struct pool_summary *pool)
{
	uint64_t lost = loss_counts_of_events(&pool->losses);

	if (lost)
		return words_of(
			" This is in doubt: %s of this pool may be missing, and a lost free looks like a leak.",
			layout_count_of(lost, "event").text);
	if (!family_traced_throughout(pool->pool->family) && !pool->judged_windows)
		return words_of(" This is of one traced window; later frees were not seen.");
	if (pool->pool->family->layer == LAYER_RESIDENT)
		return words_of(
			" That is who first touched the memory, which need not be who leaked it.");
	return words_of("%s", "");
}

static uint64_t weigh_growth(const struct pool_summary *pool)
{
	return pool->growing_bytes;
}

static void tell_suspects(const struct text_report *report, const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_growing);

	layout_paragraph(
		report->out, BULLET,
		"%s has %s, whose early blocks outlived their window again and again: %s/s while traced. The first is %s, with %s/s. Blocks that merely live longer than a window look the same.%s",
		part_of(pool).text, layout_count_of(pool->growing_sites, "suspect site").text,
		units_bytes(pool->growth_bytes_per_s).text, label_of(report, &site).text,
		units_bytes(site.growth.bytes_per_s).text, doubts_about(pool).text);
}

static void tell_growth(const struct text_report *report, const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_growing);
	struct words where =
		words_of("%s holds %s", label_of(report, &site).text, live_of(&site).text);

	if (site.suspect) {
		tell_suspects(report, pool);
		return;
	}
	if (pool->growing_sites > 1)
		where = words_of("%s hold %s; the largest, %s, holds %s",
				 layout_count_of(pool->growing_sites, "growing site").text,
				 wording_estimate(pool->growing_bytes,
						  estimate_error(pool->pool->sample_period,
								 pool->growing_doubt))
					 .text,
				 label_of(report, &site).text, live_of(&site).text);
	layout_paragraph(report->out, BULLET, "%s kept growing, by %s%s/s: %s.%s",
			 part_of(pool).text, pool_is_estimated(pool->pool) ? "about " : "",
			 units_bytes(pool->growth_bytes_per_s).text, where.text,
			 doubts_about(pool).text);
}

static uint64_t weigh_turnover(const struct pool_summary *pool)
{
	return pool->replaced_bytes;
}

static void tell_turnover(const struct text_report *report, const struct pool_summary *pool)
{
	layout_paragraph(
		report->out, BULLET,
		"%s is replacing blocks from before the capture: about %s of them went in its later half, and other sites gained about as much or less. A leak could hide there; a longer capture would tell.",
		subject_of(pool).text, units_bytes(pool->replaced_bytes).text);
}

static uint64_t weigh_step_leaks(const struct pool_summary *pool)
{
	return step_leak_bytes(&pool->step_leak_totals);
}

/* Names the owner or the operator that made most of a pool's step leaks, if one did. */
static struct words main_share(const struct pool_summary *pool, enum share_kind kind,
			       const char *noun)
{
	struct share *shares = pool->sifted ? NULL : shares_of(pool->pool, kind);
	struct words words = { "" };

	array_for_each(share, shares)
		if (share->name && share->step_leak_bytes > weigh_step_leaks(pool) / 2)
			words = words_of(" %s %s %.150s.",
					 share->step_leak_bytes == weigh_step_leaks(pool) ? "All"
											  : "Most",
					 noun, share->name);
	shares_free(shares);
	return words;
}

static void tell_step_leaks(const struct text_report *report, const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_step_leaks);

	layout_paragraph(
		report->out, BULLET,
		"%s leaks across steps: %s from %s outlived the following step (%s). The largest site is %s, with %s.%s%s%s",
		part_of(pool).text, units_bytes(weigh_step_leaks(pool)).text,
		wording_steps(pool->step_leaks).text, wording_fate(&pool->step_leak_totals).text,
		label_of(report, &site).text, units_bytes(site_weight_step_leaks(&site)).text,
		main_share(pool, SHARE_OWNER, "of it was allocated in the range").text,
		main_share(pool, SHARE_OPERATOR, "of it was allocated by").text,
		doubts_about(pool).text);
}

/* Told only where it is a fair part of the peak. */
static uint64_t weigh_growth_until_exit(const struct pool_summary *pool)
{
	uint64_t bytes = 0;

	array_for_each(site, pool->sites)
		bytes += site_weight_grew_until_exit(site);
	return bytes >= pool->pool->peak_bytes / 10 ? bytes : 0;
}

static void tell_growth_until_exit(const struct text_report *report,
				   const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_grew_until_exit);

	layout_paragraph(
		report->out, BULLET,
		"%s kept growing until shortly before the exit, and was freed on the way out. Of its peak of %s, growing sites%s held %s; the largest, %s, held %s. `tideline report --at %.3fs` shows that moment.%s",
		subject_of(pool).text, peak_of(pool).text, that_passed(pool),
		units_bytes(weigh_growth_until_exit(pool)).text, label_of(report, &site).text,
		wording_estimate(site.bytes_at_peak, site.peak_error).text,
		floor((double)pool->pool->peak_ns / NS_PER_MS) / 1000, doubts_about(pool).text);
}

static uint64_t weigh_anomalies(const struct pool_summary *pool)
{
	return pool->pool->anomalies[ANOMALY_DOUBLE_RELEASE] +
	       pool->pool->anomalies[ANOMALY_OUTSIDE_HEAP];
}

static void tell_anomalies(const struct text_report *report, const struct pool_summary *pool)
{
	uint64_t doubles = pool->pool->anomalies[ANOMALY_DOUBLE_RELEASE];
	uint64_t strays = pool->pool->anomalies[ANOMALY_OUTSIDE_HEAP];

	layout_paragraph(report->out, BULLET, "%s may be misused: it saw %s%s%s%s.",
			 subject_of(pool).text,
			 doubles ? layout_count_of(doubles, "double release").text : "",
			 doubles && strays ? ", and " : "",
			 strays ? layout_count_of(strays, "region").text : "",
			 strays ? " outside its heaps" : "");
}

/* Of a pool that now holds much less than it did. */
static uint64_t weigh_past_peak(const struct pool_summary *pool)
{
	const struct pool *of = pool->pool;

	if (!pool->sites || !heaviest_site(pool, site_weight_at_peak).bytes_at_peak)
		return 0;
	return of->family->layer != LAYER_MAPPING && family_traced_throughout(of->family) &&
			       of->peak_bytes >= MIB &&
			       of->peak_bytes / 2 > of->live_bytes + pool_peak_error(of)
		       ? of->peak_bytes
		       : 0;
}

static void tell_past_peak(const struct text_report *report, const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_at_peak);

	layout_paragraph(report->out, BULLET,
			 "%s peaked at %s, at %s; its largest site then%s, %s, held %s.",
			 subject_of(pool).text, peak_of(pool).text,
			 units_duration(pool->pool->peak_ns).text, that_passed(pool),
			 label_of(report, &site).text,
			 wording_estimate(site.bytes_at_peak, site.peak_error).text);
}

/* Address space, or one window's blocks, count only where nothing else holds memory. */
static uint64_t weigh_holding(const struct pool_summary *pool)
{
	uint64_t bytes = pool->pool->live_bytes - (pool->sifted ? pool->sifted->left_out.bytes : 0);

	return pool->pool->family->layer == LAYER_MAPPING || pool->judged_windows ? MIN(bytes, 1)
										  : bytes;
}

static void tell_holding(const struct text_report *report, const struct pool_summary *pool)
{
	const struct site_summary *site = pool->ranked[0];

	layout_paragraph(report->out, BULLET, "%s holds %s%s; its largest site%s, %s, holds %s.",
			 subject_of(pool).text,
			 wording_estimate(pool->pool->live_bytes, pool_live_error(pool->pool)).text,
			 family_traced_throughout(pool->pool->family) ? ""
								      : " from the last window",
			 that_passed(pool), label_of(report, site).text, live_of(site).text);
}

/* A leak that is fed by requests stops with them, and then looks like a cache that is full. */
static uint64_t weigh_growth_until_idle(const struct pool_summary *pool)
{
	struct site_summary site;

	if (!pool->sites)
		return 0;
	site = heaviest_site(pool, site_weight_levelled);
	return site.growth.until_ns >= pool->pool->last_alloc_ns ? site_weight_levelled(&site) : 0;
}

static void tell_growth_until_idle(const struct text_report *report,
				   const struct pool_summary *pool)
{
	struct site_summary site = heaviest_site(pool, site_weight_levelled);

	layout_paragraph(
		report->out, BULLET,
		"In %s, %s grew to %s until the pool fell idle at %s. It may be a full cache, or a leak that stopped with the load.",
		subject_of(pool).text, label_of(report, &site).text, live_of(&site).text,
		units_duration(pool->pool->last_alloc_ns).text);
}

struct weighed_pool {
	const struct pool_summary *pool;
	uint64_t weight;
};

static int compare_weighed(const void *left, const void *right)
{
	const struct weighed_pool *a = left, *b = right;

	return COMPARE(b->weight, a->weight);
}

/* Tells of the heaviest pools, and returns how many have any weight. */
static size_t tell_pools(const struct text_report *report, pool_weight_fn *weigh,
			 pool_finding_fn *tell, size_t most)
{
	struct weighed_pool *pools = NULL;
	size_t count;

	array_for_each(process, report->summary->processes)
		array_for_each(pool, process->pools)
			if (weigh(pool))
				arrput(pools, ((struct weighed_pool){ pool, weigh(pool) }));
	array_sort(pools, compare_weighed);
	count = arrlenu(pools);
	for (size_t i = 0; i < MIN(count, most); i++)
		tell(report, pools[i].pool);
	if (count > most && most > 1)
		layout_paragraph(report->out, BULLET, "The same goes for %s.",
				 layout_count_of(count - most, "smaller pool").text);
	arrfree(pools);
	return count;
}

static struct words explain_gap(const struct residency *residency)
{
	switch (residency->gap) {
	case GAP_OWN_MAPPINGS:
		return words_of(
			"The program's own mappings grew by %s, which may be much of that: they are address space, resident where touched.",
			units_bytes(residency->mapped_growth).text);
	case GAP_FREED_BUT_KEPT:
		return words_of(
			"The heap peaked at %s, so the allocator probably keeps freed memory, or cannot return it (fragmentation).",
			units_bytes(residency->heap_peak_bytes).text);
	case GAP_BLOCK_OVERHEAD:
		return words_of(
			"With %s, the allocator's headers and rounding may be much of that.",
			layout_count_of(residency->heap_blocks, "small block").text);
	case GAP_REPLACING_OLDER:
		return words_of(
			"%s from before the capture were freed, so the new blocks may only replace them; a longer capture would tell.",
			layout_count_of(residency->older_frees, "block").text);
	case GAP_UNTOUCHED:
		return words_of(
			"Memory becomes resident only when it is written, and the allocator may have reused pages that it already had.");
	default:
		return words_of(
			"That may be fragmentation, an allocator that is not traced, libraries' own data, or older memory being touched for the first time.");
	}
}

static bool tell_rss_gap(const struct text_report *report, const struct process *process)
{
	struct residency residency = residency_compare(process);

	if (residency.gap == GAP_HEAP_NOT_TRACED)
		layout_paragraph(
			report->out, BULLET,
			"The anonymous RSS of %s grew by %s. Its heap was not traced throughout, so the pools need not account for that.",
			wording_process(process).text,
			units_bytes(residency.anonymous_growth).text);
	else if (residency.gap != GAP_NONE)
		layout_paragraph(
			report->out, BULLET,
			"The anonymous RSS of %s changed by %s, but its live heap by %s. %s",
			wording_process(process).text,
			layout_signed_bytes(residency.anonymous_growth).text,
			layout_signed_bytes(residency.heap_growth).text,
			explain_gap(&residency).text);
	return residency.gap != GAP_NONE;
}

/* Being asked to stop is no finding. */
static bool is_crash(const struct event_exit *exit)
{
	if (exit->cause != EXIT_BY_SIGNAL)
		return exit->cause == EXIT_BY_OOM_KILL;
	return exit->code != SIGTERM && exit->code != SIGINT && exit->code != SIGHUP &&
	       exit->code != SIGPIPE;
}

static bool tell_death(const struct text_report *report, const struct process *process)
{
	if (!process->knows_exit || !is_crash(&process->exit))
		return false;
	layout_paragraph(report->out, BULLET, "%s %s at %s; its figures are of that moment.",
			 wording_process(process).text, wording_ending(process).text,
			 units_duration(process->end_ns).text);
	return true;
}

static bool tell_failure(const struct text_report *report, const struct process *process)
{
	const struct failure *last;

	if (!process->failures ||
	    !memory_filter_has_pool(report->summary->filter, arrlast(process->failures).pool))
		return false;
	last = &arrlast(process->failures);
	layout_paragraph(report->out, BULLET, "%s could not allocate %s from %s at %s, in %s.",
			 wording_process(process).text, units_bytes(last->size).text,
			 wording_pool(last->pool).text, units_duration(last->time_ns).text,
			 stack_text_label(report->model->stacks, last->stack).text);
	return true;
}

static void tell_processes(const struct text_report *report,
			   bool (*tell)(const struct text_report *, const struct process *))
{
	size_t told = 0;

	array_for_each(process, report->summary->processes)
		if (told < report->few)
			told += tell(report, process->process);
}

static bool too_few_windows(const struct text_report *report)
{
	array_for_each(process, report->summary->processes)
		array_for_each(pool, process->pools)
			if (pool->judged_windows == 1)
				return true;
	return false;
}

static void tell_no_leak(const struct text_report *report)
{
	bool has_steps = false, has_allocs = false, has_windows = false;
	uint64_t period = 0;

	array_for_each(process, report->summary->processes) {
		has_steps |= process->process->steps_ended > 2;
		array_for_each(pool, process->pools) {
			has_allocs |= pool->sifted ? pool->ranked != NULL : pool->pool->allocs > 0;
			period = MAX(period, pool->pool->sample_period);
			has_windows |= !family_traced_throughout(pool->pool->family);
		}
	}
	if (too_few_windows(report))
		layout_paragraph(
			report->out, BULLET,
			"There were too few traced windows to tell what grows; record for longer.");
	else if (has_allocs)
		layout_paragraph(report->out, BULLET, "No site%s kept growing%s%s.",
				 report->summary->filter ? " that passed the filter" : "",
				 has_windows ? " in the traced windows" : "",
				 has_steps ? ", and nothing leaked across steps" : "");
	else
		layout_paragraph(report->out, BULLET, "No allocation %s.",
				 report->summary->filter	  ? "passed the filter"
				 : period_gives_estimates(period) ? "was sampled"
								  : "was seen");
	if (period_gives_estimates(period))
		layout_paragraph(
			report->out, BULLET,
			"In a sampled heap, a site's growth shows from about %s on; a smaller --sample or a longer capture shows a slower leak.",
			units_bytes(GROWTH_LEAST_SAMPLES * period).text);
	tell_pools(report, weigh_past_peak, tell_past_peak, 1);
	tell_pools(report, weigh_holding, tell_holding, 1);
}

static void tell_losses(const struct text_report *report)
{
	struct loss_counts of_io = model_io_losses(report->model), lost = report->model->lost;

	/* Lost block requests are told beside the I/O table. */
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		lost.by_cause[cause] -= of_io.by_cause[cause];
	if (loss_counts_of_events(&lost))
		layout_paragraph(
			report->out, BULLET, "%s. Results that this can have changed say so.%s",
			wording_losses(&lost).text,
			lost.by_cause[LOSS_RING_FULL] ? " Record with a larger --ring-size." : "");
	if (lost.by_cause[LOSS_STACK])
		layout_paragraph(
			report->out, BULLET,
			"The stack was lost for %s. Their bytes are shown as unattributed; no total is changed.",
			layout_count_of(lost.by_cause[LOSS_STACK], "allocation").text);
}

void report_findings_print(const struct text_report *report)
{
	const struct model *model = report->model;
	size_t leaks;

	layout_heading(report->out, 0, "Findings");
	if (!model_is_complete(model))
		layout_paragraph(report->out, BULLET,
				 "The capture is incomplete: %s. Nothing is known after %s.",
				 model->damage ?: "the recording did not end cleanly",
				 units_duration(model->last_event_ns).text);
	tell_processes(report, tell_death);
	tell_processes(report, tell_failure);
	leaks = tell_pools(report, weigh_step_leaks, tell_step_leaks, report->few);
	leaks += tell_pools(report, weigh_growth, tell_growth, report->few);
	leaks += tell_pools(report, weigh_growth_until_exit, tell_growth_until_exit, report->few);
	if (!leaks)
		tell_no_leak(report);
	tell_pools(report, weigh_turnover, tell_turnover, report->few);
	tell_pools(report, weigh_growth_until_idle, tell_growth_until_idle, 1);
	tell_processes(report, tell_rss_gap);
	tell_pools(report, weigh_anomalies, tell_anomalies, report->few);
	tell_losses(report);
}

/* What every report asks of each pool. Arrays are growable ones, from base/containers.h. */
#pragma once

#include "analysis/memory_filter.h"
#include "analysis/growth.h"
#include "analysis/steps.h"
#include "model/state.h"

struct site_summary {
	const struct site *site;
	uint64_t live_error; /* 0 unless the pool is sampled; see model/estimate.h */
	uint64_t peak_error;
	bool has_ages;	    /* it has live blocks, and they are not inherited */
	uint64_t oldest_ns; /* ages */
	uint64_t newest_ns;
	uint64_t bytes_at_peak;
	struct growth growth;
	/* Over several windows, this is what makes a site count as growing. */
	bool suspect;
	struct survival survival;
	struct step_leak_totals step_leaks;
	bool grew_until_exit; /* it was growing at the peak, and gave most of it back on the way out
			       */
};

struct pool_summary {
	const struct pool *pool;
	uint64_t end_ns; /* the moment that its figures are of */
	struct loss_counts losses;
	/* NULL unless a filter divides pools. All below is then of what passed; other sites are
	 * blank. */
	struct sifted *sifted;
	struct site_summary *sites;	    /* indexed as the pool's */
	const struct site_summary **ranked; /* by live bytes; in windows, growing ones first */
	uint64_t judged_windows;	    /* 0 unless there were several */

	uint64_t growing_sites;
	uint64_t growing_bytes;
	double growing_doubt;
	double growth_bytes_per_s;
	double whole_growth_bytes_per_s; /* whatever the filter */
	/* Unless 0, no site counts as growing: they only made up for these. See turnover.h. */
	uint64_t replaced_bytes;

	struct step_leak *step_leaks;
	struct step_leak_totals step_leak_totals;
	struct amount inefficient[INEFFICIENCIES];
};

struct process_summary {
	const struct process *process;
	struct pool_summary
		*pools; /* the heap, then by layer from the bottom; then by name and device */
	uint64_t largest_pool_bytes; /* mappings aside */
};

struct summary {
	const struct model *model;
	struct process_summary *processes;  /* in the model's order */
	const struct memory_filter *filter; /* NULL if nothing is filtered */
	struct sieve *sieve;		    /* NULL unless it divides pools */
	const struct pool **left_out_pools;
};

struct summary *summary_new(const struct model *model);
/* filter, which may be NULL, must outlive the summary. */
struct summary *summary_new_filtered(const struct model *model, const struct memory_filter *filter);
void summary_free(struct summary *summary);

/*
 * The bytes of growing sites and of step leaks that outlived the last step, each byte once. Layers
 * nest, and so do framework pools of different names, so this is the total of the one that has
 * most. A pool that was traced in windows has none.
 */
uint64_t summary_leaked_bytes(const struct summary *summary);
/* The same, with each sampled heap at the low end of its error. */
uint64_t summary_least_leaked_bytes(const struct summary *summary);

/* A new array of the sites whose weight is not 0, heaviest first. */
typedef uint64_t site_weight_fn(const struct site_summary *site);
const struct site_summary **summary_sites_by(const struct pool_summary *pool,
					     site_weight_fn *weight);

site_weight_fn site_weight_growing; /* live bytes, or a suspect's that outlived windows */
site_weight_fn site_weight_levelled;
site_weight_fn site_weight_grew_until_exit;
site_weight_fn site_weight_holding; /* live, and not growing */
site_weight_fn site_weight_at_peak;
site_weight_fn site_weight_step_leaks;
site_weight_fn site_weight_inefficient;

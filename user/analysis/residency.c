#include "analysis/residency.h"

#include "base/containers.h"
#include "base/units.h"

#define WIDE_GAP_BYTES (8.0 * MIB)
#define WIDE_GAP_RATIO 1.5
/* A header and rounding, on average; glibc's smallest block takes 32 bytes. */
#define BLOCK_OVERHEAD_BYTES 24

static bool is_far_above(double more, double less)
{
	return more - less > WIDE_GAP_BYTES && more > WIDE_GAP_BYTES &&
	       more > WIDE_GAP_RATIO * less;
}

/* The largest of three reasons, if together they can account for half of the gap. */
static enum rss_gap explain_more_resident(const struct residency *residency, uint64_t heap_bytes)
{
	double freed = (double)residency->heap_peak_bytes - heap_bytes;
	double overhead = (double)residency->heap_blocks * BLOCK_OVERHEAD_BYTES;
	double mapped = MAX(residency->mapped_growth, 0);

	if (freed + overhead + mapped < (residency->anonymous_growth - residency->heap_growth) / 2)
		return GAP_UNEXPLAINED;
	/* Mappings count half, as they need not be resident. */
	if (mapped / 2 > MAX(freed, overhead))
		return GAP_OWN_MAPPINGS;
	return freed > overhead ? GAP_FREED_BUT_KEPT : GAP_BLOCK_OVERHEAD;
}

struct residency residency_compare(const struct process *process)
{
	const struct rss_sample *first = &process->first_rss, *last = &process->last_rss;
	struct residency residency = {
		.anonymous_growth = (double)last->anonymous_bytes - first->anonymous_bytes,
		.heap_growth = (double)last->heap_bytes - first->heap_bytes,
		.mapped_growth = (double)last->mapped_bytes - first->mapped_bytes,
	};
	double error = 0;
	bool heap_traced = false, throughout = true, pages_traced = false;

	array_for_each(pool, process->pools) {
		pages_traced |= (*pool)->family->layer == LAYER_RESIDENT;
		if (!(*pool)->is_heap)
			continue;
		heap_traced = true;
		throughout &= family_traced_throughout((*pool)->family);
		residency.heap_peak_bytes += (*pool)->peak_bytes;
		error += pool_peak_error(*pool);
		residency.heap_blocks += (*pool)->live_blocks;
		residency.older_frees += (*pool)->unmatched_frees;
	}
	if (!process->has_rss || pages_traced)
		residency.gap = GAP_NONE;
	else if (!heap_traced || !throughout)
		residency.gap = is_far_above(residency.anonymous_growth, 0) ? GAP_HEAP_NOT_TRACED
									    : GAP_NONE;
	else if (is_far_above(residency.anonymous_growth, residency.heap_growth + error))
		residency.gap = explain_more_resident(&residency, last->heap_bytes);
	else if (is_far_above(residency.heap_growth - error, residency.anonymous_growth))
		residency.gap = residency.older_frees * 2 > residency.heap_blocks
					? GAP_REPLACING_OLDER
					: GAP_UNTOUCHED;
	return residency;
}

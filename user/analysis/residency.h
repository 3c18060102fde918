/* Sets the growth of a process's resident memory against that of its heap. */
#pragma once

#include "model/process.h"

/* The likeliest reason for a wide gap between the two. */
enum rss_gap {
	GAP_NONE,
	/* Resident memory grew more: */
	GAP_HEAP_NOT_TRACED, /* not at all, or not throughout */
	GAP_OWN_MAPPINGS,
	GAP_FREED_BUT_KEPT,
	GAP_BLOCK_OVERHEAD,
	GAP_UNEXPLAINED,
	/* The heap grew more: */
	GAP_REPLACING_OLDER,
	GAP_UNTOUCHED,
};

/* From the first sample of resident memory to the last. */
struct residency {
	enum rss_gap gap;
	double anonymous_growth;
	double heap_growth;
	double mapped_growth;
	uint64_t heap_peak_bytes;
	uint64_t heap_blocks;
	uint64_t older_frees;
};

struct residency residency_compare(const struct process *process);

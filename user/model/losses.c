#include "model/losses.h"

#include <stdbool.h>

#include "base/containers.h"

static const struct {
	const char *key;
	const char *text;
} causes[LOSS_CAUSES] = {
	[LOSS_RING_FULL] = { "ring_full", "the ring buffer was full" },
	[LOSS_STACK] = { "stack", "only the stack was lost" },
	[LOSS_TABLE_FULL] = { "table_full", "too many threads or requests at once" },
	[LOSS_UNREADABLE] = { "unreadable", "an argument was not resident" },
	[LOSS_PROBE_LATE] = { "probe_late", "new code ran before it was probed" },
	[LOSS_PROBE_MISSED] = { "probe_missed", "the kernel skipped a probe" },
	[LOSS_TOO_LARGE] = { "too_large", "a batch was too large" },
	[LOSS_BAD_TIME] = { "bad_time", "a request ended before it began" },
};

void losses_add(struct event_loss **losses, const struct event_loss *loss)
{
	array_for_each(known, *losses) {
		if (known->cause == loss->cause && known->source == loss->source &&
		    known->allocator == loss->allocator) {
			known->count += loss->count;
			return;
		}
	}
	arrput(*losses, *loss);
}

static bool touches(const struct event_loss *loss, enum loss_source source, uint32_t allocator)
{
	if (loss->source == SOURCE_ANY_PROBE)
		return source != SOURCE_IO;
	return loss->source == source &&
	       (source != SOURCE_ALLOCATOR || loss->allocator == allocator);
}

void losses_count(const struct event_loss *losses, enum loss_source source, uint32_t allocator,
		  struct loss_counts *counts)
{
	array_for_each(loss, losses)
		if (touches(loss, source, allocator))
			counts->by_cause[loss->cause] += loss->count;
}

uint64_t loss_counts_total(const struct loss_counts *counts)
{
	uint64_t total = 0;

	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		total += counts->by_cause[cause];
	return total;
}

uint64_t loss_counts_of_events(const struct loss_counts *counts)
{
	return loss_counts_total(counts) - counts->by_cause[LOSS_STACK];
}

const char *loss_cause_key(enum loss_cause cause)
{
	return causes[cause].key;
}

const char *loss_cause_text(enum loss_cause cause)
{
	return causes[cause].text;
}

#include "model/history.h"

#include "base/containers.h"

#define FIRST_SPAN_SHIFT 10

static void merge_spans(struct history *history)
{
	float *floors = history->floors;

	for (int span = 0; floors && span <= history->last_span; span++)
		floors[span / 2] = span % 2 ? MIN(floors[span / 2], floors[span]) : floors[span];
	history->last_span /= 2;
	history->span_shift++;
}

void history_note(struct history *history, uint64_t time_ns, uint64_t before, uint64_t after)
{
	uint64_t elapsed_ns, held_ns;
	float level;

	if (!history->span_shift) {
		history->start_ns = history->changed_ns = time_ns;
		history->span_shift = FIRST_SPAN_SHIFT;

		return;
	}
	time_ns = MAX(time_ns, history->changed_ns);
	held_ns = time_ns - history->changed_ns;
	elapsed_ns = time_ns - history->start_ns;
	history->changed_ns = time_ns;
	history->shrank |= after < before;
	if (after > before)
		history->rose_ns = time_ns;
	while (elapsed_ns >> history->span_shift >= HISTORY_SPANS)
		merge_spans(history);

	/* A dip that is filled at once is a block being moved, as by realloc or mremap. */
	level = after > before && !(held_ns >> (history->span_shift - 1)) ? after : before;
	if (!history->floors && (!level || !after)) {
		history->last_span = elapsed_ns >> history->span_shift;
		return;
	}
	if (!history->floors)
		history->floors = xcalloc(HISTORY_SPANS, sizeof(*history->floors));
	history->floors[history->last_span] = MIN(history->floors[history->last_span], level);
	while (history->last_span < elapsed_ns >> history->span_shift)
		history->floors[++history->last_span] = level;
}

void history_clear(struct history *history)
{
	free(history->floors);
	*history = (struct history){ 0 };
}

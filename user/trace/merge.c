#include "trace/merge.h"

static bool is_due(const struct merge_source *source)
{
	return ring_position(source->ring) < source->due;
}

/* False if the ring has no more. One that is stuck ends the pass, as it may hold the oldest. */
static bool load_first(struct merge *merge, struct merge_source *source)
{
	source->first = ring_peek(source->ring, source->end);
	if (source->first)
		source->time_ns = source->first->time_ns;
	else if (ring_position(source->ring) < source->end)
		merge->is_stuck = true;
	return source->first;
}

static void sift_down(struct merge *merge, size_t place)
{
	struct merge_source **heap = merge->heap, *sinking = heap[place];

	for (size_t child; (child = 2 * place + 1) < merge->count; place = child) {
		child +=
			child + 1 < merge->count && heap[child + 1]->time_ns < heap[child]->time_ns;
		if (sinking->time_ns <= heap[child]->time_ns)
			break;
		heap[place] = heap[child];
	}
	heap[place] = sinking;
}

void merge_begin(struct merge *merge, struct ring *const *rings, size_t count)
{
	*merge = (struct merge){ 0 };
	for (size_t i = 0; i < count; i++) {
		merge->sources[i] =
			(struct merge_source){ .ring = rings[i], .due = ring_end(rings[i]) };
		merge->unfinished += is_due(&merge->sources[i]);
	}
	for (size_t i = 0; i < count; i++)
		merge->sources[i].end = ring_end(rings[i]);
	for (size_t i = 0; i < count && merge->unfinished && !merge->is_stuck; i++)
		if (load_first(merge, &merge->sources[i]))
			merge->heap[merge->count++] = &merge->sources[i];
	for (size_t place = merge->count / 2; place-- > 0;)
		sift_down(merge, place);
}

static void drop_oldest(struct merge *merge)
{
	struct merge_source *oldest = merge->heap[0];
	bool was_due = is_due(oldest);

	ring_pop(oldest->ring);
	merge->unfinished -= was_due && !is_due(oldest);
	if (!load_first(merge, oldest))
		merge->heap[0] = merge->heap[--merge->count];
	sift_down(merge, 0);
}

const struct record *merge_next(struct merge *merge)
{
	if (merge->has_given)
		drop_oldest(merge);
	merge->has_given = merge->unfinished && merge->count && !merge->is_stuck;
	return merge->has_given ? merge->heap[0]->first : NULL;
}

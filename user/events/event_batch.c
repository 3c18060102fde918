#include "events/event_batch.h"

#include <string.h>

#include "base/containers.h"
#include "events/schema.h"

#define EVENTS_AHEAD 32

/* Another core read this room last. Without notice, taking it back can double the time. */
static void claim_line(const void *line)
{
#ifdef __x86_64__
	/* The builtin gives this instruction only with an -march, though every CPU takes it. */
	__asm__("prefetchw (%0)" : : "r"(line));
#else
	__builtin_prefetch(line, true);
#endif
}

static const void *keep(struct event_batch *batch, const void *data, size_t size)
{
	char *copy = batch->bulk + batch->bulk_used;

	if (size > sizeof(batch->bulk) - batch->bulk_used) {
		arrput(batch->spilled, xmemdup(data, size));
		return arrlast(batch->spilled);
	}
	batch->bulk_used += roundup(size, sizeof(uint64_t));
	return size ? memcpy(copy, data, size) : copy;
}

static void keep_bulk(struct event_batch *batch, struct event *event)
{
	const struct schema *schema = &schemas[event->kind];

	for (uint32_t i = 0; i < schema->field_count; i++) {
		void *member = (char *)event + schema->fields[i].offset;
		struct u64_list *numbers = member;
		struct u32_list *ids = member;
		const char **text = member;

		if (schema->fields[i].type == FIELD_TEXT && *text)
			*text = keep(batch, *text, strlen(*text) + 1);
		else if (schema->fields[i].type == FIELD_ID_LIST)
			ids->items = keep(batch, ids->items, ids->count * sizeof(uint32_t));
		else if (schema->fields[i].type == FIELD_LIST)
			numbers->items =
				keep(batch, numbers->items, numbers->count * sizeof(uint64_t));
	}
}

bool event_batch_add(struct event_batch *batch, const struct event *event)
{
	struct event *copy = &batch->events[batch->count++];

	claim_line(&copy[EVENTS_AHEAD]);
	claim_line((char *)&copy[EVENTS_AHEAD] + sizeof(*copy) / 2);
	*copy = *event;
	/* These are nearly all events, and point to nothing. */
	if (event->kind != EVENT_ALLOC && event->kind != EVENT_FREE)
		keep_bulk(batch, copy);
	return batch->count == EVENT_BATCH_EVENTS || batch->spilled;
}

void event_batch_clear(struct event_batch *batch)
{
	array_for_each(copy, batch->spilled)
		free(*copy);
	arrfree(batch->spilled);
	batch->count = batch->bulk_used = 0;
}

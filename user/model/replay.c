#include "model/replay.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "events/capture_reader.h"
#include "model/state.h"

#define MAX_HELD_TEXT 512

struct replay {
	struct model *model;
	const struct event_filter *before;
	const struct event_sink *after;
	size_t count;
	struct event batch[MODEL_BATCH];
	char texts[MODEL_BATCH][MAX_HELD_TEXT];
};

static void flush(struct replay *replay)
{
	model_apply_batch(replay->model, replay->batch, replay->count);
	for (size_t i = 0; replay->after && i < replay->count; i++)
		event_deliver(replay->after, &replay->batch[i]);
	replay->count = 0;
}

/* What an event points to lasts only for its delivery, so it can wait only with a copy of that. */
static bool can_wait(struct event *event, char *text_copy)
{
	switch (event->kind) {
	case EVENT_MARK:
	case EVENT_RANGE_START:
		if (!memccpy(text_copy, event->mark.text, '\0', MAX_HELD_TEXT))
			return false;
		event->mark.text = text_copy;
		return true;
	case EVENT_ALLOC:
	case EVENT_FREE:
	case EVENT_POOL_TOTALS:
	case EVENT_HEAP_REGISTER:
	case EVENT_REGION_REGISTER:
	case EVENT_REGION_UNREGISTER:
		return true;
	default:
		return false;
	}
}

static void deliver(void *context, const struct event *event)
{
	struct replay *replay = context;
	size_t index = replay->count++;

	replay->batch[index] = *event;
	if (!can_wait(&replay->batch[index], replay->texts[index]) || replay->count == MODEL_BATCH)
		flush(replay);
}

static void filter(void *context, const struct event *event)
{
	const struct event_filter *before = ((const struct replay *)context)->before;

	before->pass(before->context, event, &(struct event_sink){ deliver, context });
}

int model_replay(struct model *model, const char *path, const struct event_filter *before,
		 const struct event_sink *after)
{
	struct replay replay = { .model = model, .before = before, .after = after };
	struct capture_status status;
	int err = capture_read(path, &(struct event_sink){ before ? filter : deliver, &replay },
			       &status);

	flush(&replay);
	if (err || status.complete)
		return err;
	if (!status.events)
		return log_error(-EINVAL, "'%s' holds no event: %s", path, status.damage);
	log_warning("'%s' is incomplete: %s; using the events before that", path, status.damage);
	model_set_damage(model, status.damage);
	return 0;
}

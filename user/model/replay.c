#include "model/replay.h"

#include <errno.h>

#include "base/log.h"
#include "events/capture_reader.h"
#include "model/state.h"

struct replay {
	struct model *model;
	const struct event_sink *after;
};

static void deliver(void *context, const struct event *event)
{
	const struct replay *replay = context;

	model_apply(replay->model, event);
	if (replay->after)
		event_deliver(replay->after, event);
}

int model_replay(struct model *model, const char *path, const struct event_sink *after)
{
	struct replay replay = { model, after };
	struct capture_status status;
	int err = capture_read(path, &(struct event_sink){ deliver, &replay }, &status);

	if (err || status.complete)
		return err;
	if (!status.events)
		return log_error(-EINVAL, "'%s' holds no event: %s", path, status.damage);
	log_warning("'%s' is incomplete: %s; using the events before that", path, status.damage);
	model_set_damage(model, status.damage);
	return 0;
}

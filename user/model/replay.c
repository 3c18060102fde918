#include "model/replay.h"

#include <errno.h>

#include "base/log.h"
#include "events/read_ahead.h"
#include "model/state.h"

struct replay {
	struct model *model;
	const struct event_sink *after;
};

static void take(void *context, const struct event *events, size_t count)
{
	const struct replay *replay = context;

	model_apply_batch(replay->model, events, count, replay->after);
}

int model_replay(struct model *model, const char *path, const struct event_filter *before,
		 const struct event_sink *after)
{
	struct capture_status status;
	int err = read_ahead(path, before, take, &(struct replay){ model, after }, &status);

	if (err || status.complete)
		return err;
	if (!status.events)
		return log_error(-EINVAL, "'%s' holds no event: %s", path, status.damage);
	log_warning("'%s' is incomplete: %s; using the events before that", path, status.damage);
	model_set_damage(model, status.damage);
	return 0;
}

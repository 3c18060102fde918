#include "offline/load.h"

#include <errno.h>

#include "base/log.h"
#include "model/replay.h"

int load_capture(struct model *model, const char *path, const struct late_names_options *names)
{
	struct late_names *finder;
	int err = late_names_open(names, &finder);
	struct event_filter rename = { late_names_filter, finder };

	err = err ?: model_replay(model, path, finder ? &rename : NULL, NULL);
	late_names_close(finder);
	return err;
}

int load_require_process(const struct model *model, const char *path, uint32_t pid)
{
	if (pid && !model_process(model, pid))
		return log_error(-ESRCH, "'%s' has no process %u; `tideline report` lists them",
				 path, pid);
	return 0;
}

/* Reading a capture file into a model. */
#pragma once

#include "model/model.h"

/*
 * `before`, unless NULL, stands between the file and the model, on another thread. `after`, unless
 * NULL, gets each event once the model has. Logs its errors. A capture that was cut short is no
 * error: it gets a warning, and the model knows.
 */
int model_replay(struct model *model, const char *path, const struct event_filter *before,
		 const struct event_sink *after);

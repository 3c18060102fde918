/* One recording: the stream goes to a capture file and to the model, which gives the summary. */
#pragma once

#include "trace/session.h"

struct recorder_options {
	struct session_options session;
	const char *path;
	bool replace;
};

/* Logs its errors. *command_status is set if a command was launched. */
int recorder_run(const struct recorder_options *options, int *command_status);

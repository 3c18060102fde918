/* `tideline top`: a live view on a terminal, and plain snapshots anywhere else. */
#pragma once

#include "top/snapshot.h"
#include "trace/session.h"

struct top_options {
	struct session_options session;
	uint64_t interval_ns;
	enum site_order order;
	int plain_sites; /* of each pool */
};

/* *command_status is a launched command's, else 0. Logs its errors. */
int top_run(const struct top_options *options, int *command_status);

/* `tideline serve`: traces for as long as it is let, and answers over HTTP. */
#pragma once

#include "serve/http.h"
#include "serve/keeper.h"
#include "trace/session.h"

struct server_options {
	struct session_options session;
	struct keeper_options keeper;
	struct http_address address;
	size_t sites_per_pool;
};

/* Logs its errors. *command_status is that of a launched command, else 0. */
int server_run(const struct server_options *options, int *command_status);

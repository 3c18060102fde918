/* Names a capture's frames afterwards, from debug files that match its modules' build ids. */
#pragma once

#include <stdbool.h>

#include "events/event.h"

struct late_names_options {
	const char **directories; /* stb_ds array; searched to any depth */
	bool debuginfod;	  /* ask the servers in DEBUGINFOD_URLS too */
};

struct late_names;

/* Logs its errors. *out is NULL if the options ask for nothing. */
int late_names_open(const struct late_names_options *options, struct late_names **out);
/* Says so if no file matched. NULL is fine. */
void late_names_close(struct late_names *names);

/* An event_filter: passes events on, with the new names in place of the capture's own. */
void late_names_filter(void *names, const struct event *event, const struct event_sink *next);

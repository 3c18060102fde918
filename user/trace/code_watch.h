/*
 * New executable mappings and thread names, of the whole host, from perf's side-band records.
 * Unlike /proc/PID/maps, these still tell of a library that was unloaded before we could look.
 */
#pragma once

#include "target/mapping.h"

struct code_change {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	const char *thread_name; /* NULL if it is a mapping */
	struct mapping mapping;
};

struct code_watch;

int code_watch_open(struct code_watch **out);
void code_watch_close(struct code_watch *watch);
/* Delivers what has happened so far, in order of time. False if some of it was lost. */
bool code_watch_poll(struct code_watch *watch,
		     void (*deliver)(void *context, const struct code_change *change),
		     void *context);

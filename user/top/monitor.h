/*
 * The model, shared by the thread that traces and the one that shows. The first never waits for
 * the second: while the model is being read, its events collect in a spool.
 */
#pragma once

#include "output/stack_text.h"
#include "top/snapshot.h"

struct monitor;

struct monitor *monitor_new(void);
void monitor_free(struct monitor *monitor);

/* For the thread that traces. Publish after each step; it logs its errors. */
struct event_sink monitor_sink(struct monitor *monitor);
int monitor_publish(struct monitor *monitor, struct tracing_status status);
/* The last events are in; unlike publishing, this waits. */
int monitor_finish(struct monitor *monitor, size_t processes);

/* For the thread that shows. */
bool monitor_is_finished(struct monitor *monitor);
struct snapshot *monitor_snapshot(struct monitor *monitor);
struct stack_label monitor_label(struct monitor *monitor, uint32_t stack);
/* As a report prints it. The caller frees it. */
char *monitor_stack(struct monitor *monitor, uint32_t stack, bool full);
/* Writes the present state as a new capture. Logs its errors. */
int monitor_save(struct monitor *monitor, const char *path);

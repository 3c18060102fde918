/* `tideline io --json` in the background, and what it counted. */
#pragma once

#include "tests/support/child.h"
#include "tests/support/results.h"

#define IO_WATCH(...) io_watch_start(TIDELINE("io", __VA_ARGS__))

/* Returns once its probes are live. */
struct child *io_watch_start(const char *const *argv);
/* Waits for its end, and returns its lines as an array. */
const cJSON *io_watch_lines(struct child *watch);
/* The same after a Ctrl-C. Any loss fails the test. */
const cJSON *io_watch_stop(struct child *watch);
int64_t io_lost(const cJSON *lines);

/* What is NULL or 0 matches any row, but for owner, which is then "all". */
struct io_match {
	const char *device;
	const char *op;
	const char *owner;
	const char *name;
	const char *cgroup;
	const char *flags;
	pid_t pid;
};

/* IO_SUM(lines, "bytes", .op = "read"): over every interval. */
#define IO_SUM(lines, path, ...) io_sum(lines, path, (struct io_match){ __VA_ARGS__ })
/* The one row that matches. */
#define IO_ROW(lines, ...) io_only_row(lines, (struct io_match){ __VA_ARGS__ })

int64_t io_sum(const cJSON *lines, const char *path, struct io_match match);
const cJSON *io_only_row(const cJSON *lines, struct io_match match);

/* `tideline serve` on a free port of the loopback, and what it answers and writes. */
#pragma once

#include "tests/support/child.h"
#include "tests/support/results.h"

struct served {
	struct child *child;
	uint16_t port;
};

#define SERVE(...) TIDELINE("serve", "--listen", "127.0.0.1:0", ##__VA_ARGS__)

/* Waits until a child that runs SERVE() is tracing. */
struct served served_await(struct child *child);
#define served_start(...) served_await(child_start(SERVE(__VA_ARGS__)))
/* Sends SIGTERM, and expects status 0. */
void served_stop(struct served served);

/* A socket that lasts for the test, with a request sent; -1 if nothing listens there. */
int http_send(uint16_t port, const char *method, const char *path);
/* The whole response, headers first. size may be NULL. */
const char *http_receive(int socket, size_t *size);
/* Expects status 200, and returns the body. */
const char *http_get(uint16_t port, const char *path);

/* The sum of the series whose line has this name and every one of these texts; NAN if none. */
double metric_sum(const char *page, const char *name, const char *const *labels);
#define METRIC(page, name, ...) metric_sum(page, name, ARGS("", ##__VA_ARGS__))
/* Scrapes until that sum is `value`, which may be NAN, and returns the page. */
const char *served_await_metric(struct served served, double value, const char *name,
				const char *const *labels);
#define AWAIT_METRIC(served, value, name, ...) \
	served_await_metric(served, value, name, ARGS("", ##__VA_ARGS__))

/* The files that match a pattern, in order of name, as an array that lasts for the test. */
const char **files_matching(const char *pattern);
/* Waits until there are at least `count`. */
const char **await_files(const char *pattern, size_t count);
uint64_t directory_bytes(const char *directory);

/* Skips the test unless that program is in PATH. */
void require_program(const char *name);
void assert_promtool_accepts(const char *page); /* or skips */

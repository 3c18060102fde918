/* Reading tideline's JSON. What is missing, or of another type, fails the test. */
#pragma once

#include <cjson/cJSON.h>

#include "tests/support/scope.h"

/* One value of valid UTF-8 without raw control characters in its strings, and nothing after it. */
const cJSON *parse_json(const char *text);
/* `report --json`, and the events of `export --format chrome`. */
const cJSON *report_of(const char *capture);
const cJSON *trace_events_of(const char *capture);

/* A path is keys joined by dots, as in "lost.total". */
const cJSON *json_at(const cJSON *object, const char *path);
int64_t int_at(const cJSON *object, const char *path);
double real_at(const cJSON *object, const char *path);
bool bool_at(const cJSON *object, const char *path);
const char *text_at(const cJSON *object, const char *path);
/* Whether the path leads to this very string. It need not lead anywhere. */
bool has_text(const cJSON *object, const char *path, const char *text);

/* The first element of array whose path holds text, or NULL. */
const cJSON *find_with(const cJSON *array, const char *path, const char *text);
/* The first pool of that name. */
const cJSON *pool_named(const cJSON *report, const char *name);
/* Where function is in the site's stack, counted from the innermost frame, or -1. */
int frame_index(const cJSON *site, const char *function);
/* The one site with function in its stack. */
const cJSON *site_of(const cJSON *pool, const char *function);

struct site_sum {
	int64_t sites, allocs, live_blocks, live_bytes;
};

/* Of all sites with function in their stack; NULL matches every site. */
struct site_sum sum_sites(const cJSON *pool, const char *function);

void assert_live(const cJSON *pool, const char *function, int64_t blocks, int64_t bytes);
void assert_nothing_lost(const cJSON *report);

/* For messages. */
const char *json_shown(const cJSON *value);

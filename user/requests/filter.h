/* Choosing the part of a run to show. */
#pragma once

#include "requests/options.h"
#include "requests/request_set.h"

/* "12.5s" after start_us, Unix seconds, or date text. */
bool filter_parse_time(const char *text, int64_t start_us, int64_t *time_us);

/* Sets request.selected and instance.shown. Logs an error if nothing is left. */
int filter_apply(struct request_set *set, const struct request_options *options);

bool filter_shows(const struct instance *instance, struct span span);

/* The selected requests, the longest first, in an stb array that the caller frees. */
struct request **filter_by_slowness(const struct request_set *set);

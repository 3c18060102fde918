/* How a report says that it is filtered, and what it leaves out. */
#pragma once

#include "analysis/summary.h"
#include "base/json.h"

/* Prints nothing without a filter. */
void report_filter_print(const struct summary *summary, FILE *out);
/* "filter", which is null without one. */
void report_filter_add_json(cJSON *root, const struct summary *summary);
/* "left_out", only if the filter divides pools. */
void report_filter_add_pool_json(cJSON *object, const struct pool_summary *pool);

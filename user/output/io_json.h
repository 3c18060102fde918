/* Block I/O as JSON. docs/io.md describes the fields. */
#pragma once

#include "base/json.h"
#include "model/io_stats.h"

/* Appends an object per row to array. Rates and queue depth are over duration_ns. */
void io_json_append_rows(cJSON *array, const struct io_stats *stats, uint64_t duration_ns);
cJSON *io_json_request(const struct io_request *request, uint64_t completed_unix_ns);

#pragma once

#include "requests/request_set.h"

/*
 * Writes the shown rows of every worker file as one CSV table, by worker and then by time, with
 * the columns of all. The set must have been loaded with keep_worker_cells. Logs its errors.
 */
int merged_workers_write(const struct request_set *set, const char *path);

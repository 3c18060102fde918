/* One reader for each kind of file. They take a whole source, and return 0 or log an error. */
#pragma once

#include "requests/request_set.h"
#include "requests/source.h"
#include "requests/table.h"
#include "requests/xlsx.h"

/* request_statistics_enhanced.csv, or the router's half of it. */
extern const struct table_layout request_table_layout;
int request_table_read(struct request_set *set, const struct source *source);

/* vllm_schedule_<dump>_<pid>_<time>.json */
bool scheduler_dump_matches(const char *head);
int scheduler_dump_read(struct request_set *set, const struct source *source);

/* "<ip> <process> pid=<pid>-<time>.csv". Its cells are kept only for the merged table. */
extern const struct table_layout worker_table_layout;
int worker_table_read(struct request_set *set, const struct source *source, bool with_cells);
/* The column that holds the length of a step's part. */
const char *worker_table_part_name(int part);

/*
 * <request id>_statistic.xlsx. Returns NULL, or why it is not one, which the caller frees; then
 * it has listed no steps.
 */
char *workbook_read(struct request_set *set, const char *path, const struct xlsx *workbook);

/* Block I/O by device, operation and owner. */
#pragma once

#include "events/event.h"
#include "events/io_row.h"

struct io_stats;

struct io_stats *io_stats_new(void);
void io_stats_free(struct io_stats *stats); /* NULL is fine */

/*
 * Takes any event, and uses EVENT_DISK, EVENT_IO, EVENT_IO_INTERVAL, and for their names
 * EVENT_PROCESS and EVENT_EXEC. Returns -EINVAL, and changes nothing, if it is malformed.
 */
int io_stats_apply(struct io_stats *stats, const struct event *event);
/* Adds a copy of row to the one with the same device, operation, flags and owner. */
void io_stats_add(struct io_stats *stats, const struct io_row *row);

/* NULL if no such disk was defined. */
const char *io_stats_disk_name(const struct io_stats *stats, uint32_t disk);
/*
 * Every row, ordered by kind of owner, device, operation, and then busiest first. The caller
 * frees the array with arrfree; the rows last as long as stats.
 */
const struct io_row **io_stats_rows(const struct io_stats *stats);

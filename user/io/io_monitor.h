/* `tideline io`: watches the block layer, and prints an interval at a time on stdout. */
#pragma once

#include "base/units.h"
#include "io/io_display.h"

#define IO_MONITOR_LONGEST_NS (NS_PER_SEC * 3600 * 24 * 3653) /* of any time below */

struct io_monitor_options {
	const char **disks; /* an array of what disk_find() takes; NULL for every disk */
	const char *cgroup; /* NULL for all */
	uint32_t *pids;	    /* an array; NULL for all. It stops when they have exited */
	enum block_grouping grouping;
	bool by_flags;
	uint64_t slow_ns; /* 0: list none */

	uint64_t interval_ns; /* 0: a single one, until it stops */
	uint64_t count;	      /* of intervals; 0: no limit */
	uint64_t duration_ns; /* 0: no limit */

	enum io_format format;
	struct io_text_style style;
	bool timestamps;
};

/* Logs its errors. */
int io_monitor_run(const struct io_monitor_options *options);

/* What to read, and which part of it to show. Arrays are stb's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct request_options {
	const char **paths;	 /* files and folders */
	const char **step_paths; /* the same, but request tables in these folders are passed over */
	const char *encoding;	 /* of the tables, one that source_knows_encoding(); NULL: UTF-8 */
	const char *timezone;	 /* one that cell_zone_variable() knows; NULL: this machine's */
	bool keep_worker_cells;	 /* for merged_workers_write() */

	const char *from; /* as filter_parse_time() takes them */
	const char *to;
	const char **instances;
	const char **trajectories;
	size_t slowest; /* 0: all */
};

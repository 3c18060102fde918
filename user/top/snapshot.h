/* What the live view shows at one moment. It is a copy, so it can be drawn while the model moves.
 */
#pragma once

#include "base/units.h"
#include "events/io_row.h"
#include "model/model.h"

#define SNAPSHOT_SITES	      200 /* of a pool, in each order */
#define SNAPSHOT_LEVELS	      120
#define SNAPSHOT_DISK_SECONDS 10

enum site_order {
	BY_LIVE,
	BY_GROWTH,
	BY_RATE,
	SITE_ORDERS
};

extern const char *const site_order_names[SITE_ORDERS];

struct site_row {
	uint32_t stack;
	uint64_t live_bytes;
	uint64_t live_error; /* 0 unless the heap is sampled */
	uint64_t live_blocks;
	uint64_t allocs;
	uint64_t oldest_ns;	   /* an age; 0 if there is none */
	double allocs_per_s;	   /* NAN if unknown */
	double growth_bytes_per_s; /* 0 unless a report would call it growing */
};

struct pool_row {
	uint32_t id; /* the same in every snapshot */
	char *name;
	char *process;
	char *ending; /* how the process ended, or NULL */
	uint32_t pid;
	uint64_t rss_bytes;  /* of the process; 0 if unknown */
	bool has_all_blocks; /* also those from before tracing began */
	bool in_windows;
	bool knows_reserved;
	uint64_t live_bytes;
	uint64_t live_error;
	uint64_t peak_bytes;
	uint64_t reserved_bytes;
	uint64_t lost;
	double allocs_per_s;
	double growth_bytes_per_s;
	uint64_t *levels; /* live bytes at the latest snapshots, oldest first */
	struct site_row *sites[SITE_ORDERS];
};

/* Everyone's requests, in the last SNAPSHOT_DISK_SECONDS. */
struct disk_row {
	uint32_t disk;
	uint32_t op;
	char *name;
	uint64_t bytes;
	struct histogram device_ns;
};

struct tracing_status {
	double overhead;
	size_t processes;
};

/* Arrays are growable ones, from base/containers.h. Texts are not yet printable. */
struct snapshot {
	uint64_t time_ns;
	struct tracing_status status;
	uint64_t lost;
	char *process;		/* if only one is traced */
	struct pool_row *pools; /* those that were used; running and large processes first */
	struct disk_row *disks; /* busiest first */
	char **notices;
};

/* Remembers what rates and levels need from one snapshot to the next. */
struct camera;

struct camera *camera_new(void);
void camera_free(struct camera *camera);
/* Takes every event, for the disks' sake. */
void camera_apply(struct camera *camera, const struct event *event);
/* Leaves status and lost to the caller. */
struct snapshot *camera_take(struct camera *camera, const struct model *model);
void snapshot_free(struct snapshot *snapshot); /* NULL is fine */

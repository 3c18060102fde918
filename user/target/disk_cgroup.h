/* The cgroup hierarchy in which block I/O has its owners: v2, or v1's blkio. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_cgroups;

/*
 * The hierarchy of the cgroup at `path`, whose id it gives. The path is a directory, or as
 * /proc/PID/cgroup shows it. With a NULL path, the hierarchy that has the I/O controller, and id
 * 0. Logs its errors.
 */
int disk_cgroups_open(const char *path, struct disk_cgroups **out, uint64_t *id);
void disk_cgroups_close(struct disk_cgroups *cgroups); /* NULL is fine */

bool disk_cgroups_are_v1(const struct disk_cgroups *cgroups);
/* "/system.slice/db.service", or "#1234" if it is gone or out of sight. Lasts until the close. */
const char *disk_cgroups_path(struct disk_cgroups *cgroups, uint64_t id);

/* A block device of the test's own, which nothing else uses and which goes when the test ends. */
#pragma once

#include "tests/support/scope.h"

struct loop_device {
	const char *name; /* "loop8" */
	const char *path;
	int fd; /* open for direct I/O */
};

/* Over a new sparse file. */
struct loop_device loop_device_new(uint64_t bytes);
/* Over any file or device. flags: LO_FLAGS_DIRECT_IO, LO_FLAGS_PARTSCAN. */
struct loop_device loop_device_over(const char *backing, uint32_t flags);
/* Makes an ext4 file system on it, and returns where that is mounted. */
const char *loop_device_mount(const struct loop_device *device);

/* These work on any block device. */

/* block_device_set("loop8", "queue/scheduler", "mq-deadline") */
void block_device_set(const char *name, const char *attribute, const char *value);
/* Opens it for direct I/O until the test ends. */
int block_device_open(const char *path);
/* One direct read or write of up to 1 MiB. Returns what the system call does. */
ssize_t block_device_read(int fd, uint64_t offset, size_t bytes);
ssize_t block_device_write(int fd, uint64_t offset, size_t bytes);

/* The kernel's own account, as in /proc/diskstats. An fsync counts as a write too. */
struct diskstats {
	int64_t reads, read_merges, read_sectors;
	int64_t writes, write_merges, write_sectors;
	int64_t discards, discard_sectors;
	int64_t flushes;
};

/* What was counted after `since`, which may be NULL. */
struct diskstats block_device_stats(const char *name, const struct diskstats *since);

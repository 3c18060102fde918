/* From what a user names to the block devices that serve it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DISK_NAME_SIZE 32

struct disk {
	char name[DISK_NAME_SIZE];	 /* as in /proc/diskstats: "nvme0n1p2", "dm-3" */
	char whole_name[DISK_NAME_SIZE]; /* as requests and EVENT_DISK name it: "nvme0n1" */
	uint64_t first_sector;		 /* of a partition; else 0 and UINT64_MAX */
	uint64_t end_sector;
	bool has_requests; /* else only bios, as device-mapper, md and zram */
};

/*
 * `what` is a device's name, a device node, an LVM volume as "group/volume", or any file or
 * directory. Fills an array, which the caller frees with arrfree: one disk, or several for a
 * multipath NVMe namespace and a Btrfs on several devices. Needs no privileges.
 *
 * Logs nothing. On failure *why_not is a sentence, which the caller frees, and the result is
 * -ENODEV if the file exists but no block device serves it (tmpfs, NFS, FUSE), else -errno.
 */
int disk_find(const char *what, struct disk **disks, char **why_not);

/* How many whole disks and volumes the host has. */
uint32_t disk_count(void);

/* A volume is a whole disk that completes bios and has no requests. */
enum disk_state {
	DISK_NO_VOLUME,
	DISK_EMPTY_VOLUME,
	DISK_VOLUME,
};

/* directory is a block device's, as "/sys/block/zram0". */
enum disk_state disk_state_in_sysfs(const char *directory);

#include "target/disk.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/containers.h"
#include "target/filesystem.h"

static bool read_number(const char *directory, const char *name, uint64_t *number)
{
	char *path = xasprintf("%s/%s", directory, name);
	FILE *file = fopen(path, "re");
	bool found = file && fscanf(file, "%" SCNu64, number) == 1;

	if (file)
		fclose(file);
	free(path);
	return found;
}

static bool has_entry(const char *directory, const char *name)
{
	char *path = xasprintf("%s/%s", directory, name);
	bool found = !access(path, F_OK);

	free(path);
	return found;
}

/* sysfs writes the slash of "cciss/c0d0" as '!'. */
static void copy_name(char name[DISK_NAME_SIZE], const char *directory)
{
	snprintf(name, DISK_NAME_SIZE, "%s", strrchr(directory, '/') + 1);
	for (char *mark = name; (mark = strchr(mark, '!'));)
		*mark = '/';
}

/* A multipath namespace, nvme0n1, makes its requests on hidden disks: nvme0c0n1, nvme0c1n1. */
static bool add_nvme_paths(struct disk **disks, struct disk disk)
{
	unsigned int subsystem, namespace;
	glob_t paths = {};
	char pattern[64];
	bool found;

	if (sscanf(disk.whole_name, "nvme%un%u", &subsystem, &namespace) != 2)
		return false;
	snprintf(pattern, sizeof(pattern), "/sys/class/block/nvme%uc*n%u", subsystem, namespace);
	found = glob(pattern, 0, NULL, &paths) == 0;
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		copy_name(disk.whole_name, paths.gl_pathv[i]);
		arrput(*disks, disk);
	}
	globfree(&paths);
	return found;
}

/* link leads to a block device's directory in sysfs, where a partition's lies in its disk's. */
static bool add_disk(struct disk **disks, const char *link)
{
	struct disk disk = { .end_sector = UINT64_MAX };
	char directory[PATH_MAX];
	uint64_t sectors;

	if (!realpath(link, directory) || !read_number(directory, "size", &sectors))
		return false;
	copy_name(disk.name, directory);
	if (read_number(directory, "start", &disk.first_sector)) {
		disk.end_sector = disk.first_sector + sectors;
		dirname(directory);
	}
	copy_name(disk.whole_name, directory);
	disk.has_requests = has_entry(directory, "mq");
	if (!add_nvme_paths(disks, disk))
		arrput(*disks, disk);
	return true;
}

uint32_t disk_count(void)
{
	glob_t disks = {};
	uint32_t count = glob("/sys/block/*", GLOB_NOSORT, NULL, &disks) ? 0 : disks.gl_pathc;

	globfree(&disks);
	return count;
}

enum disk_state disk_state_in_sysfs(const char *directory)
{
	uint64_t sectors;

	/* A multipath NVMe namespace has no requests, but its paths have them. */
	if (has_entry(directory, "mq") || has_entry(directory, "partition") ||
	    !strncmp(strrchr(directory, '/'), "/nvme", strlen("/nvme")) ||
	    !read_number(directory, "size", &sectors))
		return DISK_NO_VOLUME;
	return sectors ? DISK_VOLUME : DISK_EMPTY_VOLUME;
}

static bool add_by_number(struct disk **disks, dev_t device)
{
	char link[64];

	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major(device), minor(device));
	return add_disk(disks, link);
}

static bool add_by_name(struct disk **disks, const char *name)
{
	char *link = xasprintf("/sys/class/block/%s", name);
	bool found = !strchr(name, '/') && add_disk(disks, link);

	free(link);
	return found;
}

static bool add_by_node(struct disk **disks, const char *directory, const char *name)
{
	char *path = xasprintf("%s%s", directory, name);
	struct stat status;
	bool found = !stat(path, &status) && S_ISBLK(status.st_mode) &&
		     add_by_number(disks, status.st_rdev);

	free(path);
	return found;
}

/* Btrfs gives its files a device number of its own, and its mount names only one member. */
static void add_btrfs_members(struct disk **disks)
{
	char *pattern = xasprintf("/sys/fs/btrfs/*/devices/%s", (*disks)->name);
	glob_t found = {}, members = {};

	if (glob(pattern, 0, NULL, &found) == 0) {
		free(pattern);
		pattern = xasprintf("%s/*", dirname(found.gl_pathv[0]));
		if (glob(pattern, 0, NULL, &members) == 0)
			arrfree(*disks);
		for (size_t i = 0; i < members.gl_pathc; i++)
			add_disk(disks, members.gl_pathv[i]);
	}
	globfree(&members);
	globfree(&found);
	free(pattern);
}

/* Where an overlay's writes go; a container runtime keeps its lower layers beside it. */
static char *upper_directory(const struct mount_entry *overlay)
{
	const char *option = strstr(overlay->options, "upperdir=");

	if (!option || strcmp(overlay->type, "overlay") != 0)
		return NULL;
	option += strlen("upperdir=");
	return xchecked(strndup(option, strcspn(option, ",")));
}

static bool add_by_file(struct disk **disks, const char *file, const struct mount_entry *mounts,
			const struct mount_entry **mount)
{
	char path[PATH_MAX];
	struct stat status;

	if (!realpath(file, path) || stat(path, &status))
		return false;
	*mount = filesystem_mount_of(mounts, path);
	if (*mount && filesystem_is_remote((*mount)->type))
		return false;
	if (add_by_number(disks, status.st_dev))
		return true;
	if (!*mount || strcmp((*mount)->type, "btrfs") != 0 ||
	    !add_by_node(disks, "", (*mount)->source))
		return false;
	add_btrfs_members(disks);
	return true;
}

static char *explain_no_device(const char *file, const char *type)
{
	const char *reason = "which names no block device";

	if (filesystem_is_remote(type))
		reason = "whose I/O goes to a server or a daemon, not to a block device";
	else if (!strcmp(type, "tmpfs") || !strcmp(type, "ramfs") || !strcmp(type, "devtmpfs"))
		reason = "which lives in memory and has no block device";
	else if (!strcmp(type, "overlay"))
		reason = "whose layers cannot be traced to a block device from here";
	return xasprintf("'%s' is on %s, %s", file, type, reason);
}

static int find_under_file(const char *file, struct disk **disks, char **why_not)
{
	struct mount_entry *mounts = filesystem_mounts(0);
	const struct mount_entry *mount = NULL, *upper_mount;

	if (!add_by_file(disks, file, mounts, &mount) && mount) {
		char *upper = upper_directory(mount);

		if (upper)
			add_by_file(disks, upper, mounts, &upper_mount);
		free(upper);
	}
	if (!*disks)
		*why_not = explain_no_device(file, mount ? mount->type : "a file system");
	filesystem_mounts_free(mounts);
	return *disks ? 0 : -ENODEV;
}

int disk_find(const char *what, struct disk **disks, char **why_not)
{
	int err;

	*disks = NULL;
	*why_not = NULL;
	if (add_by_node(disks, "", what))
		return 0;
	/* What exists here comes first: a file may be named like a disk. */
	if (!access(what, F_OK))
		return find_under_file(what, disks, why_not);
	err = -errno;
	if (add_by_name(disks, what) || add_by_node(disks, "/dev/", what) ||
	    add_by_node(disks, "/dev/mapper/", what))
		return 0;
	if (err == -ENOENT)
		*why_not = xasprintf("there is no disk or file named '%s': lsblk lists the disks",
				     what);
	else
		*why_not = xasprintf("cannot reach '%s': %s", what, strerror(-err));
	return err;
}

#include "target/disk_cgroup.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "target/filesystem.h"

struct disk_cgroups {
	char *mount_point;
	bool are_v1;
	/* A cgroup's id is its directory's inode number. */
	struct {
		uint64_t key;
		char *value;
	} * paths;
};

static bool is_blkio(const struct mount_entry *mount)
{
	return !strcmp(mount->type, "cgroup") && strstr(mount->options, "blkio");
}

static bool is_v2(const struct mount_entry *mount)
{
	return !strcmp(mount->type, "cgroup2");
}

/* Whether path, as it is or below the mount point, is a cgroup of that mount's hierarchy. */
static bool find_in(const struct mount_entry *mount, const char *path, uint64_t *id)
{
	char *below = xasprintf("%s/%s", mount->point, path);
	const char *candidates[] = { path, below };
	struct stat status;

	*id = 0;
	for (size_t i = 0; i < ARRAY_SIZE(candidates) && !*id; i++)
		if (!stat(candidates[i], &status) && S_ISDIR(status.st_mode) &&
		    status.st_dev == mount->device)
			*id = status.st_ino;
	free(below);
	return *id;
}

/* Where both are mounted, blkio has the controller. */
static const struct mount_entry *choose_mount(const struct mount_entry *mounts, const char *path,
					      uint64_t *id)
{
	array_for_each(mount, mounts)
		if (is_blkio(mount) && (!path || find_in(mount, path, id)))
			return mount;
	array_for_each(mount, mounts)
		if (is_v2(mount) && (!path || find_in(mount, path, id)))
			return mount;
	return NULL;
}

static void read_paths(struct disk_cgroups *cgroups)
{
	char *roots[] = { cgroups->mount_point, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
	struct stat status;
	FTSENT *entry;

	if (!walk)
		return;
	while ((entry = fts_read(walk))) {
		const char *path = entry->fts_path + strlen(cgroups->mount_point);

		if (entry->fts_info == FTS_D && !stat(entry->fts_path, &status) &&
		    hmgeti(cgroups->paths, status.st_ino) < 0)
			hmput(cgroups->paths, status.st_ino, xstrdup(*path ? path : "/"));
	}
	fts_close(walk);
}

int disk_cgroups_open(const char *path, struct disk_cgroups **out, uint64_t *id)
{
	struct mount_entry *mounts = filesystem_mounts(0);
	const struct mount_entry *mount;
	int err = 0;

	*id = 0;
	mount = choose_mount(mounts, path, id);
	if (mount) {
		*out = xcalloc(1, sizeof(**out));
		(*out)->mount_point = xstrdup(mount->point);
		(*out)->are_v1 = is_blkio(mount);
		read_paths(*out);
	} else if (path) {
		err = log_error(-ENOENT,
				"'%s' is not a cgroup of v2 or of v1's blkio: give its "
				"directory, or its path as in /proc/PID/cgroup",
				path);
	} else {
		err = log_error(-ENOENT, "neither cgroup v2 nor v1's blkio is mounted: "
					 "mount -t cgroup2 none /sys/fs/cgroup");
	}
	filesystem_mounts_free(mounts);
	return err;
}

void disk_cgroups_close(struct disk_cgroups *cgroups)
{
	if (!cgroups)
		return;
	map_for_each(entry, cgroups->paths)
		free(entry->value);
	hmfree(cgroups->paths);
	free(cgroups->mount_point);
	free(cgroups);
}

bool disk_cgroups_are_v1(const struct disk_cgroups *cgroups)
{
	return cgroups->are_v1;
}

const char *disk_cgroups_path(struct disk_cgroups *cgroups, uint64_t id)
{
	if (hmgeti(cgroups->paths, id) < 0)
		read_paths(cgroups);
	if (hmgeti(cgroups->paths, id) < 0)
		hmput(cgroups->paths, id, xasprintf("#%" PRIu64, id));
	return hmget(cgroups->paths, id);
}

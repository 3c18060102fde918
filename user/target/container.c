#include "target/container.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "target/filesystem.h"
#include "target/proc.h"

#define ID_LENGTH	   64
#define HEX_DIGITS	   "0123456789abcdef"
#define CGROUP_MOUNT_POINT "/sys/fs/cgroup"
#define HOST_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

/* With neither an id nor a path, it is the pod. */
struct container_filter {
	char *id;	 /* has room for a whole id, and grows into one at its first match */
	char *path;	 /* without a slash at its end */
	char *hierarchy; /* NULL: any. "": v2. Else the options of v1's mount, between commas */
};

static bool follows(const char *text, const char *at, const char *word)
{
	size_t length = strlen(word);

	return (size_t)(at - text) >= length && !memcmp(at - length, word, length);
}

/*
 * Every runtime names a container's cgroup after its id: "/docker/ID", "/crio-ID.scope",
 * "/pods.slice:cri-containerd:ID". The monitor of CRI-O and Podman has it too, in "conmon-ID".
 */
static const char *find_id(const char *cgroups, const char *start)
{
	for (const char *at = cgroups; (at = strstr(at, start)); at++)
		if (at > cgroups && strchr("/-:", at[-1]) && strspn(at, HEX_DIGITS) == ID_LENGTH &&
		    strchr("/.\n", at[ID_LENGTH]) && !follows(cgroups, at, "conmon-"))
			return at;
	return NULL;
}

static bool has_id(const struct container_filter *filter, const char *cgroups)
{
	const char *id = find_id(cgroups, filter->id);

	if (id)
		memcpy(filter->id, id, ID_LENGTH);
	return id;
}

static int complete_id(struct container_filter *filter, const char *start)
{
	pid_t *pids = proc_processes();
	int err = 0;

	for (ptrdiff_t i = 0; i < arrlen(pids) && !err; i++) {
		char *cgroups = proc_read_text(pids[i], "cgroup");
		const char *id = find_id(cgroups, start);

		if (id && !has_id(filter, cgroups))
			err = log_error(-EINVAL,
					"both %s and %.*s start with '%s': give more of the id",
					filter->id, ID_LENGTH, id, start);
		free(cgroups);
	}
	arrfree(pids);
	return err;
}

int container_filter_by_id(const char *id, struct container_filter **out)
{
	/* Kubernetes shows an id as "containerd://ID". */
	const char *scheme_end = strstr(id, "://");
	const char *digits = scheme_end ? scheme_end + strlen("://") : id;
	size_t length = strlen(digits);
	struct container_filter *filter;
	char start[ID_LENGTH + 1] = "";
	int err;

	for (size_t i = 0; i < MIN(length, ID_LENGTH); i++)
		start[i] = tolower((unsigned char)digits[i]);
	if (!length || strspn(start, HEX_DIGITS) != length)
		return log_error(
			-EINVAL,
			"'%s' is not a container's id: give the hexadecimal one that `docker ps`, `crictl ps` or `podman ps` shows, or use --cgroup",
			id);
	filter = xcalloc(1, sizeof(*filter));
	filter->id = xmemdup(start, sizeof(start));
	err = complete_id(filter, start);
	if (err) {
		container_filter_free(filter);
		return err;
	}
	*out = filter;
	return 0;
}

/* "/a/b" of "a//b/", and "" of "/". */
static char *join_path(const char *first, const char *second)
{
	char *path = xasprintf("/%s/%s/", first, second), *to = path;

	for (const char *from = path; *from; from++)
		if (*from != '/' || (from[1] && from[1] != '/'))
			*to++ = *from;
	*to = '\0';
	return path;
}

static bool is_below(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return !strncmp(path, directory, length) && strchr("/", path[length]);
}

int container_filter_by_cgroup(const char *path, struct container_filter **out)
{
	struct container_filter filter = { 0 };
	struct mount_entry *mounts = filesystem_mounts(0);
	/* It need not exist yet. */
	char *directory = realpath(path, NULL) ?: join_path(path, "");
	const struct mount_entry *mount = filesystem_mount_of(mounts, directory);
	bool is_v1 = mount && !strcmp(mount->type, "cgroup");
	int err = 0;

	if (is_v1 || (mount && !strcmp(mount->type, "cgroup2"))) {
		filter.path = join_path(mount->root, directory + strlen(mount->point));
		filter.hierarchy = is_v1 ? xasprintf(",%s,", mount->options) : xstrdup("");
	} else if (*path && !is_below(directory, CGROUP_MOUNT_POINT)) {
		filter.path = join_path(path, "");
	} else {
		err = log_error(
			-EINVAL,
			"'%s' is in no mounted cgroup hierarchy: give a cgroup's directory, or its path as in /proc/PID/cgroup",
			path);
	}
	if (!err)
		*out = xmemdup(&filter, sizeof(filter));
	free(directory);
	filesystem_mounts_free(mounts);
	return err;
}

static bool is_hierarchy(const char *hierarchy, const char *controllers)
{
	char first[128];

	if (!hierarchy)
		return true;
	if (!*controllers)
		return !*hierarchy;
	snprintf(first, sizeof(first), ",%.*s,", (int)strcspn(controllers, ","), controllers);
	return strstr(hierarchy, first);
}

/* Each line is NUMBER:CONTROLLERS:PATH. A path outside our cgroup namespace starts with "/..". */
static bool has_path(const struct container_filter *filter, const char *cgroups)
{
	char *copy = xstrdup(cgroups), *rest = copy, *line;
	bool found = false;

	while (!found && (line = strsep(&rest, "\n"))) {
		const char *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		found = line && is_hierarchy(filter->hierarchy, controllers) &&
			is_below(line, filter->path) &&
			!is_below(line + strlen(filter->path), "/..");
	}
	free(copy);
	return found;
}

int container_filter_pod(struct container_filter **out)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return log_errno("--pod needs /proc: cannot read /proc/self/ns/pid");
	if (namespace.st_ino == HOST_PID_NAMESPACE)
		return log_error(
			-EINVAL,
			"--pod would trace every process of this host: run it in a pod with shareProcessNamespace, or use --container or --cgroup");
	*out = xcalloc(1, sizeof(**out));
	return 0;
}

void container_filter_free(struct container_filter *filter)
{
	if (!filter)
		return;
	free(filter->id);
	free(filter->path);
	free(filter->hierarchy);
	free(filter);
}

bool container_filter_matches_cgroups(const struct container_filter *filter, const char *cgroups)
{
	if (filter->id)
		return has_id(filter, cgroups);
	return !filter->path || has_path(filter, cgroups);
}

static bool is_pause(const struct proc_info *info)
{
	return info->inner_pid == 1 &&
	       (!strcmp(info->name, "pause") || !strcmp(info->name, "pod") ||
		!strcmp(info->name, "catatonit"));
}

bool container_filter_matches(const struct container_filter *filter, pid_t pid)
{
	char *cgroups = proc_read_text(pid, "cgroup");
	bool matches = container_filter_matches_cgroups(filter, cgroups);
	struct proc_info info;

	free(cgroups);
	return matches && proc_read_info(pid, &info) == 0 && info.pid != getpid() &&
	       !info.is_kernel_thread && !is_pause(&info) &&
	       strncmp(info.name, "runc:[", strlen("runc:[")) != 0;
}

#include "target/filesystem.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/containers.h"

/* Each bounds a call to a few milliseconds. Past them, a file may go unnoticed. */
#define MAX_MOUNTS	8192
#define MAX_DESCRIPTORS 1024
#define MAX_MAPPINGS	4096
#define MAX_NAMED	3

bool filesystem_is_remote(const char *type)
{
	/* "fuse" also stands for "fuse.sshfs"; "fuseblk" has a disk, but its daemon does the I/O.
	 */
	static const char *const types[] = {
		"9p",	  "afs", "beegfs", "ceph",  "cifs",  "coda", "fuse",   "fuseblk",  "gpfs",
		"lustre", "nfs", "nfs4",   "panfs", "pvfs2", "smb3", "vboxsf", "virtiofs", "wekafs",
	};
	size_t length = strcspn(type, ".");

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strlen(types[i]) == length && !strncmp(type, types[i], length))
			return true;
	return false;
}

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[64];

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	else
		snprintf(path, sizeof(path), "/proc/self/%s", name);
	return fopen(path, "re");
}

/* Takes the next field of a mountinfo line, in which a space is written \040. */
static char *take_field(char **line)
{
	const char *from = strsep(line, " \n") ?: "";
	char *field = xstrdup(from), *to = field;

	while (*from) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to++ = (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0');
			from += 4;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return field;
}

struct mount_entry *filesystem_mounts(pid_t pid)
{
	FILE *file = open_proc(pid, "mountinfo");
	struct mount_entry *mounts = NULL;
	size_t capacity = 0;
	char *line = NULL;

	if (!file)
		return NULL;
	while (arrlen(mounts) < MAX_MOUNTS && getline(&line, &capacity, file) > 0) {
		char *rest, *tail = strstr(line, " - ");
		struct mount_entry mount;
		unsigned int major, minor;
		int used;

		if (!tail || sscanf(line, "%d %*d %u:%u %n", &mount.id, &major, &minor, &used) != 3)
			continue;
		mount.device = makedev(major, minor);
		rest = line + used;
		tail += strlen(" - ");
		mount.root = take_field(&rest);
		mount.point = take_field(&rest);
		mount.type = take_field(&tail);
		mount.source = take_field(&tail);
		mount.options = take_field(&tail);
		arrput(mounts, mount);
	}
	free(line);
	fclose(file);
	return mounts;
}

void filesystem_mounts_free(struct mount_entry *mounts)
{
	array_for_each(mount, mounts) {
		free(mount->root);
		free(mount->point);
		free(mount->type);
		free(mount->source);
		free(mount->options);
	}
	arrfree(mounts);
}

const struct mount_entry *filesystem_mount_of(const struct mount_entry *mounts, const char *path)
{
	const struct mount_entry *found = NULL;
	size_t longest = 0;

	array_for_each(mount, mounts) {
		size_t length = strcmp(mount->point, "/") ? strlen(mount->point) : 0;

		/* A later mount at the same place hides an earlier one. */
		if (length >= longest && !strncmp(path, mount->point, length) &&
		    (path[length] == '/' || !path[length])) {
			found = mount;
			longest = length;
		}
	}
	return found;
}

/* A remote mount, and whether the process was seen to use it. */
struct suspect {
	const struct mount_entry *mount;
	bool used;
};

/* Reading the link asks the file system nothing; following it would. */
static void search_directory(pid_t pid, const struct mount_entry *mounts, struct suspect *suspects)
{
	char link[64], path[PATH_MAX] = "";
	const struct mount_entry *mount;

	snprintf(link, sizeof(link), "/proc/%d/cwd", pid);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		return;
	mount = filesystem_mount_of(mounts, path);
	array_for_each(suspect, suspects)
		suspect->used |= suspect->mount == mount;
}

static int mount_id_of(int fdinfo_directory, const char *descriptor)
{
	int fd = openat(fdinfo_directory, descriptor, O_RDONLY | O_CLOEXEC);
	char text[128] = "";
	const char *field;

	if (fd < 0)
		return -1;
	field = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "mnt_id:") : NULL;
	close(fd);
	return field ? atoi(field + strlen("mnt_id:")) : -1;
}

static void search_descriptors(pid_t pid, struct suspect *suspects)
{
	char path[64], first;
	struct dirent *entry;
	DIR *descriptors;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	descriptors = opendir(path);
	if (!descriptors)
		return;
	for (int i = 0; i < MAX_DESCRIPTORS && (entry = readdir(descriptors)); i++) {
		int id;

		/* Only files: describing an epoll or an io_uring takes locks that its owner needs.
		 */
		if (readlinkat(dirfd(descriptors), entry->d_name, &first, 1) != 1 || first != '/')
			continue;
		snprintf(path, sizeof(path), "../fdinfo/%.16s", entry->d_name);
		id = mount_id_of(dirfd(descriptors), path);
		array_for_each(suspect, suspects)
			suspect->used |= suspect->mount->id == id;
	}
	closedir(descriptors);
}

/* A mapping names only its device, so of a file system's mounts the first stands for all. */
static void search_mappings(pid_t pid, struct suspect *suspects)
{
	FILE *file = open_proc(pid, "maps");
	size_t capacity = 0;
	char *line = NULL;

	if (!file)
		return;
	for (int i = 0; i < MAX_MAPPINGS && getline(&line, &capacity, file) > 0; i++) {
		unsigned int major, minor;

		if (sscanf(line, "%*s %*s %*s %x:%x", &major, &minor) != 2)
			continue;
		array_for_each(suspect, suspects) {
			if (suspect->mount->device == makedev(major, minor)) {
				suspect->used = true;
				break;
			}
		}
	}
	free(line);
	fclose(file);
}

static char *describe(pid_t pid, const struct suspect *suspects)
{
	char *text = NULL;
	size_t size;
	FILE *out = xchecked(open_memstream(&text, &size));
	int used = 0;

	fprintf(out, "Process %d uses files on ", pid);
	array_for_each(suspect, suspects)
		if (suspect->used && used++ < MAX_NAMED)
			fprintf(out, "%s%s (%s)", used > 1 ? ", " : "", suspect->mount->point,
				suspect->mount->type);
	if (used > MAX_NAMED)
		fprintf(out, " and %d more", used - MAX_NAMED);
	fputs(", whose I/O is not seen: it makes no block requests here. "
	      "`tideline iobench FILE` measures such storage.",
	      out);
	fclose(out);
	if (used)
		return text;
	free(text);
	return NULL;
}

char *filesystem_unseen_io(pid_t pid)
{
	struct mount_entry *mounts = filesystem_mounts(pid);
	struct suspect *suspects = NULL;
	char *sentence = NULL;

	array_for_each(mount, mounts)
		if (filesystem_is_remote(mount->type))
			arrput(suspects, (struct suspect){ .mount = mount });
	if (suspects) {
		search_directory(pid, mounts, suspects);
		search_descriptors(pid, suspects);
		search_mappings(pid, suspects);
		sentence = describe(pid, suspects);
	}
	arrfree(suspects);
	filesystem_mounts_free(mounts);
	return sentence;
}

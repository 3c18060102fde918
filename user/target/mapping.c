#include "target/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/in_root.h"

void mapping_trim_path(char *path)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(path);

	if (length >= strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
		path[length - strlen(deleted)] = '\0';
}

bool mapping_parse(char *line, struct mapping *mapping)
{
	char permissions[5] = "";
	int path_at = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		   &mapping->start, &mapping->end, permissions, &mapping->offset, &mapping->inode,
		   &path_at) != 5)
		return false;
	mapping_trim_path(line + path_at);
	mapping->writable = permissions[1] == 'w';
	mapping->executable = permissions[2] == 'x';
	mapping->path = line + path_at;
	return mapping->start < mapping->end;
}

/* The kernel backs shared anonymous memory with a deleted /dev/zero. */
bool mapping_is_file(const struct mapping *mapping)
{
	return mapping->inode && strcmp(mapping->path, "/dev/zero") != 0;
}

int mapping_each(pid_t tid, mapping_visit_fn *visit, void *context)
{
	char path[64], *line = NULL;
	struct mapping mapping;
	size_t capacity = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = fopen(path, "re");
	if (!maps)
		return -errno;
	while (getline(&line, &capacity, maps) > 0)
		if (mapping_parse(line, &mapping))
			visit(context, &mapping);
	free(line);
	fclose(maps);
	return 0;
}

static int open_if_mapped(int root_fd, const char *path, const struct mapping *mapping,
			  bool known_to_be)
{
	int fd = in_root_open(root_fd, path);
	struct stat status;

	/* overlayfs changes the device, and the top bits of the inode. */
	if (fd < 0 || known_to_be ||
	    (fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)mapping->inode))
		return fd;
	close(fd);
	return -1;
}

static bool links_to(const char *link, const char *path)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 && !strcmp(target, path);
}

int mapping_open_file(pid_t tid, int root_fd, const struct mapping *mapping)
{
	char link[96];
	int fd;

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
		 mapping->end);
	fd = open_if_mapped(AT_FDCWD, link, mapping, links_to(link, mapping->path));
	/* That takes CAP_SYS_ADMIN, and the mapping may be gone already. */
	if (fd < 0)
		fd = open_if_mapped(root_fd, mapping->path, mapping, false);
	return fd < 0 ? -ENOENT : fd;
}

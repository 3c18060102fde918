/* File systems whose I/O never reaches this machine's block layer on a process's behalf. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * NULL, or a sentence that names the network and FUSE file systems on which the process has
 * files open or mapped, or its working directory. The caller frees it. Reads a bounded amount of
 * /proc and never touches the file systems, which may hang.
 */
char *filesystem_unseen_io(pid_t pid);

/* Whether a type, as /proc/mounts names it, is one of those. */
bool filesystem_is_remote(const char *type);

struct mount_entry {
	int id;
	dev_t device;
	char *root; /* the directory of the file system that is mounted */
	char *point;
	char *type;
	char *source;
	char *options; /* the file system's own */
};

/* The mounts that a process sees, as an array; NULL if it is gone. pid 0 is this process. */
struct mount_entry *filesystem_mounts(pid_t pid);
void filesystem_mounts_free(struct mount_entry *mounts);
/* The mount that holds an absolute path without links, judged by its text alone; or NULL. */
const struct mount_entry *filesystem_mount_of(const struct mount_entry *mounts, const char *path);

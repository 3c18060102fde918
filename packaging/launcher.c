/*
 * The one-file tideline: unpacks the program, its libraries and what goes into a target, once,
 * and runs the program. Root runs those files and other users' commands load them, so everyone
 * may read the folder and nobody else may change it.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PROGRAM	       "tideline"
#define PLACE_VARIABLE "TIDELINE_UNPACK_DIR"
#define PUBLIC	       0755
#define OTHERS_WRITE   (S_IWGRP | S_IWOTH)

struct file {
	const char *name;
	const char *bytes;
	size_t size;
};

/* From embed.sh. The name changes with any file, and the last file has none. */
extern const char build_name[], placeholder[];
extern const struct file files[];

/* The first outlasts a reboot and is never swept, which a service's LD_PRELOAD needs. */
static const char *const usual_places[] = { "/var/lib", "/var/tmp", "/tmp", "/dev/shm", NULL };

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
	errno = ENAMETOOLONG;
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* Each function below returns NULL, or what is wrong. */

/* Whoever may rename a folder on the way can put another in its place. */
static const char *check_way_to(const char *place)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s", place);
	for (char *step = path;; step = dirname(step)) {
		if (lstat(step, &status))
			return strerror(errno);
		if ((status.st_uid != 0 && status.st_uid != geteuid()) ||
		    (status.st_mode & OTHERS_WRITE && !(status.st_mode & S_ISVTX)))
			return "another user can change it, or a folder above it";
		if (!strcmp(step, "/"))
			return NULL;
	}
}

static const char *make_folder(const char *path)
{
	struct stat status;

	if ((mkdir(path, PUBLIC) && errno != EEXIST) || lstat(path, &status))
		return strerror(errno);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & OTHERS_WRITE)
		return "tideline's name in it is taken by something that is not yours alone";
	return NULL;
}

static bool write_at(int fd, const char *bytes, size_t size, size_t offset)
{
	for (ssize_t written; size; bytes += written, size -= written, offset += written) {
		written = pwrite(fd, bytes, size, (off_t)offset);
		if (written < 0)
			return false;
	}
	return true;
}

/* Points the program at its loader and libraries. Slashes pad a path without changing it. */
static bool relocate(int fd, const struct file *program, const char *folder)
{
	const char *end = program->bytes + program->size;
	size_t room = strlen(placeholder);
	char padded[PATH_MAX];

	memset(padded, '/', room);
	mempcpy(padded, folder, strlen(folder));
	for (const char *at = program->bytes; (at = memmem(at, end - at, placeholder, room));
	     at += room)
		if (!write_at(fd, padded, room, at - program->bytes))
			return false;
	return true;
}

/* A file has its name only once it is whole, so launchers may race, and crash. */
static const char *unpack_file(const struct file *file, const char *folder)
{
	char path[PATH_MAX], draft[PATH_MAX];
	const char *problem;
	struct stat status;
	int fd;

	if (!join(path, folder, file->name))
		return strerror(errno);
	if (!lstat(path, &status) && (size_t)status.st_size == file->size)
		return NULL;
	memcpy(draft, path, sizeof(draft));
	problem = make_folder(dirname(draft));
	if (problem)
		return problem;
	fd = join(draft, folder, ".XXXXXX") ? mkstemp(draft) : -1;
	if (fd < 0)
		return strerror(errno);
	if (!write_at(fd, file->bytes, file->size, 0) ||
	    (!strcmp(file->name, PROGRAM) && !relocate(fd, file, folder)) || fchmod(fd, PUBLIC) ||
	    fsync(fd))
		problem = strerror(errno);
	/* Closed first, as a program cannot run while it is open for writing. */
	close(fd);
	if (!problem && rename(draft, path))
		problem = strerror(errno);
	if (problem)
		unlink(draft);
	return problem;
}

/* Returns only if the program cannot run from there. */
static const char *run_in(const char *given_place, char **argv)
{
	char place[PATH_MAX], folder[PATH_MAX], program[PATH_MAX];
	struct statvfs filesystem;
	const char *problem;
	mode_t their_umask;

	if (!realpath(given_place, place) || statvfs(place, &filesystem))
		return strerror(errno);
	if (filesystem.f_flag & ST_NOEXEC)
		return "it is mounted noexec";
	if (strpbrk(place, ":$"))
		return "the loader cannot use a path with ':' or '$'";
	if ((size_t)snprintf(folder, sizeof(folder), "%s/%s-%u", place, build_name, geteuid()) >
		    strlen(placeholder) ||
	    !join(program, folder, PROGRAM))
		return strerror(ENAMETOOLONG);

	their_umask = umask(0);
	problem = check_way_to(place) ?: make_folder(folder);
	for (const struct file *file = files; file->name && !problem; file++)
		problem = unpack_file(file, folder);
	umask(their_umask);
	if (problem)
		return problem;
	execv(program, argv);
	return strerror(errno);
}

int main(int argc __attribute__((unused)), char **argv)
{
	const char *const chosen_place[] = { secure_getenv(PLACE_VARIABLE), NULL };
	const char *const *places = *chosen_place ? chosen_place : usual_places;
	const char *problems[sizeof(usual_places) / sizeof(*usual_places)];
	size_t tried;

	for (tried = 0; places[tried]; tried++)
		problems[tried] = run_in(places[tried], argv);
	fputs("tideline: there is no place to unpack into", stderr);
	for (size_t i = 0; i < tried; i++)
		fprintf(stderr, "%s%s: %s", i ? "; " : " (", places[i], problems[i]);
	fputs("); set " PLACE_VARIABLE " to a folder of yours where programs may run\n", stderr);
	return EXIT_FAILURE;
}

#include "base/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/invoker.h"
#include "base/log.h"

struct out_file {
	FILE *stream;
	char *path;
	char *draft_path; /* NULL when writing straight to a pipe or device */
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Which of our standard descriptors a link such as /dev/stdout leads to, or -1. */
static int standard_fd_at(const char *path)
{
	static const int fds[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };
	struct stat named, ours;

	if (lstat(path, &named) || !S_ISLNK(named.st_mode) || stat(path, &named))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (!fstat(fds[i], &ours) && is_same_file(&named, &ours) &&
		    (fds[i] != STDIN_FILENO || S_ISREG(ours.st_mode)))
			return fds[i];
	return -1;
}

/* Sets *fd for what is written as it is, and else to -1. Refuses what must not be replaced. */
static int open_in_place(const char *path, int flags, int *fd)
{
	int standard = strcmp(path, "-") ? standard_fd_at(path) : STDOUT_FILENO;
	struct stat status;

	*fd = -1;
	if (standard >= 0)
		*fd = fcntl(standard, F_DUPFD_CLOEXEC, 0);
	else if (stat(path, &status) || S_ISREG(status.st_mode))
		return 0;
	else if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))
		*fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags);
	else
		return log_error(-EINVAL, "'%s' is a %s; name a file", path,
				 S_ISDIR(status.st_mode)   ? "folder"
				 : S_ISBLK(status.st_mode) ? "disk"
							   : "socket");
	if (*fd < 0 && errno == ENXIO)
		return log_error(-ENXIO, "nothing reads '%s'; start the reader first", path);
	if (*fd < 0)
		return log_errno("cannot open '%s'", path);
	if (standard < 0)
		fcntl(*fd, F_SETFL, 0);
	return 0;
}

static int create_new(const char *path, mode_t mode)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	uid_t uid;
	gid_t gid;

	/* FAT and root-squashed NFS refuse; the data matters more than its owner. */
	if (fd >= 0 && invoker_ids(&uid, &gid) && fchown(fd, uid, gid))
		log_debug("cannot give '%s' to user %u", path, uid);
	return fd;
}

int out_file_create(const char *path, mode_t mode, bool replace)
{
	int fd;
	/* Stop signals are blocked by now, so waiting for a reader could not be ended. */
	int err = open_in_place(path, O_NONBLOCK, &fd);

	if (err || fd >= 0)
		return err ?: fd;
	if (replace && unlink(path) && errno != ENOENT)
		return log_errno("cannot replace '%s'", path);
	fd = create_new(path, mode);
	if (fd < 0 && errno == EEXIST)
		return log_error(-EEXIST, "'%s' exists; choose another name, or add --force", path);
	return fd < 0 ? log_errno("cannot create '%s'", path) : fd;
}

int out_file_open(const char *path, struct out_file **out)
{
	struct out_file *file = xcalloc(1, sizeof(*file));
	int fd, err = open_in_place(path, 0, &fd);

	file->path = xstrdup(path);
	if (!err && fd < 0) {
		file->draft_path = xasprintf("%s.%d.part", path, getpid());
		fd = create_new(file->draft_path, 0600);
		err = fd < 0 ? log_errno("cannot create '%s'", path) : 0;
	}
	if (err) {
		out_file_discard(file);
		return err;
	}
	file->stream = xchecked(fdopen(fd, "w"));
	*out = file;
	return 0;
}

FILE *out_file_stream(const struct out_file *file)
{
	return file->stream;
}

int out_file_commit(struct out_file *file)
{
	int err = 0;

	/* NFS tells of a failed write only at a close. */
	if (fflush(file->stream) || ferror(file->stream) || close(dup(fileno(file->stream))) ||
	    (file->draft_path && rename(file->draft_path, file->path)))
		err = log_errno("cannot write '%s'", file->path);
	out_file_discard(file);
	return err;
}

void out_file_discard(struct out_file *file)
{
	if (!file)
		return;
	if (file->stream) {
		fclose(file->stream);
		if (file->draft_path)
			unlink(file->draft_path);
	}
	free(file->draft_path);
	free(file->path);
	free(file);
}

bool out_file_is_same(const char *output_path, const char *input_path)
{
	struct stat output, input;

	return stat(output_path, &output) == 0 && stat(input_path, &input) == 0 &&
	       is_same_file(&output, &input);
}

bool out_file_is_stdout(const char *path)
{
	return path && (!strcmp(path, "-") || standard_fd_at(path) == STDOUT_FILENO);
}

char *out_file_new_name(const char *extension)
{
	time_t now = time(NULL);
	struct stat status;
	struct tm local;
	char stem[64], *path;

	strftime(stem, sizeof(stem), "tideline-%Y%m%d-%H%M%S", localtime_r(&now, &local));
	path = xasprintf("%s.%s", stem, extension);
	for (int number = 2; !lstat(path, &status); number++) {
		free(path);
		path = xasprintf("%s-%d.%s", stem, number, extension);
	}
	return path;
}

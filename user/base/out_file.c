#include "base/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/invoker.h"
#include "base/log.h"

struct out_file {
	FILE *stream;
	char *path;
	char *draft_path; /* NULL when writing straight to a pipe or device */
};

static bool is_stream(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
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

	if (is_stream(path)) {
		/* Stop signals are blocked by now, so waiting for a reader could not be ended. */
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
		if (fd < 0 && errno == ENXIO)
			return log_error(-ENXIO, "nothing reads '%s'; start the reader first",
					 path);
		if (fd >= 0)
			fcntl(fd, F_SETFL, 0);
	} else {
		if (replace && unlink(path) && errno != ENOENT)
			return log_errno("cannot replace '%s'", path);
		fd = create_new(path, mode);
	}
	if (fd < 0 && errno == EEXIST)
		return log_error(-EEXIST, "'%s' exists; choose another name, or add --force", path);
	return fd < 0 ? log_errno("cannot create '%s'", path) : fd;
}

int out_file_open(const char *path, struct out_file **out)
{
	struct out_file *file = xcalloc(1, sizeof(*file));
	int fd, err;

	file->path = xstrdup(path);
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
		fd = dup(STDOUT_FILENO);
	} else if (is_stream(path)) {
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else {
		file->draft_path = xasprintf("%s.%d.part", path, getpid());
		fd = create_new(file->draft_path, 0600);
	}
	if (fd < 0) {
		err = log_errno("cannot create '%s'", path);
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

	if (fflush(file->stream) || ferror(file->stream) ||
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
	       output.st_dev == input.st_dev && output.st_ino == input.st_ino;
}

bool out_file_is_stdout(const char *path)
{
	return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

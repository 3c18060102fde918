#include "events/capture_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "events/capture_format.h"

static bool is_capture(const char *path)
{
	char magic[sizeof(CAPTURE_MAGIC)] = "";
	struct stat status;
	int fd = !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC)
								 : -1;
	bool found;

	if (fd < 0)
		return false;
	found = read(fd, magic, sizeof(magic) - 1) > 0 && !strcmp(magic, CAPTURE_MAGIC);
	close(fd);
	return found;
}

int capture_guard(const char *output_path)
{
	if (output_path && is_capture(output_path))
		return log_error(-EEXIST, "'%s' is a capture; choose another name for the output",
				 output_path);
	return 0;
}

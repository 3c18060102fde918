#include "base/in_root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Opening a device or a FIFO can act or block, so the file is looked at before it is opened. */
int in_root_open(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int handle = root_fd == AT_FDCWD ? open(path, how.flags)
					 : syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	struct stat status;
	char link[32];
	int fd = -1;

	if (handle < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	/* Files in /proc are regular too, but have no size. */
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

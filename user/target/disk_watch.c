#include "target/disk_watch.h"

#include <glob.h>
#include <limits.h>
#include <linux/netlink.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/disk.h"

#define KERNEL_UEVENTS 1 /* the netlink group; udev repeats them on another */

enum source {
	STOP,
	UEVENTS,
	SETTINGS,
	DOORBELL,
	SOURCES
};

struct disk_watch {
	struct pollfd sources[SOURCES];
	void (*on_volume)(void *);
	void *context;
	pthread_t thread;
};

static int open_uevents(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && bind(fd, (struct sockaddr *)&kernel, sizeof(kernel))) {
		close(fd);
		return -1;
	}
	return fd;
}

/* A uevent begins as "add@/devices/virtual/block/dm-0". One that was dropped may have been ours. */
static bool uevent_tells_of_volume(int fd)
{
	char event[PATH_MAX] = "", directory[sizeof("/sys") + PATH_MAX];
	const char *path;

	if (recv(fd, event, sizeof(event) - 1, 0) < 0)
		return true;
	path = strchr(event, '@');
	if (!path || !strstr(path, "/block/") || !strncmp(event, "remove@", strlen("remove@")))
		return false;
	snprintf(directory, sizeof(directory), "/sys%s", path + 1);
	return disk_state_in_sysfs(directory) != DISK_NO_VOLUME;
}

/* zram sends no uevent when it gets its size, so writes to an empty volume's settings are watched.
 */
static bool watch_empty_volumes(int inotify)
{
	glob_t disks = {};
	bool all_empty = glob("/sys/block/*", 0, NULL, &disks) == 0;

	for (size_t i = 0; all_empty && i < disks.gl_pathc; i++) {
		const char *disk = disks.gl_pathv[i];

		if (disk_state_in_sysfs(disk) != DISK_NO_VOLUME)
			all_empty = inotify_add_watch(inotify, disk, IN_MODIFY) >= 0 &&
				    disk_state_in_sysfs(disk) == DISK_EMPTY_VOLUME;
	}
	globfree(&disks);
	return all_empty;
}

static void *await_volume(void *argument)
{
	struct disk_watch *watch = argument;
	struct pollfd *sources = watch->sources;

	for (;;) {
		if (poll(sources, SOURCES, -1) <= 0)
			continue;
		if (sources[STOP].revents)
			return NULL;
		if (sources[SETTINGS].revents || sources[DOORBELL].revents ||
		    uevent_tells_of_volume(sources[UEVENTS].fd))
			break;
	}
	watch->on_volume(watch->context);
	return NULL;
}

static void free_watch(struct disk_watch *watch)
{
	for (int i = 0; i < DOORBELL; i++)
		if (watch->sources[i].fd >= 0)
			close(watch->sources[i].fd);
	free(watch);
}

struct disk_watch *disk_watch_start(int doorbell_fd, void (*on_volume)(void *), void *context)
{
	struct disk_watch *watch = xcalloc(1, sizeof(*watch));
	struct pollfd *sources = watch->sources;

	watch->on_volume = on_volume;
	watch->context = context;
	sources[STOP] = (struct pollfd){ .fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN };
	sources[UEVENTS] = (struct pollfd){ .fd = open_uevents(), .events = POLLIN };
	sources[SETTINGS] = (struct pollfd){ .fd = inotify_init1(IN_CLOEXEC), .events = POLLIN };
	sources[DOORBELL] = (struct pollfd){ .fd = doorbell_fd, .events = POLLIN };
	if (sources[STOP].fd >= 0 && sources[UEVENTS].fd >= 0 &&
	    watch_empty_volumes(sources[SETTINGS].fd) &&
	    !pthread_create(&watch->thread, NULL, await_volume, watch))
		return watch;
	free_watch(watch);
	return NULL;
}

void disk_watch_stop(struct disk_watch *watch)
{
	if (!watch)
		return;
	eventfd_write(watch->sources[STOP].fd, 1);
	pthread_join(watch->thread, NULL);
	free_watch(watch);
}

#include "tests/support/loop_device.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "tests/support/child.h"

#define FIRST_NUMBER 100 /* above those that losetup hands out */

static char io_buffer[MIB] __attribute__((aligned(65536)));

static int control_loops(unsigned long request, int number)
{
	int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	int result = ioctl(control, request, number), error = errno;

	close(control);
	errno = error;
	return result;
}

/* It is busy until a file system that was on it has quite gone. */
static void remove_loop(void *number)
{
	for (int tries = 0; tries < 200; tries++) {
		if (control_loops(LOOP_CTL_REMOVE, (intptr_t)number) >= 0 || errno != EBUSY)
			return;
		usleep(10000);
	}
}

static void close_descriptor(void *fd)
{
	close((intptr_t)fd);
}

int block_device_open(const char *path)
{
	int fd = open(path, O_RDWR | O_DIRECT | O_CLOEXEC);

	if (fd < 0)
		fail_with("cannot open %s: %s", path, strerror(errno));
	scope_defer(close_descriptor, (void *)(intptr_t)fd);
	return fd;
}

/* A new device, not a free one: its settings and its statistics are then the test's alone. */
struct loop_device loop_device_over(const char *backing, uint32_t flags)
{
	struct loop_config config = { .info.lo_flags = flags | LO_FLAGS_AUTOCLEAR };
	int number = FIRST_NUMBER, err;
	struct loop_device device;

	for (; control_loops(LOOP_CTL_ADD, number) < 0; number++)
		if (errno != EEXIST)
			fail_with("cannot add a loop device: %s", strerror(errno));
	scope_defer(remove_loop, (void *)(intptr_t)number);
	device.name = scope_printf("loop%d", number);
	device.path = scope_printf("/dev/%s", device.name);
	device.fd = block_device_open(device.path);
	/* udev does not probe a device that is locked. */
	assert_return_code(flock(device.fd, LOCK_EX), errno);

	config.fd = open(backing, O_RDWR | O_CLOEXEC);
	err = ioctl(device.fd, LOOP_CONFIGURE, &config) ? errno : 0;
	close(config.fd);
	if (err)
		fail_with("cannot put %s on %s: %s", device.path, backing, strerror(err));
	/* The scan for partitions wakes us before its read is accounted. */
	while (atoi(file_contents(scope_printf("/sys/block/%s/inflight", device.name), NULL)))
		usleep(1000);
	return device;
}

/* In memory, so that the test makes no I/O on any other disk. */
struct loop_device loop_device_new(uint64_t bytes)
{
	int file = memfd_create("loop", MFD_CLOEXEC);

	assert_return_code(file, errno);
	scope_defer(close_descriptor, (void *)(intptr_t)file);
	assert_return_code(ftruncate(file, bytes), errno);
	return loop_device_over(scope_printf("/proc/self/fd/%d", file), LO_FLAGS_PARTSCAN);
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

const char *loop_device_mount(const struct loop_device *device)
{
	char *path = scope_printf("%s", temp_path(device->name));

	output_of(ARGS("mkfs.ext4", "-qF", "-b", "4096", "-E",
		       "lazy_itable_init=0,lazy_journal_init=0", device->path));
	assert_return_code(mkdir(path, 0755), errno);
	assert_return_code(mount(device->path, path, "ext4", 0, NULL), errno);
	scope_defer(unmount, path);
	return path;
}

void block_device_set(const char *name, const char *attribute, const char *value)
{
	file_fill(scope_printf("/sys/class/block/%s/%s", name, attribute), value);
}

ssize_t block_device_read(int fd, uint64_t offset, size_t bytes)
{
	return pread(fd, io_buffer, bytes, offset);
}

ssize_t block_device_write(int fd, uint64_t offset, size_t bytes)
{
	return pwrite(fd, io_buffer, bytes, offset);
}

struct diskstats block_device_stats(const char *name, const struct diskstats *since)
{
	const char *text = file_contents(scope_printf("/sys/class/block/%s/stat", name), NULL);
	struct diskstats now, then = since ? *since : (struct diskstats){};

	assert_int_equal(sscanf(text,
				"%ld %ld %ld %*d %ld %ld %ld %*d %*d %*d %*d %ld %*d %ld %*d %ld",
				&now.reads, &now.read_merges, &now.read_sectors, &now.writes,
				&now.write_merges, &now.write_sectors, &now.discards,
				&now.discard_sectors, &now.flushes),
			 9);
	return (struct diskstats){
		.reads = now.reads - then.reads,
		.read_merges = now.read_merges - then.read_merges,
		.read_sectors = now.read_sectors - then.read_sectors,
		.writes = now.writes - then.writes,
		.write_merges = now.write_merges - then.write_merges,
		.write_sectors = now.write_sectors - then.write_sectors,
		.discards = now.discards - then.discards,
		.discard_sectors = now.discard_sectors - then.discard_sectors,
		.flushes = now.flushes - then.flushes,
	};
}

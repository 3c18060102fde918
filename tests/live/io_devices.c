/* `tideline io` on devices that are slow, fail, come late or have no requests. */
#include <errno.h>
#include <fcntl.h>
#include <linux/blkpg.h>
#include <linux/loop.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "target/disk.h"
#include "tests/support/io_watch.h"
#include "tests/support/loop_device.h"
#include "tests/support/slow_file.h"

#define DISK_BYTES (64 * MIB)
#define PAGE	   4096
#define DELAY_MS   150
#define DELAY_NS   (DELAY_MS * NS_PER_MS)
#define MAX_TRIES  20

static int read_page(int fd)
{
	return block_device_read(fd, 0, PAGE) == PAGE ? 0 : -1;
}

/* By our own clock. A busy machine adds time, so it goes on until one is within 5% of the delay. */
static struct histogram time_calls(int (*call)(int fd), int fd)
{
	struct histogram own = {};

	while (own.count < 2 || (own.min > DELAY_NS * 105 / 100 && own.count < MAX_TRIES)) {
		uint64_t start_ns = clock_now_ns();

		assert_return_code(call(fd), errno);
		histogram_add(&own, clock_now_ns() - start_ns);
	}
	arrfree(own.buckets);
	return own;
}

static void assert_delayed(const cJSON *row, const struct histogram *own)
{
	assert_int_equal(int_at(row, "count"), own->count);
	assert_in_range(int_at(row, "latency_ns.min"), DELAY_NS * 95 / 100, own->min);
	assert_in_range(int_at(row, "latency_ns.max"), DELAY_NS * 95 / 100, own->max);
}

static void check_known_delay(const char *path)
{
	int fd = block_device_open(path);
	struct child *watch =
		IO_WATCH("-j", "-d", path, "--slow", "100ms", "-p", scope_printf("%d", getpid()));
	struct histogram own = time_calls(read_page, fd);
	const cJSON *lines = io_watch_stop(watch), *slow = json_at(lines->child, "slow");
	const cJSON *row = IO_ROW(lines, .op = "read", .owner = "process", .pid = getpid());

	assert_delayed(row, &own);
	assert_int_equal(cJSON_GetArraySize(slow), own.count);
	assert_int_equal(int_at(slow->child, "pid"), getpid());
	assert_int_equal(int_at(slow->child, "bytes"), PAGE);
}

TEST(a_known_delay_of_a_loop_device_comes_back)
{
	struct slow_file *file = slow_file_mount();
	struct loop_device disk = loop_device_over(file->path, 0);

	file->transfer_delay_us = DELAY_MS * 1000;
	check_known_delay(disk.path);
}

static void remove_module(void *name)
{
	output_of(ARGS("rmmod", name));
}

TEST(a_known_delay_of_null_blk_comes_back)
{
	if (!in_guest())
		skip_because("it loads a kernel module, which is done only in the test kernels");
	if (child_wait(child_start(ARGS("modprobe", "null_blk", "irqmode=2",
					scope_printf("completion_nsec=%llu", DELAY_NS)))))
		skip_because("this kernel has no null_blk");
	scope_defer(remove_module, "null_blk");
	check_known_delay("/dev/nullb0");
}

static void remove_volume(void *name)
{
	output_of(ARGS("dmsetup", "remove", "--noudevsync", "--retry", name));
}

/* Returns its name. */
static const char *make_volume(const char *table)
{
	char *name = scope_printf("tideline-%d", getpid());

	output_of(ARGS("dmsetup", "create", "--noudevsync", name, "--table", table));
	scope_defer(remove_volume, name);
	output_of(ARGS("dmsetup", "mknodes", name));
	return name;
}

TEST(a_known_delay_of_device_mapper_comes_back)
{
	struct loop_device disk;

	if (!in_guest())
		skip_because("it needs dm-delay, which is loaded only in the test kernels");
	disk = loop_device_new(DISK_BYTES);
	check_known_delay(scope_printf(
		"/dev/mapper/%s",
		make_volume(scope_printf("0 8192 delay %s 0 %d", disk.path, DELAY_MS))));
}

TEST(a_volume_counts_a_split_bio_once_and_its_member_twice)
{
	struct loop_device disk;
	const char *volume;
	const cJSON *lines;
	struct child *watch;
	int fd;

	if (!in_guest())
		skip_because("it needs device-mapper, which is loaded only in the test kernels");
	disk = loop_device_new(DISK_BYTES);
	volume = make_volume(scope_printf("0 64 linear %s 4096\n64 64 linear %s 0\n128 64 error",
					  disk.path, disk.path));
	fd = block_device_open(scope_printf("/dev/mapper/%s", volume));
	watch = IO_WATCH("-j", "-d", volume, "-d", disk.name, "--by", "process");
	assert_int_equal(block_device_write(fd, 24 * KIB, 16 * KIB), 16 * KIB);
	assert_return_code(fsync(fd), errno);
	assert_int_equal(block_device_read(fd, 64 * KIB, PAGE), -1);
	lines = io_watch_stop(watch);

	assert_int_equal(IO_SUM(lines, "count", .device = "dm-0", .op = "write"), 1);
	assert_int_equal(IO_SUM(lines, "count", .device = "dm-0", .op = "flush"), 1);
	assert_int_equal(IO_SUM(lines, "errors", .device = "dm-0", .op = "read"), 1);
	assert_int_equal(IO_SUM(lines, "count", .device = disk.name, .op = "write"), 2);
	assert_int_equal(IO_SUM(lines, "bytes", .owner = "process", .op = "write", .pid = getpid()),
			 2 * (16 * KIB));
}

static void remove_zram(void *number)
{
	file_fill("/sys/class/zram-control/hot_remove", number);
}

TEST(zram_is_timed_by_its_bios)
{
	const char *name;
	struct diskstats kernel;
	struct child *watch;
	const cJSON *lines;
	struct stat control;
	char *number;
	int fd;

	if (in_guest())
		output_of(ARGS("modprobe", "zram", "num_devices=0"));
	if (stat("/sys/class/zram-control/hot_add", &control) || !(control.st_mode & S_IRUSR))
		skip_because("this machine has no zram, or allows no new zram device");
	number = scope_printf("%d", atoi(file_contents("/sys/class/zram-control/hot_add", NULL)));
	scope_defer(remove_zram, number);
	name = scope_printf("zram%s", number);
	block_device_set(name, "disksize", "16M");
	fd = block_device_open(scope_printf("/dev/%s", name));
	kernel = block_device_stats(name, NULL);
	watch = IO_WATCH("-j", "-d", name, "--by", "process");
	for (int i = 0; i < 100; i++) {
		assert_int_equal(block_device_write(fd, i * 16 * KIB, 16 * KIB), 16 * KIB);
		assert_int_equal(block_device_read(fd, i * 16 * KIB, PAGE), PAGE);
	}
	lines = io_watch_stop(watch);
	kernel = block_device_stats(name, &kernel);

	assert_int_equal(IO_SUM(lines, "count", .op = "write"), kernel.writes);
	assert_int_equal(IO_SUM(lines, "bytes", .op = "write"), 100 * (16 * KIB));
	assert_int_equal(IO_SUM(lines, "count", .op = "read", .owner = "process", .pid = getpid()),
			 100);
	assert_true(cJSON_IsNull(json_at(IO_ROW(lines, .op = "write"), "queue_ns")));
}

TEST(the_wait_of_a_synced_write_shows_in_the_flush)
{
	struct slow_file *file = slow_file_mount();
	struct loop_device disk = loop_device_over(file->path, 0);
	struct child *watch = IO_WATCH("-j", "-d", disk.name);
	struct histogram own;
	const cJSON *lines;

	file->sync_delay_us = DELAY_MS * 1000;
	assert_int_equal(block_device_write(disk.fd, 0, PAGE), PAGE);
	own = time_calls(fsync, disk.fd);
	lines = io_watch_stop(watch);
	assert_delayed(IO_ROW(lines, .op = "flush"), &own);
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), 1);
}

/* The loop driver completes the part of a short read that it got, and requeues the rest. */
TEST(a_request_that_completes_in_parts_and_fails_counts_once)
{
	const char *backing = temp_path("backing");
	struct loop_device inner, outer;
	struct child *watch;
	const cJSON *row;

	file_fill(backing, "");
	assert_return_code(truncate(backing, 2 * MIB), errno);
	inner = loop_device_over(backing, 0);
	outer = loop_device_over(inner.path, LO_FLAGS_DIRECT_IO);
	assert_return_code(truncate(backing, MIB), errno);
	assert_return_code(ioctl(inner.fd, LOOP_SET_CAPACITY), errno);
	watch = IO_WATCH("-j", "-d", outer.name);
	assert_int_equal(block_device_read(outer.fd, 0, PAGE), PAGE);
	assert_int_equal(block_device_read(outer.fd, MIB - PAGE, 2 * PAGE), -1);
	assert_int_equal(block_device_read(outer.fd, 0, PAGE), PAGE);
	row = IO_ROW(io_watch_stop(watch), .op = "read");

	assert_int_equal(int_at(row, "count"), 3);
	assert_int_equal(int_at(row, "bytes"), 4 * PAGE);
	assert_int_equal(int_at(row, "requeued"), 1);
	assert_int_equal(int_at(row, "errors"), 1);
}

TEST(a_request_in_flight_at_the_start_is_told_apart)
{
	struct slow_file *file = slow_file_mount();
	struct loop_device disk = loop_device_over(file->path, 0);
	struct child *reader, *watch;
	const cJSON *lines;

	file->stalled = true;
	reader = child_start(ARGS("dd", scope_printf("if=%s", disk.path), "of=/dev/null",
				  "iflag=direct", "bs=4k", "count=3"));
	slow_file_await_held(file);
	watch = IO_WATCH("-j", "-d", disk.name);
	file->stalled = false;
	child_expect(reader, 0);
	lines = io_watch_stop(watch);
	assert_int_equal(IO_SUM(lines, "count", .op = "read"), 2);
	assert_int_equal(int_at(lines->child, "begun_too_early"), 1);
}

TEST(a_disk_added_later_is_seen)
{
	struct child *watch = IO_WATCH("-j", "-p", scope_printf("%d", getpid()));
	struct loop_device disk = loop_device_new(DISK_BYTES);

	assert_int_equal(block_device_write(disk.fd, 0, PAGE), PAGE);
	/* Every disk is watched, so a loss may be anyone's. */
	child_signal(watch, SIGINT);
	assert_int_equal(IO_SUM(io_watch_lines(watch), "bytes", .device = disk.name, .op = "write",
				.owner = "process"),
			 PAGE);
}

/* virtio and SCSI leave bytes after the end of a disk's name, as a loop device does not. */
TEST(the_disk_under_our_own_files_can_be_chosen)
{
	const char *path = build_path("tideline");
	int fd = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
	struct child *watch;
	struct disk *disks = NULL;
	char *why_not;

	if (fd < 0 || disk_find(path, &disks, &why_not))
		skip_because("the build is not on a block device that allows direct I/O");
	arrfree(disks);
	watch = IO_WATCH("-j", "-d", path, "-p", scope_printf("%d", getpid()));
	assert_return_code(read_page(fd), errno);
	close(fd);
	child_signal(watch, SIGINT);
	assert_true(IO_SUM(io_watch_lines(watch), "count", .op = "read", .owner = "process") >= 1);
}

static const char *add_partition(const struct loop_device *disk, int number, uint64_t start)
{
	struct blkpg_partition partition = { .start = start, .length = MIB, .pno = number };
	struct blkpg_ioctl_arg add = { .op = BLKPG_ADD_PARTITION,
				       .datalen = sizeof(partition),
				       .data = &partition };

	assert_return_code(ioctl(disk->fd, BLKPG, &add), errno);
	return scope_printf("%sp%d", disk->name, number);
}

TEST(a_partition_has_only_its_own_requests)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	const char *first = add_partition(&disk, 1, MIB),
		   *second = add_partition(&disk, 2, 2 * MIB);
	int first_fd = block_device_open(scope_printf("/dev/%s", first));
	int second_fd = block_device_open(scope_printf("/dev/%s", second));
	struct child *watch = IO_WATCH("-j", "-d", second);
	const cJSON *row;

	assert_int_equal(block_device_write(first_fd, MIB - PAGE, PAGE), PAGE);
	assert_int_equal(block_device_write(second_fd, 0, 2 * PAGE), 2 * PAGE);
	assert_int_equal(block_device_write(disk.fd, 3 * MIB, PAGE), PAGE);
	row = IO_ROW(io_watch_stop(watch), .op = "write");
	assert_string_equal(text_at(row, "device"), second);
	assert_int_equal(int_at(row, "bytes"), 2 * PAGE);
	assert_contains(child_err(child_expect(
				child_start(TIDELINE("io", "-d", first, "-d", disk.name)), 1)),
			"overlap");
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

TEST(an_overlay_leads_to_the_disk_of_its_upper_layer)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	const char *top = loop_device_mount(&disk);
	char *merged = scope_printf("%s/merged", top), *why_not;
	struct disk *found;

	if (in_guest())
		child_wait(child_start(ARGS("modprobe", "-q", "overlay")));
	output_of(ARGS("sh", "-c", scope_printf("cd %s && mkdir lower upper work merged", top)));
	if (mount("overlay", merged, "overlay", 0,
		  scope_printf("lowerdir=%s/lower,upperdir=%s/upper,workdir=%s/work", top, top,
			       top))) {
		assert_int_equal(errno, ENODEV);
		skip_because("this kernel has no overlayfs");
	}
	scope_defer(unmount, merged);
	assert_int_equal(disk_find(merged, &found, &why_not), 0);
	assert_int_equal(arrlen(found), 1);
	assert_string_equal(found->name, disk.name);
	arrfree(found);
}

TEST(a_file_on_fuse_has_no_device)
{
	struct child *refused = child_start(TIDELINE("io", "-d", slow_file_mount()->path));

	assert_contains(child_err(child_expect(refused, 1)), "is on fuse.slow, whose I/O goes to");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_known_delay_of_a_loop_device_comes_back),
		SCOPED_TEST(a_known_delay_of_null_blk_comes_back),
		SCOPED_TEST(a_known_delay_of_device_mapper_comes_back),
		SCOPED_TEST(a_volume_counts_a_split_bio_once_and_its_member_twice),
		SCOPED_TEST(zram_is_timed_by_its_bios),
		SCOPED_TEST(the_wait_of_a_synced_write_shows_in_the_flush),
		SCOPED_TEST(a_request_that_completes_in_parts_and_fails_counts_once),
		SCOPED_TEST(a_request_in_flight_at_the_start_is_told_apart),
		SCOPED_TEST(a_disk_added_later_is_seen),
		SCOPED_TEST(the_disk_under_our_own_files_can_be_chosen),
		SCOPED_TEST(a_partition_has_only_its_own_requests),
		SCOPED_TEST(an_overlay_leads_to_the_disk_of_its_upper_layer),
		SCOPED_TEST(a_file_on_fuse_has_no_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

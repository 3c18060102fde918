/* `tideline io` on devices that are slow, fail, come late or have no requests. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/blkpg.h>
#include <linux/loop.h>
#include <linux/raid/md_p.h>
#include <linux/raid/md_u.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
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

/* dm-delay counts jiffies, which lag in a starved guest: then it is early, and is asked again. */
static void check_known_delay(const char *path)
{
	int fd = block_device_open(path), runs = 0;
	const cJSON *lines, *slow, *row;
	struct histogram own;

	do {
		struct child *watch = IO_WATCH("-j", "-d", path, "--slow", "100ms", "-p",
					       scope_printf("%d", getpid()));

		own = time_calls(read_page, fd);
		lines = io_watch_stop(watch);
		row = IO_ROW(lines, .op = "read", .owner = "process", .pid = getpid());
	} while (int_at(row, "latency_ns.min") < (int64_t)DELAY_NS * 95 / 100 && ++runs < 3);

	slow = json_at(lines->child, "slow");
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

/* Returns the name of a zram device that has no size yet. */
static const char *add_zram(void)
{
	struct stat control;
	char *number;

	if (in_guest())
		output_of(ARGS("modprobe", "zram", "num_devices=0"));
	if (stat("/sys/class/zram-control/hot_add", &control) || !(control.st_mode & S_IRUSR))
		skip_because("this machine has no zram, or allows no new zram device");
	number = scope_printf("%d", atoi(file_contents("/sys/class/zram-control/hot_add", NULL)));
	scope_defer(remove_zram, number);
	return scope_printf("zram%s", number);
}

TEST(zram_is_timed_by_its_bios)
{
	const char *name = add_zram();
	struct diskstats kernel;
	struct child *watch;
	const cJSON *lines;
	int fd;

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

/* Volumes that come later. Every disk is watched, so a loss may be anyone's. */

static bool probes_bios(struct child *watch)
{
	const char *script = scope_printf("cat /proc/%d/fdinfo/*; true", child_pid(watch));

	return strstr(output_of(ARGS("sh", "-c", script)), "tp_name:\tblock_bio_queue");
}

/* Skips the test if some volume is in use, as the probe on bios is then there from the start. */
static struct child *watch_without_volumes(void)
{
	struct child *watch = IO_WATCH("-j");

	if (probes_bios(watch))
		skip_because("this machine has a volume already");
	return watch;
}

static void await_bio_probe(struct child *watch)
{
	while (!probes_bios(watch))
		usleep(1000);
}

static void write_pages(const char *name, int count)
{
	int fd = block_device_open(scope_printf("/dev/%s", name));

	for (int i = 0; i < count; i++)
		assert_int_equal(block_device_write(fd, i * PAGE, PAGE), PAGE);
}

static const cJSON *stop_with_losses(struct child *watch)
{
	child_signal(watch, SIGINT);
	return io_watch_lines(watch);
}

TEST(a_volume_is_probed_from_its_making)
{
	struct child *watch = watch_without_volumes();
	const char *name = add_zram();

	await_bio_probe(watch);
	block_device_set(name, "disksize", "16M");
	write_pages(name, 20);
	assert_int_equal(IO_SUM(stop_with_losses(watch), "count", .device = name, .op = "write"),
			 20);
}

TEST(an_empty_volume_is_probed_once_it_has_a_size)
{
	const char *name = add_zram();
	struct child *watch = watch_without_volumes();

	block_device_set(name, "disksize", "16M");
	await_bio_probe(watch);
	write_pages(name, 20);
	assert_int_equal(IO_SUM(stop_with_losses(watch), "count", .device = name, .op = "write"),
			 20);
}

TEST(bios_that_outrun_their_probe_are_lost_and_counted)
{
	const char *name = add_zram();
	struct child *watch = watch_without_volumes();
	const cJSON *lines;
	siginfo_t stopped;

	child_signal(watch, SIGSTOP);
	assert_return_code(waitid(P_PID, child_pid(watch), &stopped, WSTOPPED | WNOWAIT), errno);
	block_device_set(name, "disksize", "16M");
	write_pages(name, 30);
	child_signal(watch, SIGCONT);
	await_bio_probe(watch);
	write_pages(name, 20);
	lines = stop_with_losses(watch);
	assert_int_equal(IO_SUM(lines, "count", .device = name, .op = "write"), 20);
	assert_in_range(io_lost(lines), 30, in_guest() ? 30 : INT_MAX);
}

/* md */

#define ARRAY_NAME "md77"

static void stop_array(void *unused __attribute__((unused)))
{
	int fd = open("/dev/" ARRAY_NAME, O_RDONLY | O_CLOEXEC);

	ioctl(fd, STOP_ARRAY, NULL);
	close(fd);
}

/* As `mdadm --build --assume-clean` does. Returns it, open. */
static int make_array(int level, const struct loop_device members[2])
{
	mdu_array_info_t array = { .level = level,
				   .raid_disks = 2,
				   .not_persistent = 1,
				   .state = 1 << MD_SB_CLEAN,
				   .chunk_size = 64 * KIB };
	int fd;

	file_fill("/sys/module/md_mod/parameters/new_array", ARRAY_NAME);
	scope_defer(stop_array, NULL);
	fd = block_device_open("/dev/" ARRAY_NAME);
	assert_return_code(ioctl(fd, SET_ARRAY_INFO, &array), errno);
	for (int i = 0; i < 2; i++) {
		mdu_disk_info_t member = { .number = i,
					   .raid_disk = i,
					   .state = 1 << MD_DISK_ACTIVE | 1 << MD_DISK_SYNC };
		struct stat status;

		assert_return_code(fstat(members[i].fd, &status), errno);
		member.major = major(status.st_rdev);
		member.minor = minor(status.st_rdev);
		assert_return_code(ioctl(fd, ADD_NEW_DISK, &member), errno);
	}
	assert_return_code(ioctl(fd, RUN_ARRAY, NULL), errno);
	return fd;
}

static void require_raid(const char *module)
{
	if (!in_guest() || child_wait(child_start(ARGS("modprobe", "-q", module))))
		skip_because("it needs md, which is loaded only in the test kernels");
}

TEST(a_mirror_counts_a_write_once_and_so_does_each_member)
{
	struct loop_device members[2];
	struct child *watch;
	const cJSON *lines;
	int fd;

	require_raid("raid1");
	for (int i = 0; i < 2; i++)
		members[i] = loop_device_new(DISK_BYTES);
	watch = IO_WATCH("-j", "--by", "process");
	fd = make_array(1, members);
	await_bio_probe(watch);
	for (int i = 0; i < 10; i++) {
		assert_int_equal(block_device_write(fd, i * MIB, MIB), MIB);
		assert_int_equal(block_device_read(fd, i * MIB, PAGE), PAGE);
	}
	lines = io_watch_stop(watch);

	assert_int_equal(IO_SUM(lines, "count", .device = ARRAY_NAME, .op = "read"), 10);
	assert_int_equal(IO_SUM(lines, "bytes", .device = ARRAY_NAME, .op = "write",
				.owner = "process", .pid = getpid()),
			 10 * MIB);
	for (int i = 0; i < 2; i++)
		assert_int_equal(IO_SUM(lines, "bytes", .device = members[i].name, .op = "write"),
				 10 * MIB);
}

/* Linux 5.10 hands a stripe's bios on to the members, and tells of no end: they count as lost. */
TEST(a_stripe_counts_a_write_once_or_tells_of_losses)
{
	struct loop_device members[2];
	struct child *watch;
	const cJSON *lines;
	int fd;

	require_raid("raid0");
	for (int i = 0; i < 2; i++)
		members[i] = loop_device_new(DISK_BYTES);
	fd = make_array(0, members);
	watch = IO_WATCH("-j", "-d", ARRAY_NAME, "-d", members[0].name, "-d", members[1].name);
	for (int i = 0; i < 10; i++)
		assert_int_equal(block_device_write(fd, i * MIB, 256 * KIB), 256 * KIB);
	lines = stop_with_losses(watch);

	for (int i = 0; i < 2; i++)
		assert_int_equal(IO_SUM(lines, "bytes", .device = members[i].name, .op = "write"),
				 10 * (128 * KIB));
	assert_int_equal(IO_SUM(lines, "count", .device = ARRAY_NAME, .op = "write"),
			 io_lost(lines) ? 0 : 10);
}

/* The number of the subsystem whose namespace has both its paths, or -1. They come in no hurry. */
static int await_multipath(void)
{
	for (int tries = 0; tries < 200; tries++, usleep(50000))
		for (int i = 0; i < 2; i++)
			if (!access(scope_printf("/sys/block/nvme%dc0n1/mq", i), F_OK) &&
			    !access(scope_printf("/sys/block/nvme%dc1n1/mq", i), F_OK) &&
			    !access(scope_printf("/dev/nvme%dn1", i), F_OK))
				return i;
	return -1;
}

TEST(a_multipath_namespace_has_the_requests_of_all_its_paths)
{
	struct child *head, *every;
	const cJSON *lines;
	const char *name;
	int subsystem = -1;

	if (in_guest() && !child_wait(child_start(ARGS("modprobe", "-q", "nvme"))))
		subsystem = await_multipath();
	if (subsystem < 0)
		skip_because("it needs the multipath NVMe disk of the test kernels");
	name = scope_printf("nvme%dn1", subsystem);
	file_fill(scope_printf("/sys/class/nvme-subsystem/nvme-subsys%d/iopolicy", subsystem),
		  "round-robin");
	head = IO_WATCH("-j", "-d", name, "--by", "process");
	every = IO_WATCH("-j");
	write_pages(name, 20);

	assert_int_equal(IO_SUM(io_watch_stop(head), "count", .device = name, .op = "write",
				.owner = "process", .pid = getpid()),
			 20);
	lines = io_watch_stop(every);
	for (int path = 0; path < 2; path++)
		assert_int_equal(IO_SUM(lines, "count", .op = "write",
					.device = scope_printf("nvme%dc%dn1", subsystem, path)),
				 10);
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), 20);
}

TEST(without_iostats_owners_bring_the_queue_time)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	struct child *plain, *owners;
	const cJSON *lines, *request;

	block_device_set(disk.name, "queue/iostats", "0");
	plain = IO_WATCH("-j", "-d", disk.name);
	owners = IO_WATCH("-j", "-d", disk.name, "--slow", "1ns");
	write_pages(disk.name, 20);
	assert_true(cJSON_IsNull(json_at(IO_ROW(io_watch_stop(plain), .op = "write"), "queue_ns")));
	lines = io_watch_stop(owners);
	assert_int_equal(cJSON_GetArraySize(json_at(lines->child, "slow")), 20);
	cJSON_ArrayForEach(request, json_at(lines->child, "slow"))
		assert_true(int_at(request, "queue_ns") > 0);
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
	assert_int_equal(IO_SUM(stop_with_losses(watch), "bytes", .device = disk.name,
				.op = "write", .owner = "process"),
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
	assert_true(IO_SUM(stop_with_losses(watch), "count", .op = "read", .owner = "process") >=
		    1);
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
		SCOPED_TEST(a_volume_is_probed_from_its_making),
		SCOPED_TEST(an_empty_volume_is_probed_once_it_has_a_size),
		SCOPED_TEST(bios_that_outrun_their_probe_are_lost_and_counted),
		SCOPED_TEST(a_mirror_counts_a_write_once_and_so_does_each_member),
		SCOPED_TEST(a_stripe_counts_a_write_once_or_tells_of_losses),
		SCOPED_TEST(a_multipath_namespace_has_the_requests_of_all_its_paths),
		SCOPED_TEST(without_iostats_owners_bring_the_queue_time),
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

/* `tideline io` against fio and the kernel's own statistics. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "target/filesystem.h"
#include "tests/support/io_watch.h"
#include "tests/support/loop_device.h"

#define DISK_BYTES (64 * MIB)
#define SECTOR	   512

#define FIO(device, ...)                                                                   \
	parse_json(output_of(ARGS("fio", "--output-format=json", "--thread", "--direct=1", \
				  scope_printf("--filename=%s", (device).path), __VA_ARGS__)))

static int64_t fio_sum(const cJSON *fio, const char *path)
{
	const cJSON *job;
	int64_t sum = 0;

	cJSON_ArrayForEach(job, json_at(fio, "jobs"))
		sum += int_at(job, path);
	return sum;
}

/* With a scheduler, a request is often issued by another task than the one that made it. */
static void use_scheduler(const struct loop_device *disk)
{
	const char *choices = scope_printf("/sys/block/%s/queue/scheduler", disk->name);

	if (in_guest())
		child_wait(child_start(ARGS("modprobe", "-q", "mq-deadline")));
	if (strstr(file_contents(choices, NULL), "mq-deadline"))
		file_fill(choices, "mq-deadline");
}

/*
 * Intervals are as short as can be, so that requests complete while the tables are swapped. Among
 * this many, a kernel now and then skips a probe: such a run is repeated.
 */
TEST(counts_equal_fios_and_the_kernels_with_every_engine)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	struct diskstats kernel;
	const cJSON *fio, *lines;
	int runs = 0;

	block_device_set(disk.name, "queue/nomerges", "2");
	do {
		struct child *watch = IO_WATCH("-j", "-d", disk.name, "0.1");

		assert_in_range(++runs, 1, 3);
		kernel = block_device_stats(disk.name, NULL);
		fio = FIO(disk, "--rw=randrw", "--bsrange=4k-64k", "--time_based",
			  "--runtime=700ms", "--name=sync", "--ioengine=psync", "--name=libaio",
			  "--ioengine=libaio", "--iodepth=16", "--name=io_uring",
			  "--ioengine=io_uring", "--iodepth=16");
		child_signal(watch, SIGINT);
		lines = io_watch_lines(watch);
		kernel = block_device_stats(disk.name, &kernel);
	} while (io_lost(lines));

	assert_true(cJSON_GetArraySize(lines) > 2 && kernel.reads > 0 && kernel.writes > 0);
	assert_int_equal(IO_SUM(lines, "count", .op = "read"), fio_sum(fio, "read.total_ios"));
	assert_int_equal(IO_SUM(lines, "bytes", .op = "read"), fio_sum(fio, "read.io_bytes"));
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), fio_sum(fio, "write.total_ios"));
	assert_int_equal(IO_SUM(lines, "bytes", .op = "write"), fio_sum(fio, "write.io_bytes"));
	assert_int_equal(IO_SUM(lines, "count", .op = "read"), kernel.reads);
	assert_int_equal(IO_SUM(lines, "bytes", .op = "read"), kernel.read_sectors * SECTOR);
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), kernel.writes);
	assert_int_equal(IO_SUM(lines, "bytes", .op = "write"), kernel.write_sectors * SECTOR);
	assert_int_equal(IO_SUM(lines, "errors", .device = disk.name), 0);
}

TEST(merged_requests_count_once_and_keep_their_owner)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	const cJSON *fio, *lines, *reads;
	struct diskstats kernel;
	struct child *watch;

	use_scheduler(&disk);
	block_device_set(disk.name, "queue/nomerges", "0");
	kernel = block_device_stats(disk.name, NULL);
	watch = IO_WATCH("-j", "-d", disk.path, "--by", "process", "-Q");
	/* Reading backwards puts each bio in front of the last. */
	fio = FIO(disk, "--ioengine=libaio", "--iodepth=8", "--iodepth_batch=8", "--bs=4k",
		  "--iodepth_batch_complete=8", "--size=4m", "--name=forwards", "--rw=write",
		  "--name=backwards", "--rw=read:-8k", "--offset=8m");
	lines = io_watch_stop(watch);
	kernel = block_device_stats(disk.name, &kernel);

	assert_true(kernel.read_merges > 0 && kernel.write_merges > 0);
	reads = IO_ROW(lines, .op = "read", .owner = "process", .name = "fio");
	assert_int_equal(int_at(reads, "count"), kernel.reads);
	assert_int_equal(int_at(reads, "bytes"), fio_sum(fio, "read.io_bytes"));
	assert_int_equal(IO_SUM(lines, "count", .op = "write", .owner = "process"), kernel.writes);
	assert_int_equal(IO_SUM(lines, "bytes", .op = "write"), fio_sum(fio, "write.io_bytes"));
	/* Each time lies within the next. */
	assert_true(int_at(reads, "latency_ns.max") <= int_at(reads, "total_ns.max"));
	assert_in_range(int_at(reads, "total_ns.mean") - int_at(reads, "latency_ns.mean") -
				int_at(reads, "queue_ns.mean"),
			0, 1);
	assert_true(int_at(reads, "total_ns.max") <= fio_sum(fio, "read.lat_ns.max"));
}

TEST(flushes_discards_sizes_and_pattern)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	struct diskstats kernel = block_device_stats(disk.name, NULL);
	struct child *watch =
		IO_WATCH("-j", "-F", "-d", disk.name, "-p", scope_printf("%d", getpid()));
	int fua = open(disk.path, O_RDWR | O_DIRECT | O_DSYNC | O_CLOEXEC);
	uint64_t range[] = { 0, MIB };
	const cJSON *lines, *reads;

	for (int i = 0; i < 10; i++) {
		assert_int_equal(block_device_write(disk.fd, i * 8192, 4096), 4096);
		assert_return_code(fsync(disk.fd), errno);
		/* A write and then a flush, after which the write completes a second time. */
		assert_int_equal(block_device_write(fua, MIB + i * 8192, 4096), 4096);
	}
	close(fua);
	for (int i = 0; i < 6; i++)
		assert_int_equal(block_device_read(disk.fd, i * 4096, 4096), 4096);
	assert_int_equal(block_device_read(disk.fd, MIB, 4608), 4608);
	assert_int_equal(block_device_read(disk.fd, 2 * MIB, 512), 512);
	assert_return_code(ioctl(disk.fd, BLKDISCARD, range), errno);
	output_of(ARGS("dd", scope_printf("if=%s", disk.path), "of=/dev/null", "iflag=direct",
		       "bs=4k", "count=3"));
	lines = io_watch_stop(watch);
	kernel = block_device_stats(disk.name, &kernel);

	assert_int_equal(IO_SUM(lines, "count", .owner = "process", .op = "write", .flags = "sync"),
			 20);
	assert_int_equal(IO_SUM(lines, "count", .owner = "process", .op = "flush"), kernel.flushes);
	assert_true(kernel.flushes >= 20);
	assert_int_equal(IO_SUM(lines, "bytes", .owner = "process", .op = "discard"), MIB);
	reads = IO_ROW(lines, .owner = "process", .op = "read");
	assert_int_equal(int_at(reads, "pid"), getpid());
	assert_int_equal(int_at(reads, "count"), kernel.reads - 3);
	assert_int_equal(int_at(reads, "sequential"), 5);
	assert_string_equal(json_shown(json_at(reads, "sizes")),
			    "[[0,512,1],[2049,4096,6],[4097,8192,1]]");
}

/* Cgroups */

static void remove_directory(void *path)
{
	rmdir(path);
}

/* Returns its directory, or NULL if no such hierarchy is mounted. */
static const char *make_cgroup(bool v1, const char *path)
{
	struct mount_entry *mounts = filesystem_mounts(0);
	char *directory = NULL;

	array_for_each(mount, mounts)
		if (v1 ? !strcmp(mount->type, "cgroup") && strstr(mount->options, "blkio")
		       : !strcmp(mount->type, "cgroup2"))
			directory = scope_printf("%s%s", mount->point, path);
	filesystem_mounts_free(mounts);
	if (directory) {
		assert_return_code(mkdir(directory, 0755), errno);
		scope_defer(remove_directory, directory);
	}
	return directory;
}

static struct child *start_in(const char *cgroup, const char *command)
{
	return child_start(ARGS(
		"sh", "-c", scope_printf("echo $$ >%s/cgroup.procs && exec %s", cgroup, command)));
}

static const char *fio_writing(const struct loop_device *disk, int offset_mib, int requests)
{
	return scope_printf("fio --name=job --thread --filename=%s --direct=1 --ioengine=libaio "
			    "--iodepth=8 --rw=randwrite --bs=4k --offset=%dm --size=16m "
			    "--number_ios=%d",
			    disk->path, offset_mib, requests);
}

static void check_cgroups(bool v1)
{
	const char *a = scope_printf("/tideline-%d-%d-a", getpid(), v1),
		   *a_directory = make_cgroup(v1, a);
	const char *b = scope_printf("/tideline-%d-%d-b", getpid(), v1),
		   *b_directory = make_cgroup(v1, b);
	const char *inner = scope_printf("%s/inner", a);
	struct child *only_a, *each, *in_a, *in_b;
	struct loop_device disk;
	const cJSON *lines;

	if (!a_directory)
		return;
	disk = loop_device_new(DISK_BYTES);
	use_scheduler(&disk);
	block_device_set(disk.name, "queue/nomerges", "2");
	only_a = IO_WATCH("-j", "-d", disk.name, "-c", a_directory);
	each = IO_WATCH("-j", "-d", disk.name, "--by", "cgroup", "-c",
			scope_printf("%s/..", a_directory));
	/* This one is made after tracing began. */
	in_a = start_in(make_cgroup(v1, inner), fio_writing(&disk, 0, 300));
	in_b = start_in(b_directory, fio_writing(&disk, 32, 500));
	child_expect(in_a, 0);
	child_expect(in_b, 0);

	assert_int_equal(IO_SUM(io_watch_stop(only_a), "count", .op = "write"), 300);
	lines = io_watch_stop(each);
	assert_int_equal(IO_SUM(lines, "count", .op = "write", .owner = "cgroup", .cgroup = inner),
			 300);
	assert_int_equal(IO_SUM(lines, "count", .op = "write", .owner = "cgroup", .cgroup = b),
			 500);
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), 800);
}

TEST(two_cgroups_are_told_apart_in_each_hierarchy)
{
	assert_non_null(make_cgroup(false, scope_printf("/tideline-%d", getpid()))
				?: make_cgroup(true, scope_printf("/tideline-%d", getpid())));
	check_cgroups(false);
	check_cgroups(true);
}

/* A cgroup that the I/O controller charges; *v1 tells of which kind. */
static const char *make_charged_cgroup(const char *path, bool *v1)
{
	const char *directory = make_cgroup(true, path);

	*v1 = directory;
	if (directory)
		return directory;
	directory = make_cgroup(false, path);
	assert_non_null(directory);
	if (in_guest())
		file_fill(scope_printf("%s/../cgroup.subtree_control", directory), "+io +memory");
	return directory;
}

TEST(requests_that_a_limit_held_back_stay_their_cgroups)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	const char *path = scope_printf("/tideline-%d", getpid()), *limit, *number;
	bool v1;
	const char *cgroup = make_charged_cgroup(path, &v1);
	struct child *watch;
	const cJSON *lines;

	limit = scope_printf("%s/%s", cgroup, v1 ? "blkio.throttle.write_iops_device" : "io.max");
	if (access(limit, W_OK))
		skip_because("cgroups have no I/O limits here");
	number = strtok(file_contents(scope_printf("/sys/block/%s/dev", disk.name), NULL), "\n");
	file_fill(limit, scope_printf(v1 ? "%s 200" : "%s wiops=200", number));
	block_device_set(disk.name, "queue/nomerges", "2");
	watch = IO_WATCH("-j", "-d", disk.name, "-c", cgroup, "--by", "cgroup");
	child_expect(start_in(cgroup, fio_writing(&disk, 0, 100)), 0);
	lines = io_watch_stop(watch);
	assert_int_equal(IO_SUM(lines, "count", .op = "write"), 100);
	assert_true(IO_SUM(lines, "count", .owner = "kernel", .name = "throttled", .cgroup = path) >
		    0);
}

TEST(writeback_stays_with_the_cgroup_that_dirtied_the_file)
{
	const char *path = scope_printf("/tideline-%d", getpid()), *directory;
	bool v1;
	const char *cgroup = make_charged_cgroup(path, &v1);
	struct loop_device disk;
	struct child *watch;

	if (access(scope_printf("%s/io.stat", cgroup), F_OK) ||
	    access(scope_printf("%s/memory.stat", cgroup), F_OK))
		skip_because("it needs cgroup v2 with the io and memory controllers");
	disk = loop_device_new(DISK_BYTES);
	directory = loop_device_mount(&disk);
	watch = IO_WATCH("-j", "-d", directory, "--by", "cgroup");
	child_expect(start_in(cgroup, scope_printf("dd if=/dev/zero of=%s/file bs=64k count=16",
						   directory)),
		     0);
	output_of(ARGS("sync", "-f", directory));
	assert_int_equal(IO_SUM(io_watch_stop(watch), "bytes", .op = "write", .owner = "kernel",
				.name = "writeback", .cgroup = path),
			 MIB);
}

TEST(direct_writes_are_the_writers_and_writeback_is_labelled)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	const char *directory = loop_device_mount(&disk);
	struct child *watch, *direct;
	const cJSON *lines;
	int mounted = open(directory, O_RDONLY | O_CLOEXEC);

	use_scheduler(&disk);
	watch = IO_WATCH("-j", "-d", directory, "--by", "process");
	direct = child_start(ARGS("dd", "if=/dev/zero", scope_printf("of=%s/direct", directory),
				  "oflag=direct", "bs=64k", "count=16"));
	output_of(ARGS("dd", "if=/dev/zero", scope_printf("of=%s/buffered", directory), "bs=64k",
		       "count=48"));
	child_expect(direct, 0);
	assert_return_code(syncfs(mounted), errno);
	close(mounted);
	lines = io_watch_stop(watch);

	assert_int_equal(IO_SUM(lines, "bytes", .op = "write", .owner = "process", .name = "dd"),
			 MIB);
	assert_int_equal(
		IO_SUM(lines, "bytes", .op = "write", .owner = "process", .pid = child_pid(direct)),
		MIB);
	assert_int_equal(
		IO_SUM(lines, "bytes", .op = "write", .owner = "kernel", .name = "writeback"),
		3 * MIB);
	assert_int_equal(
		int_at(IO_ROW(lines, .op = "write", .owner = "kernel", .name = "journal"), "pid"),
		0);
}

/* The command */

TEST(text_shows_all_that_biolatencys_flags_ask_for)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	struct child *text = IO_WATCH("-DFQmT", "-d", disk.name, "--slow", "1ns", "--sizes");
	const char *out;

	for (int i = 0; i < 3; i++)
		assert_int_equal(block_device_write(disk.fd, i * 4096, 4096), 4096);
	/* A slow request is told at once, not when its interval ends. */
	child_await_out(text, scope_printf("4.00 KiB at sector 16, by io %d\n", getpid()));
	child_signal(text, SIGTERM);
	out = child_out(child_expect(text, 0));
	assert_contains(out, scope_printf("%s write sync,idle: 3 requests", disk.name));
	assert_contains(out, "mean size 4.00 KiB, 67% sequential");
	assert_contains(out, "total time:");
	assert_contains(out, "2.00 KiB - 4.00 KiB");
}

TEST(it_ends_after_its_count_or_with_its_processes)
{
	struct loop_device disk = loop_device_new(DISK_BYTES);
	struct child *target = child_start(ARGS("cat")), *watch;

	assert_int_equal(
		cJSON_GetArraySize(io_watch_lines(IO_WATCH("-j", "-d", disk.name, "100ms", "3"))),
		3);
	watch = IO_WATCH("-d", disk.name, "-p", child_pid_text(target));
	child_expect(target, 0);
	assert_contains(child_out(child_expect(watch, 0)), "No block request completed");
}

static void assert_refused(const char *const *argv, int status, const char *cause)
{
	struct child *refused = child_expect(child_start(argv), status);

	assert_contains(child_err(refused), cause);
	assert_string_equal(child_out(refused), "");
}

TEST(mistakes_are_named)
{
	assert_refused(TIDELINE("io", "-d", "no-such-disk"), 1, "lsblk");
	assert_refused(TIDELINE("io", "-d", "/dev"), 1, "lives in memory");
	assert_refused(TIDELINE("io", "-c", "/no/such/cgroup"), 1, "not a cgroup");
	assert_refused(TIDELINE("io", "-p", "2147483647"), 1, "no process 2147483647");
	assert_refused(TIDELINE("io", "0"), 2, "INTERVAL");
	assert_refused(TIDELINE("io", "1", "0"), 2, "COUNT");
	assert_refused(TIDELINE("io", "--by", "user"), 2, "process or cgroup");
	assert_refused(TIDELINE("io", "--sizes", "--heatmap"), 2, "no sizes");
	assert_refused(TIDELINE("io", "-j", "--heatmap"), 2, "choose one");
	assert_contains(child_err(child_expect(
				child_start_after(become_nobody, TIDELINE("io", "1", "1")), 1)),
			"sudo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(counts_equal_fios_and_the_kernels_with_every_engine),
		SCOPED_TEST(merged_requests_count_once_and_keep_their_owner),
		SCOPED_TEST(flushes_discards_sizes_and_pattern),
		SCOPED_TEST(two_cgroups_are_told_apart_in_each_hierarchy),
		SCOPED_TEST(requests_that_a_limit_held_back_stay_their_cgroups),
		SCOPED_TEST(writeback_stays_with_the_cgroup_that_dirtied_the_file),
		SCOPED_TEST(direct_writes_are_the_writers_and_writeback_is_labelled),
		SCOPED_TEST(text_shows_all_that_biolatencys_flags_ask_for),
		SCOPED_TEST(it_ends_after_its_count_or_with_its_processes),
		SCOPED_TEST(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* iobench on block devices of the test's own, whose statistics tell what reached them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "tests/support/child.h"
#include "tests/support/loop_device.h"
#include "tests/support/results.h"

#define FILE_BYTES	   (16 * MIB)
#define CHUNK		   300001
#define PAGE		   4096
#define IOBENCH(path, ...) TIDELINE("iobench", path, "--json", __VA_ARGS__)
/* Twelve reads of CHUNK, and no comparisons. */
#define ONE_LEVEL(path, ...) \
	IOBENCH(path, "--chunk", "300001", "--parallel", "3", "--n", "12", ##__VA_ARGS__)

static struct loop_device loop;
static const char *folder;

static int mount_loop(void **state __attribute__((unused)))
{
	loop = loop_device_new(256 * MIB);
	folder = loop_device_mount(&loop);
	return 0;
}

static void remove_file(void *path)
{
	unlink(path);
}

static char *new_path(const char *in)
{
	char *path = scope_printf("%s/data", in);

	scope_defer(remove_file, path);
	return path;
}

/* In large writes, which leave large folios where the kernel has them. The pages stay dirty. */
static void write_range(const char *path, uint64_t offset, uint64_t bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0644);
	char *data = xcalloc(1, bytes);

	assert_int_equal(pwrite(fd, data, bytes, offset), bytes);
	assert_return_code(fchmod(fd, 0644), errno);
	free(data);
	close(fd);
}

static const char *warm_file(const char *in)
{
	const char *path = new_path(in);

	write_range(path, 0, FILE_BYTES);
	return path;
}

static const cJSON *result_as(int (*prepare)(void), const char *const *argv)
{
	struct child *child = child_expect(child_start_after(prepare, argv), 0);

	assert_string_equal(child_err(child), "");
	return parse_json(child_out(child));
}

/* Tracing takes seconds to start in an emulator, so most tests do without. */
static const cJSON *result_of(const char *const *argv)
{
	return result_as(become_nobody, argv);
}

static const cJSON *first_level(const cJSON *result)
{
	return json_at(result, "levels")->child;
}

/* Padding, and the two pages that splitting a folio may read, are the most that may be added. */
static int64_t assert_reached_device(const cJSON *level)
{
	int64_t reads = int_at(level, "n"), chunk = int_at(level, "chunk");

	assert_in_range(int_at(level, "device_bytes"), reads * chunk, reads * (chunk + 3 * PAGE));
	return int_at(level, "device_bytes");
}

TEST(device_bytes_are_what_the_device_counted)
{
	const char *path = warm_file(folder);

	/* Writing the file back reads the file system's own blocks. */
	result_of(ONE_LEVEL(path));
	for (int uring = 0; uring < 2; uring++) {
		struct diskstats before = block_device_stats(loop.name, NULL);
		const cJSON *level,
			*result = result_of(IOBENCH(path, "--chunk", "300001,5000", "--parallel",
						    "1,4", "--split", "2", "--n", "10", "--engine",
						    uring ? "io_uring" : "threads"));
		int64_t bytes = 0;

		assert_string_equal(text_at(result, "mode"), "direct");
		assert_int_equal(cJSON_GetArraySize(json_at(result, "levels")), 4);
		cJSON_ArrayForEach(level, json_at(result, "levels"))
			bytes += assert_reached_device(level);
		cJSON_ArrayForEach(level, json_at(result, "comparisons"))
			bytes += assert_reached_device(level);
		/* One block more is read, to learn whether direct I/O works. */
		assert_in_range(block_device_stats(loop.name, &before).read_sectors * 512 - bytes,
				512, PAGE);
	}
}

TEST(another_reader_of_the_disk_is_not_counted)
{
	struct child *other =
		child_start(TIDELINE("iobench", loop.path, "--chunk", "64k", "--parallel",
				     "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "--level-time", "200ms"));

	child_await_out(other, "65,536");
	assert_reached_device(first_level(result_of(ONE_LEVEL(warm_file(folder)))));
}

static uint64_t cached_bytes(const char *path)
{
	static unsigned char resident[FILE_BYTES / PAGE];
	int fd = open(path, O_RDONLY);
	void *mapping = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
	uint64_t pages = 0;

	assert_return_code(mincore(mapping, FILE_BYTES, resident), errno);
	for (size_t i = 0; i < FILE_BYTES / (size_t)getpagesize(); i++)
		pages += resident[i] & 1;
	munmap(mapping, FILE_BYTES);
	close(fd);
	return pages * getpagesize();
}

/* The system may reclaim pages at any time, so one run that loses none is the proof. */
static void assert_cache_is_kept(uid_t owner, const char *option)
{
	for (int attempt = 0; attempt < 3; attempt++) {
		const char *path = warm_file(folder);

		assert_return_code(chown(path, owner, 0), errno);
		assert_reached_device(first_level(result_of(ONE_LEVEL(path, option))));
		if (cached_bytes(path) == FILE_BYTES) {
			unlink(path);
			return;
		}
		unlink(path);
	}
	fail_with("%s left less of the file cached than it found", option);
}

TEST(a_warm_and_dirty_file_is_read_from_the_device_and_stays_cached)
{
	assert_cache_is_kept(0, "--engine=threads");
	assert_cache_is_kept(NOBODY, "--buffered");
	/* Only its owner may ask which of a file's pages are cached. */
	assert_cache_is_kept(0, "--buffered");
}

TEST(buffered_readers_of_a_small_file_do_not_serve_each_other)
{
	const char *path = new_path(folder);

	write_range(path, 0, 256 * KIB);
	assert_return_code(chown(path, NOBODY, 0), errno);
	assert_reached_device(first_level(result_of(
		IOBENCH(path, "--buffered", "--chunk", "64k", "--parallel", "4", "--n", "100"))));
}

TEST(mapped_pages_cost_a_buffered_run_its_verdict)
{
	const char *path = warm_file(folder);
	int fd = open(path, O_RDONLY);
	void *mapping = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED | MAP_LOCKED, fd, 0);
	const cJSON *result = result_of(ONE_LEVEL(path, "--buffered"));

	assert_reached_device(first_level(result_of(ONE_LEVEL(path))));
	munmap(mapping, FILE_BYTES);
	close(fd);
	assert_int_equal(int_at(first_level(result), "device_bytes"), 0);
	assert_contains(text_at(result, "verdict"), "no verdict: part of the data came from");
}

TEST(holes_and_cached_preallocated_space_are_left_out)
{
	const char *path = new_path(folder);
	const cJSON *result;
	int fd;

	write_range(path, 9 * MIB, MIB);
	fd = open(path, O_RDWR);
	assert_return_code(fallocate(fd, 0, 4 * MIB, 12 * MIB), errno);
	close(fd);
	file_contents(path, NULL);
	result = result_of(ONE_LEVEL(path));
	assert_reached_device(first_level(result));
	assert_string_equal(text_at(result, "mode"), "direct");
	assert_contains(json_shown(json_at(result, "notes")), "holes");
}

/* ext4 that journals data takes O_DIRECT, and uses the cache all the same. */
TEST(direct_reads_that_the_cache_answers_are_noticed)
{
	struct loop_device device = loop_device_new(128 * MIB);
	const char *journalled = loop_device_mount(&device);
	const cJSON *result;

	assert_int_equal(umount(journalled), 0);
	assert_int_equal(mount(device.path, journalled, "ext4", 0, "data=journal"), 0);
	result = result_of(ONE_LEVEL(warm_file(journalled)));
	assert_string_equal(text_at(result, "mode"), "buffered");
	assert_reached_device(first_level(result));
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

/* NULL if the kernel lacks that type. */
static const char *mount_new(const char *type, const char *options)
{
	char *path = scope_printf("%s", temp_path(type));

	assert_return_code(mkdir(path, 0755), errno);
	if (mount(type, path, type, 0, options)) {
		assert_int_equal(errno, ENODEV);
		return NULL;
	}
	scope_defer(unmount, path);
	return path;
}

TEST(a_file_in_memory_gets_no_verdict)
{
	const cJSON *result = result_of(ONE_LEVEL(warm_file(mount_new("ramfs", "mode=755"))));

	assert_true(cJSON_IsNull(json_at(first_level(result), "device_bytes")));
	assert_contains(json_shown(json_at(result, "notes")), "refuses direct I/O");
	assert_contains(text_at(result, "verdict"), "lives in memory");
}

TEST(an_overlay_passes_reads_on_to_the_device)
{
	const char *merged = mount_new(
		"overlay", scope_printf("lowerdir=%s:%s", folder, mount_new("tmpfs", "")));
	const char *path;

	if (!merged)
		skip_because("the kernel has no overlayfs");
	warm_file(folder);
	path = scope_printf("%s/data", merged);
	assert_reached_device(first_level(result_of(ONE_LEVEL(path))));
}

TEST(root_sees_how_reads_are_cut_and_others_lose_nothing_else)
{
	struct loop_device device = loop_device_new(64 * MIB);
	const char *const *argv =
		IOBENCH(device.path, "--chunk", "200k", "--parallel", "1", "--n", "20");
	const cJSON *level;

	block_device_set(device.name, "queue/max_sectors_kb", "64");
	level = first_level(result_as(NULL, argv));
	assert_true(real_at(level, "requests_per_read") == 4);
	assert_true(real_at(level, "request_mean_ms") > 0);
	assert_true(real_at(level, "request_mean_ms") < real_at(level, "mean_ms"));

	level = first_level(result_of(ONE_LEVEL(warm_file(folder))));
	assert_true(cJSON_IsNull(json_at(level, "requests_per_read")));
}

static const char *throttled_procs;

static int join_throttled_group(void)
{
	int fd = open(throttled_procs, O_WRONLY | O_CLOEXEC);

	return write(fd, "0", 1) == 1 ? become_nobody() : -1;
}

static void remove_group(void *path)
{
	rmdir(path);
}

/* kind is "bps" or "iops". */
static const cJSON *throttled_result(const char *kind, uint64_t limit)
{
	bool legacy = access("/sys/fs/cgroup/blkio", F_OK) == 0;
	char *group = scope_printf("/sys/fs/cgroup/%stideline-iobench-%d", legacy ? "blkio/" : "",
				   getpid());
	char *device = file_contents(scope_printf("/sys/block/%s/dev", loop.name), NULL);

	*strchrnul(device, '\n') = '\0';
	if (!legacy)
		file_fill("/sys/fs/cgroup/cgroup.subtree_control", "+io");
	assert_return_code(mkdir(group, 0755), errno);
	scope_defer(remove_group, group);
	if (legacy)
		file_fill(scope_printf("%s/blkio.throttle.read_%s_device", group, kind),
			  scope_printf("%s %lu", device, limit));
	else
		file_fill(scope_printf("%s/io.max", group),
			  scope_printf("%s r%s=%lu", device, kind, limit));
	throttled_procs = scope_printf("%s/cgroup.procs", group);
	return result_as(join_throttled_group, IOBENCH(warm_file(folder), "--chunk", "64k",
						       "--parallel", "1,8", "--n", "64"));
}

static void assert_verdict(const cJSON *result, const char *bound, bool split_shortens)
{
	const cJSON *verdict = json_at(result, "verdicts")->child;

	assert_contains(text_at(result, "verdict"), scope_printf("bound by %s", bound));
	assert_int_equal(bool_at(verdict, "split_shortens"), split_shortens);
}

static int refuse_huge_pages(void)
{
	return prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* A loop device takes 128 segments in a request: ordinary pages may each be one. */
TEST(huge_pages_keep_a_read_in_one_request_or_are_refused)
{
	struct loop_device device = loop_device_new(64 * MIB);
	const char *const *argv = IOBENCH(device.path, "--chunk", "1MiB", "--parallel", "1", "--n",
					  "20", "--huge-pages");
	const char *setting = "/sys/kernel/mm/transparent_hugepage/enabled";

	assert_contains(child_err(child_expect(child_start_after(refuse_huge_pages, argv), 1)),
			"leave out --huge-pages");
	if (access(setting, F_OK) || strstr(file_contents(setting, NULL), "[never]"))
		skip_because("transparent huge pages are off");
	block_device_set(device.name, "queue/max_sectors_kb", "1024");
	assert_true(real_at(first_level(result_as(NULL, argv)), "requests_per_read") == 1);
}

TEST(a_throttle_on_bytes_is_device_bandwidth)
{
	assert_verdict(throttled_result("bps", 5000000), "device bandwidth", false);
}

TEST(a_throttle_on_requests_is_latency_that_larger_chunks_help)
{
	const cJSON *result = throttled_result("iops", 100);

	assert_verdict(result, "latency", false);
	assert_contains(text_at(result, "verdict"), "so read larger chunks.");
}

static void remove_mapping(void *name)
{
	child_wait(child_start(ARGS("dmsetup", "remove", "--noudevsync", "--retry", name)));
}

TEST(a_delaying_device_is_latency_at_both_layers)
{
	char *name = scope_printf("tideline-iobench-%d", getpid());
	const cJSON *result, *level;
	struct loop_device below;

	if (!in_guest())
		skip_because("only the guests are sure to have dm-delay");
	below = loop_device_new(64 * MIB);
	output_of(ARGS("dmsetup", "create", "--noudevsync", name, "--table",
		       scope_printf("0 131072 delay %s 0 40", below.path)));
	scope_defer(remove_mapping, name);
	output_of(ARGS("dmsetup", "mknodes", name));
	result = result_as(NULL, IOBENCH(scope_printf("/dev/mapper/%s", name), "--chunk", "64k",
					 "--parallel", "1,8", "--n", "16"));
	assert_verdict(result, "latency", false);
	assert_contains(text_at(result, "verdict"), "still rising at 8 readers");
	level = first_level(result);
	assert_true(real_at(level, "requests_per_read") == 1);
	/* The delay is counted in ticks of 4 ms, and may end one early. */
	assert_true(real_at(level, "request_mean_ms") > 36);
	assert_true(real_at(level, "request_mean_ms") < real_at(level, "mean_ms"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(device_bytes_are_what_the_device_counted),
		SCOPED_TEST(another_reader_of_the_disk_is_not_counted),
		SCOPED_TEST(a_warm_and_dirty_file_is_read_from_the_device_and_stays_cached),
		SCOPED_TEST(buffered_readers_of_a_small_file_do_not_serve_each_other),
		SCOPED_TEST(mapped_pages_cost_a_buffered_run_its_verdict),
		SCOPED_TEST(holes_and_cached_preallocated_space_are_left_out),
		SCOPED_TEST(direct_reads_that_the_cache_answers_are_noticed),
		SCOPED_TEST(a_file_in_memory_gets_no_verdict),
		SCOPED_TEST(an_overlay_passes_reads_on_to_the_device),
		SCOPED_TEST(root_sees_how_reads_are_cut_and_others_lose_nothing_else),
		SCOPED_TEST(huge_pages_keep_a_read_in_one_request_or_are_refused),
		SCOPED_TEST(a_throttle_on_bytes_is_device_bandwidth),
		SCOPED_TEST(a_throttle_on_requests_is_latency_that_larger_chunks_help),
		SCOPED_TEST(a_delaying_device_is_latency_at_both_layers),
	};

	return cmocka_run_group_tests(tests, mount_loop, NULL);
}

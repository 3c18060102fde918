/* Block I/O as `record` gets it: events, their losses, and the I/O that cannot be seen. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/io_stats.h"
#include "target/filesystem.h"
#include "tests/support/child.h"
#include "tests/support/loop_device.h"
#include "tests/support/slow_file.h"
#include "trace/block_tracer.h"
#include "trace/kernel.h"

#define PAGE 4096

struct recording {
	struct block_tracer *tracer;
	struct io_stats *stats;
	uint64_t start_ns;
	struct event *requests;
	int intervals;
	bool told_of_others;
	uint64_t lost[LOSS_CAUSES];
};

static void take_event(void *context, const struct event *event)
{
	struct recording *recording = context;

	assert_int_equal(io_stats_apply(recording->stats, event), 0);
	if (event->kind == EVENT_IO)
		arrput(recording->requests, *event);
	if (event->kind == EVENT_IO_INTERVAL)
		recording->intervals++;
	if (event->kind == EVENT_NOTICE && strstr(event->notice.text, "could not be timed"))
		recording->told_of_others = true;
	if (event->kind == EVENT_LOSS && event->loss.source == SOURCE_IO)
		recording->lost[event->loss.cause] += event->loss.count;
}

static void end_recording(void *argument)
{
	struct recording *recording = argument;

	block_tracer_close(recording->tracer);
	io_stats_free(recording->stats);
	arrfree(recording->requests);
	free(recording);
}

static struct recording *start_recording(void)
{
	struct recording *recording = xcalloc(1, sizeof(*recording));
	struct block_tracer_options options = { { take_event, recording }, clock_now_ns() };

	recording->stats = io_stats_new();
	recording->start_ns = options.start_ns;
	scope_defer(end_recording, recording);
	assert_int_equal(kernel_require_bpf(), 0);
	assert_int_equal(block_tracer_open(&options, &recording->tracer), 0);
	return recording;
}

/* An empty row if there is none. */
static const struct io_row *row_of(const struct recording *recording,
				   const struct loop_device *disk, enum io_op op,
				   enum io_owner_kind owner)
{
	static const struct io_row none;
	const struct io_row **rows = io_stats_rows(recording->stats), *found = &none;

	array_for_each(row, rows)
		if (!strcmp((*row)->device, disk->name) && (*row)->op == op &&
		    (*row)->owner.kind == owner)
			found = *row;
	arrfree(rows);
	return found;
}

static struct child *start_reader(const struct loop_device *disk, int count)
{
	return child_start(ARGS("dd", scope_printf("if=%s", disk->path), "of=/dev/null",
				"iflag=direct", "bs=4k", scope_printf("count=%d", count)));
}

TEST(a_followed_process_has_its_requests_and_the_disk_has_everyones)
{
	struct loop_device disk = loop_device_new(16 * MIB);
	struct recording *recording = start_recording();
	uint64_t before_ns, after_ns;
	const struct event *first;

	assert_int_equal(block_tracer_follow(recording->tracer, getpid()), 0);
	before_ns = clock_now_ns() - recording->start_ns;
	assert_int_equal(block_device_read(disk.fd, MIB, 2 * PAGE), 2 * PAGE);
	after_ns = clock_now_ns() - recording->start_ns;
	assert_return_code(fsync(disk.fd), errno);
	block_tracer_forget(recording->tracer, getpid());
	assert_int_equal(block_device_read(disk.fd, 0, PAGE), PAGE);
	while (!recording->intervals) {
		block_tracer_poll(recording->tracer);
		usleep(10000);
	}
	child_expect(start_reader(&disk, 5), 0);
	block_tracer_stop(recording->tracer);

	assert_int_equal(arrlen(recording->requests), 2);
	first = &recording->requests[0];
	assert_int_equal(first->pid, getpid());
	assert_int_equal(first->tid, gettid());
	assert_int_equal(first->io.sector, MIB / 512);
	assert_int_equal(first->io.bytes, 2 * PAGE);
	assert_in_range(first->time_ns, before_ns + first->io.device_ns + first->io.queue_ns,
			after_ns);
	assert_int_equal(row_of(recording, &disk, IO_FLUSH, IO_OWNER_PROCESS)->device_ns.count, 1);
	assert_int_equal(row_of(recording, &disk, IO_READ, IO_OWNER_PROCESS)->device_ns.count, 1);
	assert_int_equal(row_of(recording, &disk, IO_READ, IO_OWNER_ANYONE)->device_ns.count, 7);
	assert_int_equal(row_of(recording, &disk, IO_READ, IO_OWNER_KERNEL)->device_ns.count, 0);
}

TEST(writeback_is_the_kernels)
{
	struct loop_device disk = loop_device_new(16 * MIB);
	int fd = open(scope_printf("%s/file", loop_device_mount(&disk)),
		      O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct recording *recording = start_recording();

	assert_int_equal(block_tracer_follow(recording->tracer, getpid()), 0);
	assert_int_equal(block_device_write(fd, 0, MIB), MIB);
	assert_return_code(syncfs(fd), errno);
	close(fd);
	block_tracer_stop(recording->tracer);
	assert_true(row_of(recording, &disk, IO_WRITE, IO_OWNER_KERNEL)->bytes >= MIB);
	assert_true(row_of(recording, &disk, IO_WRITE, IO_OWNER_PROCESS)->bytes < MIB / 4);
}

/* Anomalies. No kernel makes them on demand, so these tests change what our own probes noted. */

static int find_map(const char *name)
{
	for (int fd = 0; fd < 1024; fd++) {
		struct bpf_map_info map = {};
		uint32_t size = sizeof(map);
		char link[64] = "";

		if (readlink(scope_printf("/proc/self/fd/%d", fd), link, sizeof(link) - 1) > 0 &&
		    strstr(link, "bpf-map") && !bpf_obj_get_info_by_fd(fd, &map, &size) &&
		    !strcmp(map.name, name))
			return fd;
	}
	fail_with("no map %s is open", name);
}

static bool change_in(int map, uint32_t device, void (*change)(struct block_flight *))
{
	struct block_flight_entry entry;
	uint64_t key = 0;

	for (void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key) {
		if (bpf_map_lookup_elem(map, &key, &entry) || entry.flight.device != device)
			continue;
		change(&entry.flight);
		assert_return_code(bpf_map_update_elem(map, &key, &entry, BPF_EXIST), errno);
		return true;
	}
	return false;
}

/* False if the disk has no entry. */
static bool change_flight(const struct loop_device *disk, void (*change)(struct block_flight *))
{
	struct stat status;
	uint32_t device;

	assert_return_code(fstat(disk->fd, &status), errno);
	device = major(status.st_rdev) << 20 | minor(status.st_rdev);
	return change_in(find_map("other_flights"), device, change) ||
	       change_in(find_map("kept_flights"), device, change);
}

/* Holds one read in flight, changes its entry, and lets it complete. */
static const struct io_row *read_with_change(struct recording *recording,
					     void (*change)(struct block_flight *))
{
	struct slow_file *file = slow_file_mount();
	struct loop_device disk = loop_device_over(file->path, 0);
	struct child *reader;

	file->stalled = true;
	reader = start_reader(&disk, 1);
	slow_file_await_held(file);
	assert_true(change_flight(&disk, change));
	file->stalled = false;
	child_expect(reader, 0);
	block_tracer_stop(recording->tracer);
	return row_of(recording, &disk, IO_READ, IO_OWNER_ANYONE);
}

static void issue_tomorrow(struct block_flight *flight)
{
	flight->issued_ns += 86400 * NS_PER_SEC;
}

TEST(a_request_that_ends_before_it_begins_is_a_loss)
{
	struct recording *recording = start_recording();

	assert_int_equal(read_with_change(recording, issue_tomorrow)->device_ns.count, 0);
	assert_int_equal(recording->lost[LOSS_BAD_TIME], 1);
}

static void miss_the_issue(struct block_flight *flight)
{
	flight->state = BLOCK_IDLE;
}

TEST(a_completion_without_an_issue_is_a_loss)
{
	struct recording *recording = start_recording();

	assert_int_equal(read_with_change(recording, miss_the_issue)->device_ns.count, 0);
	assert_true(recording->lost[LOSS_PROBE_MISSED] >= 1);
}

static void issue_at_boot(struct block_flight *flight)
{
	flight->issued_ns = 1;
}

/* As when a completion and then the request's next issue were both missed. */
TEST(an_entry_older_than_its_request_is_a_loss)
{
	struct recording *recording = start_recording();

	assert_int_equal(read_with_change(recording, issue_at_boot)->device_ns.count, 0);
	assert_true(recording->lost[LOSS_PROBE_MISSED] >= 2);
}

TEST(another_process_loses_nothing_of_a_followed_one)
{
	struct recording *recording = start_recording();

	assert_int_equal(block_tracer_follow(recording->tracer, getpid()), 0);
	read_with_change(recording, issue_tomorrow);
	assert_int_equal(recording->lost[LOSS_BAD_TIME], 0);
	assert_true(recording->told_of_others);
}

static void issue_tomorrow_for_followed(struct block_flight *flight)
{
	issue_tomorrow(flight);
	flight->owner.followed = true;
}

TEST(a_followed_process_has_its_own_losses)
{
	struct recording *recording = start_recording();

	assert_int_equal(block_tracer_follow(recording->tracer, getpid()), 0);
	read_with_change(recording, issue_tomorrow_for_followed);
	assert_int_equal(recording->lost[LOSS_BAD_TIME], 1);
}

static void miss_the_completion(struct block_flight *flight)
{
	flight->state = BLOCK_ISSUED;
	flight->issued_ns = 1;
}

TEST(a_reused_request_does_not_inherit_an_old_start)
{
	struct loop_device disk = loop_device_new(16 * MIB);
	struct recording *recording = start_recording();
	const struct histogram *times;

	/* With few tags, the same request soon comes round again. */
	block_device_set(disk.name, "queue/scheduler", "none");
	block_device_set(disk.name, "queue/nr_requests", "4");
	for (int i = 0; i < 8; i++)
		assert_int_equal(block_device_read(disk.fd, 0, PAGE), PAGE);
	assert_true(change_flight(&disk, miss_the_completion));
	for (int i = 0; i < 32; i++)
		assert_int_equal(block_device_read(disk.fd, 0, PAGE), PAGE);
	block_tracer_stop(recording->tracer);

	times = &row_of(recording, &disk, IO_READ, IO_OWNER_ANYONE)->device_ns;
	assert_int_equal(times->count, 40);
	assert_true(times->max < clock_now_ns() - recording->start_ns);
	assert_true(recording->lost[LOSS_PROBE_MISSED] >= 1);
}

/* I/O that is not seen */

/* The server is stalled meanwhile: asking the file system anything would hang. */
static bool is_reported(struct slow_file *file)
{
	char *sentence;
	bool reported;

	file->stalled = true;
	sentence = filesystem_unseen_io(getpid());
	file->stalled = false;
	reported = sentence && strstr(sentence, scope_printf("%s (fuse.slow)", file->directory));
	free(sentence);
	return reported;
}

TEST(files_on_fuse_are_said_to_be_unseen)
{
	struct slow_file *file = slow_file_mount();
	int home = open(".", O_PATH | O_CLOEXEC), fd;
	void *mapping;
	bool by_directory;

	assert_false(is_reported(file));
	fd = open(file->path, O_RDONLY | O_CLOEXEC);
	assert_true(is_reported(file));
	mapping = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	assert_true(mapping != MAP_FAILED);
	close(fd);
	assert_true(is_reported(file));
	munmap(mapping, PAGE);
	assert_false(is_reported(file));

	assert_return_code(chdir(file->directory), errno);
	by_directory = is_reported(file);
	assert_return_code(fchdir(home), errno);
	close(home);
	assert_true(by_directory);
	assert_null(filesystem_unseen_io(INT32_MAX));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_followed_process_has_its_requests_and_the_disk_has_everyones),
		SCOPED_TEST(writeback_is_the_kernels),
		SCOPED_TEST(a_request_that_ends_before_it_begins_is_a_loss),
		SCOPED_TEST(a_completion_without_an_issue_is_a_loss),
		SCOPED_TEST(an_entry_older_than_its_request_is_a_loss),
		SCOPED_TEST(another_process_loses_nothing_of_a_followed_one),
		SCOPED_TEST(a_followed_process_has_its_own_losses),
		SCOPED_TEST(a_reused_request_does_not_inherit_an_old_start),
		SCOPED_TEST(files_on_fuse_are_said_to_be_unseen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/support/slow_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_NODE    2
#define MAX_TRANSFER (128 << 10)
#define CACHE_FOR_S  3600

struct server {
	struct slow_file file;
	pid_t pid;
};

static void reply(int channel, const struct fuse_in_header *request, int error, const void *data,
		  size_t size)
{
	struct fuse_out_header header = { sizeof(header) + (error ? 0 : size), error,
					  request->unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)data, size } };

	if (writev(channel, parts, error ? 1 : 2) < 0 && errno != ENOENT)
		_exit(1);
}

#define REPLY(type, ...) \
	reply(channel, request, 0, &(struct type){ __VA_ARGS__ }, sizeof(struct type))

static struct fuse_attr attributes_of(uint64_t node)
{
	return (struct fuse_attr){
		.ino = node,
		.size = SLOW_FILE_BYTES,
		.mode = node == FILE_NODE ? S_IFREG | 0666 : S_IFDIR | 0755,
		.nlink = 1,
	};
}

static void transfer(struct slow_file *file, int channel, const struct fuse_in_header *request)
{
	static const char zeros[MAX_TRANSFER];
	const struct fuse_read_in *range = (const void *)(request + 1); /* a write's begins alike */
	static atomic_uint in_flight;
	uint64_t end = SLOW_FILE_BYTES - file->missing_bytes;
	uint32_t length = MIN(range->size, end - MIN(range->offset, end));
	unsigned int now = ++in_flight, most = file->most_in_flight;

	while (now > most && !atomic_compare_exchange_weak(&file->most_in_flight, &most, now))
		;
	if (request->opcode == FUSE_READ && length) {
		length = MIN(length, file->longest_read ?: length);
		file->bytes_read += length;
		file->reads_from_page[range->offset / 4096]++;
	}
	usleep(file->transfer_delay_us + length * file->ns_per_byte / 1000);
	in_flight--;
	if (file->failing)
		reply(channel, request, -EIO, NULL, 0);
	else if (request->opcode == FUSE_WRITE)
		REPLY(fuse_write_out, .size = range->size);
	else
		reply(channel, request, 0, zeros, length);
}

static void answer(struct slow_file *file, int channel, const struct fuse_in_header *request)
{
	switch (request->opcode) {
	case FUSE_INIT:
		REPLY(fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = 31,
		      .max_write = MAX_TRANSFER);
		break;
	case FUSE_LOOKUP:
		REPLY(fuse_entry_out, .nodeid = FILE_NODE, .entry_valid = CACHE_FOR_S,
		      .attr_valid = CACHE_FOR_S, .attr = attributes_of(FILE_NODE));
		break;
	case FUSE_GETATTR:
		REPLY(fuse_attr_out, .attr_valid = CACHE_FOR_S,
		      .attr = attributes_of(request->nodeid));
		break;
	case FUSE_STATFS:
		REPLY(fuse_statfs_out, .st.bsize = 4096);
		break;
	case FUSE_OPEN:
		REPLY(fuse_open_out, .open_flags = FOPEN_DIRECT_IO);
		break;
	case FUSE_READ:
	case FUSE_WRITE:
		transfer(file, channel, request);
		break;
	case FUSE_FSYNC:
		usleep(file->sync_delay_us);
		reply(channel, request, 0, NULL, 0);
		break;
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		break;
	default:
		reply(channel, request, -ENOSYS, NULL, 0);
	}
}

static void *take_requests(void *argument)
{
	uint64_t request[(MAX_TRANSFER + 4096) / sizeof(uint64_t)];
	struct slow_file *file = argument;

	while (read(STDIN_FILENO, request, sizeof(request)) > 0) {
		while (file->stalled) {
			file->holding = true;
			usleep(1000);
		}
		file->holding = false;
		answer(file, STDIN_FILENO, (const void *)request);
	}
	_exit(0);
}

static void serve(struct slow_file *file, int channel, int requests_at_once)
{
	pthread_t thread;

	/* It must not outlive the test, nor keep the test's devices open. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_TIMERSLACK, 1);
	dup2(channel, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (--requests_at_once)
		pthread_create(&thread, NULL, take_requests, file);
	take_requests(file);
}

static void unmount(void *argument)
{
	struct server *server = argument;

	kill(server->pid, SIGKILL);
	waitpid(server->pid, NULL, 0);
	umount2(server->file.directory, MNT_DETACH);
	munmap(server, sizeof(*server));
}

struct slow_file *slow_file_mount_concurrent(int requests_at_once)
{
	struct server *server = mmap(NULL, sizeof(*server), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int channel = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	pid_t pid;

	assert_true(server != MAP_FAILED);
	assert_return_code(channel, errno);
	server->file.directory = temp_path("slow disk"); /* mountinfo escapes the space */
	server->file.path = scope_printf("%s/file", server->file.directory);
	assert_return_code(mkdir(server->file.directory, 0755), errno);
	assert_return_code(
		mount("slow", server->file.directory, "fuse.slow", 0,
		      scope_printf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
				   channel)),
		errno);
	pid = fork();
	assert_return_code(pid, errno);
	if (!pid)
		serve(&server->file, channel, requests_at_once);
	close(channel);
	server->pid = pid;
	scope_defer(unmount, server);
	return &server->file;
}

struct slow_file *slow_file_mount(void)
{
	return slow_file_mount_concurrent(1);
}

void slow_file_await_held(const struct slow_file *file)
{
	for (int waited_ms = 0; !file->holding; waited_ms++) {
		assert_in_range(waited_ms, 0, 30000);
		usleep(1000);
	}
}

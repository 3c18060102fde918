#include "tests/support/slow_storage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

#define SERVERS	  16
#define FILE_NODE 2
#define MAX_READ  MIB

struct slow_storage {
	struct slow_storage_options options;
	const char *folder;
	int fd;
	char *zeros;
	pthread_t servers[SERVERS];
	pthread_mutex_t lock;
	struct slow_read *reads;
	uint32_t in_flight, most_in_flight;
	uint64_t busy_until_ns;
};

static void reply(const struct slow_storage *storage, const struct fuse_in_header *request,
		  int error, void *data, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request->unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { data, size } };

	/* It fails only if the reader has gone. */
	(void)!writev(storage->fd, parts, 2);
}

static struct fuse_attr attributes(const struct slow_storage *storage, uint64_t node)
{
	return (struct fuse_attr){ .ino = node,
				   .size = storage->options.size,
				   .mode = node == FILE_NODE ? S_IFREG | 0444 : S_IFDIR | 0555,
				   .nlink = 1 };
}

static void serve_read(struct slow_storage *storage, const struct fuse_in_header *request)
{
	const struct slow_storage_options *options = &storage->options;
	const struct fuse_read_in *wanted = (const void *)(request + 1);
	uint64_t end = options->real_size ?: options->size, done_ns = clock_now_ns();
	uint64_t length = MIN(end - MIN(end, wanted->offset), wanted->size);

	length = MIN(length, options->short_reads ?: MAX_READ);
	pthread_mutex_lock(&storage->lock);
	arrput(storage->reads, ((struct slow_read){ wanted->offset, length }));
	storage->in_flight++;
	storage->most_in_flight = MAX(storage->most_in_flight, storage->in_flight);
	if (options->shared)
		done_ns = MAX(done_ns, storage->busy_until_ns);
	storage->busy_until_ns = done_ns + length * options->ns_per_byte;
	done_ns = storage->busy_until_ns + options->fixed_ns;
	pthread_mutex_unlock(&storage->lock);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ done_ns / NS_PER_SEC, done_ns % NS_PER_SEC }, NULL);
	pthread_mutex_lock(&storage->lock);
	storage->in_flight--;
	pthread_mutex_unlock(&storage->lock);
	reply(storage, request, options->error, storage->zeros, options->error ? 0 : length);
}

static void serve_request(struct slow_storage *storage, const struct fuse_in_header *request)
{
	struct fuse_init_out init = { .major = FUSE_KERNEL_VERSION,
				      .minor = FUSE_KERNEL_MINOR_VERSION,
				      .flags = FUSE_MAX_PAGES,
				      .max_pages = MAX_READ / getpagesize() };
	struct fuse_entry_out entry = { .nodeid = FILE_NODE,
					.attr = attributes(storage, FILE_NODE) };
	struct fuse_attr_out status = { .attr = attributes(storage, request->nodeid) };
	struct fuse_open_out opened = { .open_flags = FOPEN_DIRECT_IO };

	if (request->opcode == FUSE_INIT)
		reply(storage, request, 0, &init, sizeof(init));
	else if (request->opcode == FUSE_LOOKUP)
		reply(storage, request, 0, &entry, sizeof(entry));
	else if (request->opcode == FUSE_GETATTR)
		reply(storage, request, 0, &status, sizeof(status));
	else if (request->opcode == FUSE_OPEN)
		reply(storage, request, 0, &opened, sizeof(opened));
	else if (request->opcode == FUSE_READ)
		serve_read(storage, request);
	else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_BATCH_FORGET)
		reply(storage, request, ENOSYS, NULL, 0);
}

static void *serve(void *argument)
{
	struct slow_storage *storage = argument;
	struct fuse_in_header *request = xcalloc(1, FUSE_MIN_READ_BUFFER);

	while (read(storage->fd, request, FUSE_MIN_READ_BUFFER) > 0 || errno == EINTR)
		serve_request(storage, request);
	free(request);
	return NULL;
}

static void unmount(void *argument)
{
	struct slow_storage *storage = argument;

	/* Forcing it ends the connection, and with that the servers. */
	umount2(storage->folder, MNT_FORCE | MNT_DETACH);
	for (int i = 0; i < SERVERS; i++)
		pthread_join(storage->servers[i], NULL);
	close(storage->fd);
	arrfree(storage->reads);
	free(storage->zeros);
	free(storage);
}

struct slow_storage *slow_storage_mount(const struct slow_storage_options *options)
{
	const char *folder = temp_path("slow-XXXXXX");
	int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	struct slow_storage *storage;

	if (fd < 0 || !mkdtemp((char *)folder) || unshare(CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("slow", folder, "fuse", MS_RDONLY,
		  scope_printf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fd)))
		fail_with("cannot mount a FUSE file system: %s", strerror(errno));
	storage = xcalloc(1, sizeof(*storage));
	*storage = (struct slow_storage){ .options = *options,
					  .folder = folder,
					  .fd = fd,
					  .zeros = xcalloc(1, MAX_READ),
					  .lock = PTHREAD_MUTEX_INITIALIZER };
	for (int i = 0; i < SERVERS; i++)
		pthread_create(&storage->servers[i], NULL, serve, storage);
	scope_defer(unmount, storage);
	return storage;
}

const char *slow_storage_file(const struct slow_storage *storage)
{
	return scope_printf("%s/file", storage->folder);
}

struct slow_read *slow_storage_reads(const struct slow_storage *storage)
{
	return storage->reads;
}

uint32_t slow_storage_most_in_flight(const struct slow_storage *storage)
{
	return storage->most_in_flight;
}

#include "iobench/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/containers.h"

#define EXTENTS_PER_CALL 512

static void add_data(struct bench_file *file, uint64_t start, uint64_t end)
{
	struct bench_extent extent = { roundup(start, file->page_size), MIN(end, file->size) };

	if (arrlen(file->data) && start <= arrlast(file->data).end)
		arrlast(file->data).end = extent.end;
	else if (extent.start < extent.end)
		arrput(file->data, extent);
}

/* SEEK_DATA will not do where this works: it takes preallocated space for data once cached. */
static bool map_extents(struct bench_file *file)
{
	const uint32_t not_stored = FIEMAP_EXTENT_UNWRITTEN | FIEMAP_EXTENT_DATA_INLINE;
	struct fiemap *map =
		xcalloc(1, sizeof(*map) + EXTENTS_PER_CALL * sizeof(struct fiemap_extent));
	uint64_t next = 0;
	bool mapped;

	do {
		*map = (struct fiemap){ .fm_start = next,
					.fm_length = file->size - next,
					.fm_extent_count = EXTENTS_PER_CALL };
		mapped = ioctl(file->fd, FS_IOC_FIEMAP, map) == 0;
		for (uint32_t i = 0; mapped && i < map->fm_mapped_extents; i++) {
			const struct fiemap_extent *extent = &map->fm_extents[i];

			next = extent->fe_logical + extent->fe_length;
			file->compressed |= !!(extent->fe_flags & FIEMAP_EXTENT_ENCODED);
			if (!(extent->fe_flags & not_stored))
				add_data(file, extent->fe_logical, next);
		}
	} while (mapped && map->fm_mapped_extents == EXTENTS_PER_CALL && next < file->size);
	free(map);
	return mapped;
}

static void seek_extents(struct bench_file *file)
{
	off_t start, end = 0;

	array_clear(file->data);
	while ((start = lseek(file->fd, end, SEEK_DATA)) >= 0 &&
	       (end = lseek(file->fd, start, SEEK_HOLE)) > start)
		add_data(file, start, end);
	if (!arrlen(file->data) && errno != ENXIO)
		add_data(file, 0, file->size);
}

static void survey(struct bench_file *file, const struct statx *status)
{
	struct statfs system = { 0 };
	uint32_t type;
	bool local;

	if (S_ISBLK(status->stx_mode)) {
		add_data(file, 0, file->size);
		return;
	}
	fstatfs(file->fd, &system);
	type = system.f_type;
	local = (status->stx_dev_major && type != FUSE_SUPER_MAGIC) || type == BTRFS_SUPER_MAGIC;
	/* An overlay hands the request to the file's layer, which answers if it is on a disk. */
	if ((local || type == OVERLAYFS_SUPER_MAGIC) && map_extents(file))
		local = true;
	else
		seek_extents(file);
	file->compressed |= type == SQUASHFS_MAGIC;
	if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC)
		file->storage = STORAGE_MEMORY;
	else if (!local)
		file->storage = STORAGE_OPAQUE;
}

static void *map_page(const struct bench_file *file, uint64_t offset)
{
	return mmap(NULL, 1, PROT_READ, MAP_SHARED, file->fd, offset - offset % file->page_size);
}

/* The kernel always says yes to a user who neither owns the file nor may write to it. */
static bool seems_cached(void *page)
{
	unsigned char resident = 0;

	mincore(page, 1, &resident);
	return resident & 1;
}

static void use_page_cache(struct bench_file *file)
{
	void *past_end = map_page(file, file->size + file->page_size);

	file->direct = false;
	fcntl(file->fd, F_SETFL, 0);
	/* Readahead would fetch other reads' ranges ahead of them. */
	posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
	if (past_end != MAP_FAILED) {
		file->splits_folios = !seems_cached(past_end);
		munmap(past_end, 1);
	}
}

/* Some file systems refuse the flag, and some the first read. */
static bool use_direct_io(struct bench_file *file)
{
	void *buffer = xchecked(aligned_alloc(file->page_size, file->page_size));

	file->direct = fcntl(file->fd, F_SETFL, O_DIRECT) == 0 &&
		       (pread(file->fd, buffer, file->alignment, 0) >= 0 || errno != EINVAL);
	free(buffer);
	return file->direct;
}

int bench_file_open(const char *path, bool direct, struct bench_file **out)
{
	struct bench_file *file = xcalloc(1, sizeof(*file));
	struct statx status;
	off_t size;
	int err;

	*file = (struct bench_file){ .path = path, .fd = -1 };
	/* Look first: opening a pipe blocks, and opening a character device may act on it. */
	if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_DIOALIGN, &status)) {
		err = log_errno("cannot open '%s'", path);
		goto fail;
	}
	if (!S_ISREG(status.stx_mode) && !S_ISBLK(status.stx_mode)) {
		err = log_error(-EINVAL, "'%s' is %s; name a large file or a block device", path,
				S_ISDIR(status.stx_mode) ? "a directory" : "not a regular file");
		goto fail;
	}
	file->fd = open(path, O_RDONLY | O_CLOEXEC);
	size = file->fd < 0 ? -1 : lseek(file->fd, 0, SEEK_END);
	if (size <= 0) {
		err = size ? log_errno("cannot open '%s'", path)
			   : log_error(-ENODATA, "'%s' is empty; name a file that holds data",
				       path);
		goto fail;
	}
	file->size = size;
	file->alignment = status.stx_dio_offset_align ?: 4096;
	file->page_size = MAX(file->alignment, (uint32_t)getpagesize());
	/* Dirty pages cannot be evicted, and a direct read would wait while they are written. */
	fdatasync(file->fd);
	survey(file, &status);
	if (!direct || !use_direct_io(file))
		use_page_cache(file);
	*out = file;
	return 0;
fail:
	bench_file_close(file);
	return err;
}

void bench_file_close(struct bench_file *file)
{
	if (!file)
		return;
	if (file->fd >= 0)
		close(file->fd);
	arrfree(file->data);
	free(file);
}

uint64_t bench_file_data_bytes(const struct bench_file *file)
{
	uint64_t bytes = 0;

	array_for_each(extent, file->data)
		bytes += extent->end - extent->start;
	return bytes;
}

/* Advice about one page of a large folio makes the kernel split it; all of it stays cached. */
static bool split_folio(const struct bench_file *file, uint64_t offset)
{
	void *page = map_page(file, offset);
	bool split;

	if (page == MAP_FAILED)
		return false;
	split = seems_cached(page) && !madvise(page, 1, MADV_RANDOM) &&
		!madvise(page, 1, MADV_POPULATE_READ) && !madvise(page, 1, MADV_COLD);
	munmap(page, 1);
	return split;
}

/*
 * The kernel keeps a folio that reaches past either end of the range, and folios of 2 MiB are
 * common. Widening the range would evict what was not asked for, so those two are split instead.
 */
void bench_file_evict(const struct bench_file *file, uint64_t offset, uint64_t length)
{
	uint64_t whole_pages = roundup(length, file->page_size);
	bool head, tail;

	posix_fadvise(file->fd, offset, whole_pages, POSIX_FADV_DONTNEED);
	if (!file->splits_folios)
		return;
	head = split_folio(file, offset);
	tail = length > file->page_size && split_folio(file, offset + length - 1);
	if (head || tail)
		posix_fadvise(file->fd, offset, whole_pages, POSIX_FADV_DONTNEED);
}

bool bench_file_try_harder(struct bench_file *file)
{
	/* Journalled, encrypted and verified files may take O_DIRECT and use the cache anyway. */
	if (file->direct) {
		use_page_cache(file);
		return true;
	}
	/* Without sight of the cache, splitting reads the pages at the ends: a last resort. */
	if (!file->splits_folios) {
		file->splits_folios = true;
		return true;
	}
	return false;
}

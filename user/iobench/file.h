/* The file under test, opened read-only, and what it takes for its reads to reach the storage. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum bench_storage {
	STORAGE_BLOCK,	/* the kernel counts what is read from the device */
	STORAGE_OPAQUE, /* NFS, Lustre, FUSE and the like */
	STORAGE_MEMORY,
};

struct bench_extent {
	uint64_t start;
	uint64_t end;
};

/* Read, but never set, outside this module. */
struct bench_file {
	const char *path;
	int fd;
	uint64_t size;
	enum bench_storage storage;
	bool direct;
	bool compressed;    /* the device may deliver fewer bytes than are read */
	bool splits_folios; /* see bench_file_evict() */
	uint32_t alignment; /* of a direct read's offset and length */
	uint32_t page_size; /* a multiple of the alignment */
	/* stb_ds array: what is stored, page-aligned. Holes are read without any device. */
	struct bench_extent *data;
};

/* A regular file or block device. Falls back to buffered reads where direct ones are refused. */
int bench_file_open(const char *path, bool direct, struct bench_file **out);
void bench_file_close(struct bench_file *file); /* NULL is fine */

uint64_t bench_file_data_bytes(const struct bench_file *file);
/* Drops this range, and nothing else, from the page cache. Thread-safe. */
void bench_file_evict(const struct bench_file *file, uint64_t offset, uint64_t length);
/* After reads that missed the device: takes stronger measures, or returns false if none is left. */
bool bench_file_try_harder(struct bench_file *file);

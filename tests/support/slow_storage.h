/* A FUSE file system of one file, whose speed and faults a test chooses. Needs root. */
#pragma once

#include "tests/support/scope.h"

struct slow_storage_options {
	uint64_t size;
	uint64_t fixed_ns;    /* of every read */
	uint64_t ns_per_byte; /* of each read by itself, or with `shared` of all together */
	bool shared;
	uint32_t short_reads; /* if set, a read returns at most this many bytes */
	uint64_t real_size;   /* if set, the file ends here, whatever it claims */
	int error;	      /* if set, every read fails with it */
};

struct slow_read {
	uint64_t offset;
	uint64_t length;
};

struct slow_storage;

/* Mounted where only this program and its children see it, until the test ends. */
struct slow_storage *slow_storage_mount(const struct slow_storage_options *options);
const char *slow_storage_file(const struct slow_storage *storage);
/* An stb_ds array of all that was served. Ask only while nothing reads. */
struct slow_read *slow_storage_reads(const struct slow_storage *storage);
uint32_t slow_storage_most_in_flight(const struct slow_storage *storage);

/*
 * A FUSE file system with one file of zeros, as slow as the test likes. Under a loop device it
 * makes a disk with known delays, which can fail, or hold a request in flight.
 */
#pragma once

#include <stdatomic.h>

#include "tests/support/scope.h"

#define SLOW_FILE_BYTES (64 << 20)

/* Shared with its server. Settings apply at once. */
struct slow_file {
	const char *directory;
	const char *path;
	atomic_uint transfer_delay_us; /* of each read and write */
	atomic_uint ns_per_byte;       /* on top of that */
	atomic_uint sync_delay_us;
	atomic_uint longest_read;  /* if set, longer ones come back short */
	atomic_uint missing_bytes; /* the file ends this much before it claims to */
	/* Set by the server. */
	atomic_uint bytes_read, most_in_flight;
	atomic_uint reads_from_page[SLOW_FILE_BYTES / 4096]; /* by where they start */
	atomic_bool failing;				     /* reads and writes give EIO */
	atomic_bool stalled; /* no request of any kind is answered */
	atomic_bool holding; /* set by the server, while one waits for that reason */
};

/* It takes one request at a time, and is unmounted when the test ends. */
struct slow_file *slow_file_mount(void);
struct slow_file *slow_file_mount_concurrent(int requests_at_once);
/* Waits until the stalled server holds a request. */
void slow_file_await_held(const struct slow_file *file);

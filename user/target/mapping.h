/* A process's memory mappings, and the files behind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode; /* 0 if it is anonymous */
	bool executable;
	const char *path; /* without " (deleted)" */
	bool writable;
};

typedef void mapping_visit_fn(void *context, const struct mapping *mapping);

/* Parses a line of a maps file, which it changes and points into. */
bool mapping_parse(char *line, struct mapping *mapping);
void mapping_trim_path(char *path);
bool mapping_is_file(const struct mapping *mapping);
/* 0 or -errno, without logging. */
int mapping_each(pid_t tid, mapping_visit_fn *visit, void *context);

/*
 * Opens the very file that is or was mapped, even if it has been deleted or replaced; never
 * another one, nor anything but a regular file. root_fd is the process's root. Returns a
 * descriptor or -errno.
 */
int mapping_open_file(pid_t tid, int root_fd, const struct mapping *mapping);

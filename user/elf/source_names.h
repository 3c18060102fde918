/* The functions, files and lines at an ELF file's addresses. Each handle is for one thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_names;

/* What is unknown is "" or 0. The text is the target's: it may hold any bytes. */
struct source_name {
	const char *function;
	const char *file;
	uint32_t line;
};

/*
 * fd is the file at path inside root_fd, the target's root directory (-1 if that is gone), where
 * separate debug files are looked for. Both stay the caller's. -ENOEXEC if it is no ELF file.
 */
int source_names_open(int fd, int root_fd, const char *path, struct source_names **out);
void source_names_close(struct source_names *names);

/*
 * The innermost inlined function first, then each caller with the line of its call. Returns how
 * many there are, 0 if nothing is known. They last until the next call.
 */
size_t source_names_find(struct source_names *names, uint64_t address,
			 const struct source_name **found);

/* Creating output files, as root too: never through a link, and owned by the user behind sudo. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * A file that is useful while it grows. One that exists is refused unless `replace` is set. A
 * pipe, a character device or our own standard output is opened as it is, and a disk is refused.
 * Returns a descriptor, or logs and returns -errno.
 */
int out_file_create(const char *path, mode_t mode, bool replace);

/*
 * A file that appears whole or not at all; what it replaces stays until then. It is private, as it
 * may hold what a capture does, such as command lines.
 */
struct out_file;

/* "-" is standard output. Logs its errors. */
int out_file_open(const char *path, struct out_file **out);
FILE *out_file_stream(const struct out_file *file);
/* Puts it in place and frees it; any write that failed is reported here. */
int out_file_commit(struct out_file *file);
void out_file_discard(struct out_file *file); /* NULL is fine */

bool out_file_is_same(const char *output_path, const char *input_path);
bool out_file_is_stdout(const char *path); /* NULL is not */
/* "tideline-DATE-TIME.extension", which is not taken in this directory. The caller frees it. */
char *out_file_new_name(const char *extension);

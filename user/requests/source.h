/* An input file in memory: first its head, to tell what it is, then all of it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/units.h"

#define SOURCE_SIZE_LIMIT (2 * GIB)

struct source {
	const char *path;
	FILE *rest; /* NULL once it has all been read */
	char *data; /* followed by a NUL */
	size_t size;
};

/* These log their errors. Close the source whatever they return. */
int source_open(struct source *source, const char *path);
int source_read_rest(struct source *source);
/* Turns what was read into UTF-8 text. A NULL encoding is UTF-8. */
int source_decode(struct source *source, const char *encoding);
void source_close(struct source *source);

/* The head as text, as far as it decodes. The caller frees it. */
char *source_preview(const struct source *source, const char *encoding);
/* The number of the line that holds source->data[offset]. */
size_t source_line_at(const struct source *source, size_t offset);

bool source_is_named(const char *path, const char *pattern);
/* Whether it has a name that the programs which write the statistics give their files. */
bool source_is_named_as_input(const char *path);
bool source_knows_encoding(const char *encoding);

/* A user's own allocator, as described by --alloc and --free. */
#pragma once

#include "trace/probe_table.h"

/*
 * text is "FUNCTION[:KEY=VALUE,...]". Returns NULL, or what is wrong with it, which the caller
 * frees.
 */
char *custom_rows_add(struct probe_table *table, const char *text, bool allocates);

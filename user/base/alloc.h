/* Allocation that cannot fail: without memory, tideline says so and exits. */
#pragma once

#include <stddef.h>

#include "base/log.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
/* Passes on the result of a library's allocating call, or exits if it is NULL. */
NEVER_NULL void *xchecked(void *allocated);

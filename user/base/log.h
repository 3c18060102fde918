/* Diagnostics: one line each on stderr, with control characters made harmless. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_arg) __attribute__((format(printf, format_arg, format_arg + 1)))

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

/* Logs "tideline: error: ..." and returns err, so that `return log_error(-EINVAL, ...)` works. */
PRINTF_LIKE(2) int log_error(int err, const char *format, ...);
/* The same for a failed system call: appends errno's text and returns -errno. */
PRINTF_LIKE(1) int log_errno(const char *format, ...);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
PRINTF_LIKE(1) void log_info(const char *format, ...);
PRINTF_LIKE(1) void log_debug(const char *format, ...);

/* Spelled out so that the static analyser sees that a failure is never 0. */
static inline int log_failure(int err)
{
	return err < 0 ? err : -1;
}

#define log_error(...) log_failure(log_error(__VA_ARGS__))
#define log_errno(...) log_failure(log_errno(__VA_ARGS__))

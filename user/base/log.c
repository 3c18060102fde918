#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool verbose_enabled;

void log_set_verbose(bool verbose)
{
	verbose_enabled = verbose;
}

bool log_is_verbose(void)
{
	return verbose_enabled;
}

static void print_line(const char *level, int cause, const char *format, va_list args)
{
	char message[4096];
	char *line;

	vsnprintf(message, sizeof(message), format, args);
	line = text_printable(message);
	fprintf(stderr, "tideline: %s%s%s%s\n", level, line, cause ? ": " : "",
		cause ? strerror(cause) : "");
	free(line);
}

#define PRINT_LINE(level, cause, format)                \
	do {                                            \
		va_list args;                           \
		va_start(args, format);                 \
		print_line(level, cause, format, args); \
		va_end(args);                           \
	} while (0)

int(log_error)(int err, const char *format, ...)
{
	PRINT_LINE("error: ", 0, format);
	return err;
}

int(log_errno)(const char *format, ...)
{
	int cause = errno;

	PRINT_LINE("error: ", cause, format);
	return -cause;
}

void log_warning(const char *format, ...)
{
	PRINT_LINE("warning: ", 0, format);
}

void log_info(const char *format, ...)
{
	PRINT_LINE("", 0, format);
}

void log_debug(const char *format, ...)
{
	if (verbose_enabled)
		PRINT_LINE("debug: ", 0, format);
}

#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *xchecked(void *allocated)
{
	if (allocated)
		return allocated;
	/* Not through the logger, which allocates. */
	fputs("tideline: error: out of memory\n", stderr);
	_exit(1);
}

void *xcalloc(size_t count, size_t size)
{
	return xchecked(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *old, size_t size)
{
	return xchecked(realloc(old, size ?: 1));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xrealloc(NULL, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return xchecked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return xchecked(length < 0 ? NULL : text);
}

/* "NAME=value" assignments as a file for a shell, systemd or Docker. */
#pragma once

#include <stdio.h>

struct env_format {
	const char *name;
	const char *prefix;
	const char *quote;
	const char *special; /* characters that go between the next two */
	const char *before;
	const char *after;
};

extern const struct env_format env_formats[3]; /* the first is a shell's */

/* assignments is an stb_ds array. Prints nothing, and logs, if the format cannot hold one. */
int env_file_print(const struct env_format *format, char **assignments, FILE *out);

#include "target/env_file.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "base/log.h"

const struct env_format env_formats[] = {
	{ "shell", "export ", "'", "'", "'\\", "'" },
	{ "systemd", "", "\"", "\"\\$`", "\\", "" },
	{ "docker", "", "", "", "", "" },
};

static void print_assignment(const struct env_format *format, const char *assignment, FILE *out)
{
	const char *value = strchr(assignment, '=') + 1;

	fprintf(out, "%s%.*s%s", format->prefix, (int)(value - assignment), assignment,
		format->quote);
	for (; *value; value++) {
		bool special = strchr(format->special, *value);

		fprintf(out, "%s%c%s", special ? format->before : "", *value,
			special ? format->after : "");
	}
	fprintf(out, "%s\n", format->quote);
}

int env_file_print(const struct env_format *format, char **assignments, FILE *out)
{
	array_for_each(assignment, assignments)
		if (!*format->quote && strchr(*assignment, '\n'))
			return log_error(-EINVAL,
					 "a %s file cannot hold the line break in %s; remove it",
					 format->name, *assignment);
	array_for_each(assignment, assignments)
		print_assignment(format, *assignment, out);
	return 0;
}

#include "analysis/patterns.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/containers.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LEAK_PREFIX	"leak:"
#define MAX_FILE_BYTES	(1 << 20)

static char *glob_of(const char *text)
{
	char *glob = xcalloc(strlen(text) + 2, 2), *out = glob;

	if (*text == '^')
		text++;
	else
		*out++ = '*';
	for (; *text && strcmp(text, "$") != 0; text++) {
		if (strchr("?[\\", *text))
			*out++ = '\\';
		*out++ = *text;
	}
	if (!*text)
		*out = '*';
	return glob;
}

void patterns_add(struct pattern **patterns, const char *text)
{
	arrput(*patterns, ((struct pattern){ xstrdup(text), glob_of(text) }));
}

static char *trimmed(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static char *without_prefix(char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static int add_lines(struct pattern **patterns, char *text, const char *path)
{
	for (int number = 1; text; number++) {
		char *line = trimmed(without_prefix(strsep(&text, "\n"), BYTE_ORDER_MARK));

		if (!*line || *line == '#')
			continue;
		/* "leak::f" is a function in a namespace. */
		if (without_prefix(line, LEAK_PREFIX ":") == line)
			line = trimmed(without_prefix(line, LEAK_PREFIX));
		if (!*line)
			return log_error(-EINVAL,
					 "%s:%d: the pattern is missing; write it as leak:function",
					 path, number);
		if (strcmp(line, "{") == 0)
			return log_error(
				-EINVAL,
				"%s:%d: this looks like Valgrind's format; write one pattern a line",
				path, number);
		patterns_add(patterns, line);
	}
	return 0;
}

int patterns_read(struct pattern **patterns, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t size;
	char *text;
	int err;

	if (!file)
		return log_errno("cannot open the suppressions '%s'", path);
	text = xcalloc(MAX_FILE_BYTES + 2, 1);
	size = fread(text, 1, MAX_FILE_BYTES + 1, file);
	if (ferror(file))
		err = log_errno("cannot read the suppressions '%s'", path);
	else if (size > MAX_FILE_BYTES || strlen(text) != size)
		err = log_error(-EINVAL,
				"'%s' is no suppressions file, which is UTF-8 text of up to 1 MiB",
				path);
	else
		err = add_lines(patterns, text, path);
	free(text);
	fclose(file);
	return err;
}

void patterns_free(struct pattern *patterns)
{
	array_for_each(pattern, patterns) {
		free(pattern->text);
		free(pattern->glob);
	}
	arrfree(patterns);
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return name && fnmatch(pattern->glob, name, 0) == 0;
}

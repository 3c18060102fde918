#include "requests/source.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/log.h"

#define HEAD_SIZE	  (64 * KIB)
#define LONGEST_CHARACTER 4

static int read_up_to(struct source *source, size_t size)
{
	source->data = xrealloc(source->data, size + 1);
	source->size += fread(source->data + source->size, 1, size - source->size, source->rest);
	source->data[source->size] = '\0';
	if (ferror(source->rest))
		return log_errno("cannot read '%s'", source->path);
	if (source->size < size) {
		fclose(source->rest);
		source->rest = NULL;
		source->data = xrealloc(source->data, source->size + 1);
	}
	return 0;
}

int source_open(struct source *source, const char *path)
{
	*source = (struct source){ .path = path, .rest = fopen(path, "re") };
	return source->rest ? read_up_to(source, HEAD_SIZE) : log_errno("cannot open '%s'", path);
}

int source_read_rest(struct source *source)
{
	struct stat status;
	int err = 0;

	while (source->rest && !err) {
		/* A pipe has no size, and a file may be growing. */
		size_t size = fstat(fileno(source->rest), &status) ? 0 : status.st_size;

		if (MAX(size, source->size) > SOURCE_SIZE_LIMIT)
			return log_error(-EFBIG, "'%s' is larger than the limit of %s; split it",
					 source->path, units_bytes(SOURCE_SIZE_LIMIT).text);
		if (size < source->size)
			size = MIN(2 * source->size, SOURCE_SIZE_LIMIT);
		err = read_up_to(source, size + 1);
	}
	return err;
}

void source_close(struct source *source)
{
	if (source->rest)
		fclose(source->rest);
	free(source->data);
}

size_t source_line_at(const struct source *source, size_t offset)
{
	size_t line = 1;

	for (const char *at = source->data; at < source->data + offset; at++)
		line += *at == '\n' || (*at == '\r' && at[1] != '\n');
	return line;
}

bool source_knows_encoding(const char *encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding);

	return (intptr_t)converter != -1 && iconv_close(converter) == 0;
}

/* Converts up to the first bad byte, and returns how many bytes were left. */
static size_t convert(const struct source *source, const char *encoding, char **text, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	size_t left = source->size, room = LONGEST_CHARACTER * left;
	char *in = source->data, *out = *text = xrealloc(NULL, room + 1);

	iconv(converter, &in, &left, &out, &room);
	iconv_close(converter);
	*out = '\0';
	*size = out - *text;
	return left;
}

char *source_preview(const struct source *source, const char *encoding)
{
	size_t size;
	char *text;

	if (!encoding)
		return xstrdup(source->data);
	convert(source, encoding, &text, &size);
	return text;
}

int source_decode(struct source *source, const char *encoding)
{
	size_t left, size = source->size, good;
	char *text;

	if (encoding) {
		left = convert(source, encoding, &text, &size);
		free(source->data);
		source->data = text;
		source->size = size;
	} else {
		text = (char *)u8_check((const uint8_t *)source->data, size);
		left = text ? source->data + size - text : 0;
		size -= left;
	}
	good = strnlen(source->data, size);
	/* A head may end in the middle of a character. */
	if (good == size && (!left || (source->rest && left < LONGEST_CHARACTER)))
		return 0;
	return log_error(
		-EILSEQ,
		"'%s', line %zu: %s %s text; name the file's encoding with --encoding (such as gbk or utf-16), or save it as UTF-8",
		source->path, source_line_at(source, good),
		good < size ? "a NUL byte, which has no place in" : "bytes that are not",
		encoding ?: "UTF-8");
}

bool source_is_named(const char *path, const char *pattern)
{
	return fnmatch(pattern, basename(path), FNM_CASEFOLD) == 0;
}

bool source_is_named_as_input(const char *path)
{
	return source_is_named(path, "request_statistics.csv") ||
	       source_is_named(path, "request_statistics_enhanced*.csv") ||
	       source_is_named(path, "*pid=*.csv") || source_is_named(path, "*_statistic.xlsx") ||
	       source_is_named(path, "vllm_schedule_*.json");
}

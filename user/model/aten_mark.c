#include "model/aten_mark.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/* Marks come in floods, and these are too short for the C library to be quicker. */
static inline bool skip(const char **text, const char *prefix)
{
	size_t length = strlen(prefix);

#pragma GCC unroll 16
	for (size_t i = 0; i < length; i++)
		if ((*text)[i] != prefix[i])
			return false;
	*text += length;
	return true;
}

static inline const char *value_if(const char *pair, const char *key_and_equals)
{
	while (*pair == ' ' || *pair == '{')
		pair++;
	return skip(&pair, key_and_equals) ? pair : NULL;
}

/*
 * Pairs are key=value, parted by semicolons, perhaps in braces. NULL if key is not there. The keys
 * that matter come first, or nearly last.
 */
static inline const char *value_of(const char *pairs, const char *key_and_equals)
{
	const char *value = value_if(pairs, key_and_equals);
	const char *semicolon = value ? NULL : strrchr(pairs, ';');

	while (semicolon && !(value = value_if(semicolon + 1, key_and_equals)))
		semicolon = memrchr(pairs, ';', semicolon - pairs);
	return value;
}

/* Not strtoull(), which would take as long as finding the block does. 0 if it is too large. */
static uint64_t decimal(const char *digits)
{
	uint64_t number = 0;

	for (; digits && *digits >= '0' && *digits <= '9'; digits++)
		if (__builtin_mul_overflow(number, 10, &number) ||
		    __builtin_add_overflow(number, *digits - '0', &number))
			return 0;
	return number;
}

static void copy_name(const char *pairs, struct aten_mark *mark)
{
	const char *name = value_of(pairs, "name=") ?: pairs + strspn(pairs, " {");
	size_t length;

	skip(&name, "torch._ops.");
	length = MIN(strcspn(name, ";}"), sizeof(mark->name) - 1);
	*(char *)mempcpy(mark->name, name, length) = '\0';
}

static inline bool skip_prefix(const char **text)
{
	return skip(text, "memscope-aten-") || skip(text, "leaks-aten-");
}

uint64_t aten_mark_address(const char *text)
{
	return skip_prefix(&text) && skip(&text, "ac:") ? decimal(value_of(text, "ptr=")) : 0;
}

enum aten_kind aten_mark_parse(const char *text, struct aten_mark *mark)
{
	if (!skip_prefix(&text))
		return ATEN_NONE;
	if (skip(&text, "ac:")) {
		mark->address = decimal(value_of(text, "ptr="));
		mark->size = decimal(value_of(text, "tensor_size="));
		return ATEN_ACCESS;
	}
	if (skip(&text, "b:")) {
		copy_name(text, mark);
		return ATEN_BEGIN;
	}
	return skip(&text, "e:") ? ATEN_END : ATEN_NONE;
}

#include "model/aten_mark.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

static bool skip(const char **text, const char *prefix)
{
	bool found = strncmp(*text, prefix, strlen(prefix)) == 0;

	if (found)
		*text += strlen(prefix);
	return found;
}

/* Pairs are key=value, parted by semicolons, perhaps in braces. NULL if key is not there. */
static const char *value_of(const char *pairs, const char *key_and_equals)
{
	while (pairs) {
		while (*pairs == ' ' || *pairs == '{' || *pairs == ';')
			pairs++;
		if (*pairs == *key_and_equals && skip(&pairs, key_and_equals))
			return pairs;
		pairs = strchr(pairs, ';');
	}
	return NULL;
}

/* Not strtoull(), which would take as long as finding the block does. */
static uint64_t decimal(const char *digits)
{
	uint64_t number = 0;

	for (; digits && *digits >= '0' && *digits <= '9'; digits++)
		number = number * 10 + (*digits - '0');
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

enum aten_kind aten_mark_parse(const char *text, struct aten_mark *mark)
{
	if (!skip(&text, "memscope-aten-") && !skip(&text, "leaks-aten-"))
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

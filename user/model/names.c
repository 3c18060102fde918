#include "model/names.h"

#include "base/containers.h"

struct name_entry {
	char *key;
	char value; /* stb_ds wants one */
};

void names_clear(struct names *names)
{
	shfree(names->entries);
}

uint32_t names_intern_bounded(struct names *names, const char *text, uint32_t limit)
{
	ptrdiff_t index;

	if (!*text)
		return NAME_NONE;
	if (!names->entries)
		sh_new_arena(names->entries);
	index = shgeti(names->entries, text);
	if (index < 0) {
		if (shlenu(names->entries) >= limit)
			return names_intern(names, "(further names)");
		index = shputi(names->entries, text, 0);
	}
	return index + 1;
}

uint32_t names_intern(struct names *names, const char *text)
{
	return names_intern_bounded(names, text, UINT32_MAX);
}

const char *names_text(const struct names *names, uint32_t name)
{
	return name ? names->entries[name - 1].key : NULL;
}

/* Each distinct string once, under a small number. All zero is an empty table. */
#pragma once

#include <stdint.h>

#define NAME_NONE 0

struct names {
	struct name_entry *entries;
};

void names_clear(struct names *names);
/* NAME_NONE for "". */
uint32_t names_intern(struct names *names, const char *text);
/* For text that a target makes up as it runs: past `limit` names, new ones all share one. */
uint32_t names_intern_bounded(struct names *names, const char *text, uint32_t limit);
/* NULL for NAME_NONE. It lives as long as the table. */
const char *names_text(const struct names *names, uint32_t name);

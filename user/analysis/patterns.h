/*
 * Patterns for names, as LeakSanitizer has them: one matches anywhere in a name, unless '^' ties it
 * to the start or '$' to the end, and '*' stands for any text. Nothing else is special.
 */
#pragma once

#include <stdbool.h>

struct pattern {
	char *text; /* as it was given */
	char *glob;
};

/* *patterns is a growable array. */
void patterns_add(struct pattern **patterns, const char *text);
/* Adds those of a suppressions file: one a line, with or without "leak:". Logs its errors. */
int patterns_read(struct pattern **patterns, const char *path);
void patterns_free(struct pattern *patterns);

bool pattern_matches(const struct pattern *pattern, const char *name); /* NULL never does */

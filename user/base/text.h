/* Text from users and targets, made safe to show. The caller frees each result. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Valid UTF-8: each byte that is not part of it becomes \xNN. */
char *text_valid_utf8(const char *text);
/* The same, with control characters escaped too: safe for a terminal, and one line. */
char *text_printable(const char *text);
/* Whether stream is a terminal whose user has not declined colour. */
bool text_wants_colour(FILE *stream);

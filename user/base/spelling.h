/* Finds the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

struct spelling {
	const char *typed;
	size_t length;	   /* of typed, which need not end there */
	const char *guess; /* NULL until a word comes close enough */
	size_t distance;
};

/* Makes word the guess if it is close to what was typed, and closer than the guess so far. */
void spelling_consider(struct spelling *spelling, const char *word);

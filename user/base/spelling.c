#include "base/spelling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define MAX_LENGTH 32

/* The fewest insertions, deletions, replacements and swaps of neighbours that make one the other.
 */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			int least;

			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			least = MIN(least, cost[i - 1][j - 1] +
						   (tolower((unsigned char)a[i - 1]) != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[a_length][b_length];
}

void spelling_consider(struct spelling *spelling, const char *word)
{
	size_t length = strlen(word), distance;

	if (!spelling->length || MAX(spelling->length, length) > MAX_LENGTH)
		return;
	distance = edit_distance(spelling->typed, spelling->length, word, length);
	/* A part of a word, as "size" is of "min-size", is close however much is missing. */
	if (distance > MAX(spelling->length, length) / 3 &&
	    (spelling->length < 3 || !memmem(word, length, spelling->typed, spelling->length)))
		return;
	if (!spelling->guess || distance < spelling->distance) {
		spelling->guess = word;
		spelling->distance = distance;
	}
}

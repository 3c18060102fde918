#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>

#include "base/alloc.h"

/* C0 and C1 controls, and the bidirectional overrides that reorder what follows them. */
static bool is_control(ucs4_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static char *escape(const char *text, bool controls)
{
	size_t left = strlen(text);
	char *escaped = xrealloc(NULL, left * strlen("\\xNN") + 1);
	char *out = escaped;

	while (left) {
		ucs4_t c;
		int length = u8_mbtoucr(&c, (const uint8_t *)text, left);

		if (length < 0 || (controls && is_control(c))) {
			out += sprintf(out, "\\x%02x", (uint8_t)*text);
			length = 1;
		} else {
			out = mempcpy(out, text, length);
		}
		text += length;
		left -= length;
	}
	*out = '\0';
	return escaped;
}

char *text_valid_utf8(const char *text)
{
	return escape(text, false);
}

char *text_printable(const char *text)
{
	return escape(text, true);
}

bool text_wants_colour(FILE *stream)
{
	const char *declined = getenv("NO_COLOR");

	return isatty(fileno(stream)) && !(declined && *declined);
}

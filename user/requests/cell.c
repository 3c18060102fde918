#include "requests/cell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/containers.h"

#define DIGITS "0123456789"
/* Leaves room to add up a few values, or to turn microseconds into nanoseconds. */
#define LARGEST_DECIMAL (INT64_MAX / 2000)

static bool parse_exponent(const char *text, long *exponent)
{
	const char *digits;

	*exponent = 0;
	if (*text != 'e' && *text != 'E')
		return !*text;
	digits = text + 1 + (text[1] == '+' || text[1] == '-');
	if (!*digits || strlen(digits) > 3 || digits[strspn(digits, DIGITS)])
		return false;
	*exponent = strtol(text + 1, NULL, 10);
	return true;
}

bool cell_parse_decimal(const char *text, int decimals, struct decimal *out)
{
	const char *first = text + (*text == '-' || *text == '+');
	size_t whole = strspn(first, DIGITS), fraction = 0;
	const char *end = first + whole;
	bool round_up = false;
	long places;

	*out = (struct decimal){ .exact = true };
	if (*end == '.' || *end == ',') {
		out->mark = *end++;
		fraction = strspn(end, DIGITS);
		end += fraction;
	}
	if (whole + fraction == 0 || !parse_exponent(end, &places))
		return false;

	/* So many digits, from the first, make up the result. */
	places += (long)whole + decimals;
	for (long i = 0; i < MAX(places, (long)(whole + fraction)); i++) {
		int digit = i < (long)(whole + fraction) ? first[i + (i >= (long)whole)] - '0' : 0;

		if (i < places)
			out->value = out->value * 10 + digit;
		else if (digit)
			out->exact = false;
		round_up |= i == places && digit >= 5;
		if (out->value > LARGEST_DECIMAL)
			return false;
	}
	out->value += round_up;
	if (*text == '-')
		out->value = -out->value;
	return true;
}

/* "Z", "+08", "+0800" or "-03:30", as seconds east of UTC. */
static bool parse_offset(const char *text, long *seconds)
{
	struct tm parsed = { 0 };
	const char *end = strptime(text, "%z", &parsed);

	*seconds = parsed.tm_gmtoff;
	return end && !*end && labs(*seconds) <= 14 * 3600;
}

bool cell_parse_date(const char *text, int64_t *unix_us, bool *local)
{
	static const char *const formats[] = { "%Y-%m-%d %T", "%Y-%m-%dT%T", "%Y/%m/%d %T" };
	struct decimal fraction = { 0 };
	struct tm date = { .tm_isdst = -1 };
	const char *rest = NULL;
	char digits[16] = "";
	long offset = 0;
	int day;

	for (size_t i = 0; i < ARRAY_SIZE(formats) && !rest; i++)
		rest = strptime(text, formats[i], &date);
	if (!rest)
		return false;
	if (*rest == '.' || *rest == ',') {
		size_t length = 1 + strspn(rest + 1, DIGITS);

		memcpy(digits, rest, MIN(length, sizeof(digits) - 1));
		if (!cell_parse_decimal(digits, 6, &fraction))
			return false;
		rest += length;
	}
	*local = !*rest;
	if (*rest && strcmp(rest, " UTC") != 0 && !parse_offset(rest, &offset))
		return false;
	day = date.tm_mday;
	*unix_us = ((*local ? mktime(&date) : timegm(&date)) - offset) * 1000000LL + fraction.value;
	return date.tm_mday == day; /* 30 February would have become a day of March */
}

bool cell_is_unix_time(int64_t us)
{
	return us >= 1000000000 * 1000000LL && us < 4102444800 * 1000000LL;
}

char *cell_zone_variable(const char *zone)
{
	const char *offset = zone + (strncasecmp(zone, "UTC", 3) ? 0 : 3);
	char *path, magic[4] = "";
	long seconds = 0;
	FILE *file;

	/* POSIX counts westwards. */
	if (*zone && (!*offset || parse_offset(offset, &seconds)))
		return xasprintf("UTC%c%ld:%02ld", seconds > 0 ? '-' : '+', labs(seconds) / 3600,
				 labs(seconds) / 60 % 60);

	/* The C library would take a name that it does not know for UTC. */
	path = xasprintf("/usr/share/zoneinfo/%s", zone);
	file = fopen(path, "re");
	free(path);
	if (!file)
		return NULL;
	if (!fread(magic, sizeof(magic), 1, file))
		magic[0] = '\0';
	fclose(file);
	return memcmp(magic, "TZif", sizeof(magic)) ? NULL : xstrdup(zone);
}

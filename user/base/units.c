#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct unit {
	const char *name;
	double scale;
};

/* Each table ends with a NULL name. The shown units are in rising order. */
static const struct unit shown_sizes[] = {
	{ "B", 1 }, { "KiB", KIB }, { "MiB", MIB }, { "GiB", GIB }, { "TiB", 0x1p40 }, { 0 },
};
static const struct unit typed_sizes[] = {
	{ "", 1 },	  { "k", KIB },	 { "m", MIB },	{ "g", GIB },
	{ "t", 0x1p40 },  { "ki", KIB }, { "mi", MIB }, { "gi", GIB },
	{ "ti", 0x1p40 }, { "kb", 1e3 }, { "mb", 1e6 }, { "gb", 1e9 },
	{ "tb", 1e12 },	  { 0 },
};
static const struct unit shown_times[] = {
	{ "ns", 1 },	 { "us", 1e3 },	  { "ms", 1e6 }, { "s", 1e9 },
	{ "min", 60e9 }, { "h", 3600e9 }, { 0 },
};
static const struct unit typed_times[] = {
	{ "", 1e9 }, { "µs", 1e3 }, { "sec", 1e9 }, { "m", 60e9 }, { "d", 86400e9 }, { 0 },
};

static const struct unit *find_unit(const struct unit *units, const char *name)
{
	for (; units->name; units++)
		if (strcasecmp(units->name, name) == 0)
			return units;
	return NULL;
}

static int parse(const char *text, const struct unit *shown, const struct unit *typed,
		 uint64_t *result)
{
	const struct unit *unit;
	long double value;
	char *end;

	value = strtold(text, &end);
	/* strtold also takes signs, exponents, hexadecimal and "inf". */
	if (end == text || end != text + strspn(text, "0123456789."))
		return -EINVAL;
	end += strspn(end, " ");
	unit = find_unit(shown, end) ?: find_unit(typed, end);
	if (!unit || value * unit->scale >= 0x1p63)
		return -EINVAL;
	*result = llroundl(value * unit->scale);
	return 0;
}

int units_parse_bytes(const char *text, uint64_t *bytes)
{
	return parse(text, shown_sizes, typed_sizes, bytes);
}

int units_parse_duration(const char *text, uint64_t *ns)
{
	return parse(text, shown_times, typed_times, ns);
}

int units_parse_count(const char *text, uint64_t *count)
{
	char *end;

	errno = 0;
	*count = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno ? 0 : -EINVAL;
}

/* Three significant digits, in the largest unit that leaves at least 1. */
static struct units_text format(double value, const struct unit *units)
{
	const struct unit *unit = units;
	struct units_text out;
	int decimals;

	while (unit[1].name && fabs(value) >= unit[1].scale * 0.9995)
		unit++;
	value /= unit->scale;
	decimals = unit == units || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, unit->name);
	return out;
}

struct units_text units_bytes(double bytes)
{
	return format(bytes, shown_sizes);
}

struct units_text units_duration(double ns)
{
	return format(ns, shown_times);
}

struct units_text units_count(uint64_t count)
{
	struct units_text out = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			out.text[to++] = ',';
		out.text[to++] = digits[from];
	}
	return out;
}

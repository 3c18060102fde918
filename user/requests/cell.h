/* Numbers and dates as pandas and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct decimal {
	int64_t value; /* times 10^decimals, rounded half away from zero */
	char mark;     /* '.', ',' or none */
	bool exact;    /* nothing was lost by rounding */
};

/* "12", "-0.5", "12,5", "1.7E+09", without the error that a double would add. */
bool cell_parse_decimal(const char *text, int decimals, struct decimal *out);

/*
 * "2025-12-10 11:58:21.416489", or with slashes, a T, and Z or an offset. Without those last it
 * is `local`, and read in the process's time zone.
 */
bool cell_parse_date(const char *text, int64_t *unix_us, bool *local);

/* Whether a count of microseconds can be a wall-clock time: from 2001 to 2100. */
bool cell_is_unix_time(int64_t us);

/* TZ's value for "Asia/Shanghai", "UTC" or "+08:00", which the caller frees; NULL if unknown. */
char *cell_zone_variable(const char *zone);

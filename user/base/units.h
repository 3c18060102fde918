/* Sizes, times and counts, as people type and read them. */
#pragma once

#include <stdint.h>

#define NS_PER_US  1000ULL
#define NS_PER_MS  1000000ULL
#define NS_PER_SEC 1000000000ULL
#define KIB	   1024ULL
#define MIB	   (1024 * KIB)
#define GIB	   (1024 * MIB)

/* Each returns 0 or -EINVAL. Letter case, and a space before the unit, do not matter. */

/* "4096", "512k", "2MiB" (powers of 1024); "1.9MB" (powers of 1000). */
int units_parse_bytes(const char *text, uint64_t *bytes);
/* "250us", "10ms", "12.5s", "2m", "1h"; a bare number counts seconds. */
int units_parse_duration(const char *text, uint64_t *ns);
/* A whole decimal number. */
int units_parse_count(const char *text, uint64_t *count);

/* Returned by value, so that printf("%s", units_bytes(n).text) needs no buffer. */
struct units_text {
	char text[32];
};

struct units_text units_bytes(double bytes);   /* "512 B", "1.50 MiB", "-12.0 KiB" */
struct units_text units_duration(double ns);   /* "850 ns", "12.5 ms", "3.20 min" */
struct units_text units_count(uint64_t count); /* "1,234,567" */

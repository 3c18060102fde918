/* cmocka, and the headers that must come before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/containers.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define skip_because(reason)                                            \
	do {                                                            \
		print_message("skipping %s: %s\n", __func__, (reason)); \
		skip();                                                 \
	} while (0)

/* fail_msg(), which the compiler and the analyser know does not return. */
#define fail_with(...)                 \
	do {                           \
		fail_msg(__VA_ARGS__); \
		abort();               \
	} while (0)

#define assert_contains(text, part)                                         \
	do {                                                                \
		if (!strstr(text, part))                                    \
			fail_with("\"%s\" is not in:\n%s", (part), (text)); \
	} while (0)

/* SplitMix64: the same numbers from the same seed on every machine. */
static inline uint64_t test_random(uint64_t *seed)
{
	uint64_t mixed = *seed += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

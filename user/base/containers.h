/* Growable arrays (arr*) and hash maps (hm*, sh*), from stb_ds. */
#pragma once

#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"

#define STBDS_REALLOC(context, old, size) xrealloc(old, size)
#define STBDS_FREE(context, old)	  free(old)
#include <stb/stb_ds.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* `item` points to each element in turn. */
#define array_for_each(item, array) \
	for (typeof(&*(array)) item = (array); item && item < (array) + arrlen(array); item++)
#define map_for_each(item, map) \
	for (typeof(&*(map)) item = (map); item && item < (map) + hmlen(map); item++)

#define array_sort(array, compare)                                               \
	do {                                                                     \
		if (array)                                                       \
			qsort(array, arrlenu(array), sizeof(*(array)), compare); \
	} while (0)

#define array_clear(array)                               \
	do {                                             \
		if (array)                               \
			stbds_header(array)->length = 0; \
	} while (0)

/* -1, 0 or 1, for qsort, without the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Tests of floods and limits have a small size for every run, and a full one for `make test-abuse`.
 */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

static inline bool at_full_size(void)
{
	return getenv("TEST_FULL_SIZE");
}

static inline long sized(long small, long full)
{
	return at_full_size() ? full : small;
}

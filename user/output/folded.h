/* Folded stacks, as flame graph tools read them: "main;load;grow 4096", one line for each. */
#pragma once

#include <stdio.h>

#include "output/pool_choice.h"

enum folded_weight {
	FOLDED_LIVE_BYTES,
	FOLDED_LIVE_BLOCKS,
	FOLDED_PEAK_BYTES, /* live at its own pool's peak */
	FOLDED_ALLOCATED_BYTES,
	FOLDED_ALLOCS,
	FOLDED_WEIGHTS
};

extern const char *const folded_weight_names[FOLDED_WEIGHTS];

/* Where there are several processes or devices, each is an outermost frame. */
void folded_print(const struct pool_choice *choice, enum folded_weight weight, FILE *out);

/* A pprof profile of a pool by name, behind a header that can be included beside the tracer's. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "model/model.h"

/* pool NULL: the heap, else the largest. If there is none of that name, says so and is false. */
bool profile_print(const struct model *model, const char *pool, FILE *out);

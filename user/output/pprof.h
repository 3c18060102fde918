/* A heap profile for pprof: gzipped profile.proto, with the sample types of Go's own. */
#pragma once

#include <stdio.h>

#include "output/pool_choice.h"

/* Without pools, the profile is empty but valid. A failed write shows in ferror(out). */
void pprof_print(const struct pool_choice *choice, FILE *out);

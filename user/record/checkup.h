/* What this kernel, these privileges and a target allow. No probe is set. */
#pragma once

#include <stdio.h>

#include "trace/session.h"

/* Prints a line for each finding. False if `record` would fail. */
bool checkup_print(const struct session_options *options, FILE *out);

#pragma once

#include "trace/probe_table.h"

/* Ends with a NULL symbol. */
extern const struct probe_row builtin_probe_rows[];

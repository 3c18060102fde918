/* The options that narrow a report. Their input is a struct memory_filter. */
#pragma once

#include <argp.h>

#include "analysis/memory_filter.h"

extern const struct argp filter_options_argp;

/* --debug-dir and --debuginfod, for the commands that read a capture. */
#pragma once

#include <argp.h>

#include "elf/late_names.h"

/* A command_part, whose input is a zeroed struct late_names_options. */
extern const struct argp name_options_argp;

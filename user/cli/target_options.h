/* The options of every command that takes a TARGET. */
#pragma once

#include <argp.h>

#include "trace/session.h"

/* An argp child, whose input is a zeroed struct session_options. */
extern const struct argp target_options_argp;

bool target_options_given(const struct session_options *options);
void target_options_release(struct session_options *options);

/* The options of every command that takes a TARGET. */
#pragma once

#include <argp.h>

#include "trace/session.h"

/* An argp child, whose input is a zeroed struct session_options. */
extern const struct argp target_options_argp;

/* These two end in a usage error: without a target, and for a --duration that is no time. */
void target_options_require(const struct argp_state *state, const struct session_options *options);
void target_options_set_duration(const struct argp_state *state, struct session_options *options,
				 const char *text);
void target_options_release(struct session_options *options);

/* The options of every command that takes a TARGET. */
#pragma once

#include <argp.h>

#include "trace/session.h"

/* A command_part, whose input is a zeroed struct session_options. */
extern const struct argp target_options_argp;

/* A usage error without a target. */
void target_options_require(const struct argp_state *state, const struct session_options *options);
/* The value of --sample, or a usage error. */
struct sample_option target_options_sample(const struct argp_state *state, const char *text);
void target_options_release(struct session_options *options);

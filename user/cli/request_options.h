/* The options that `requests` and `export --requests` share. */
#pragma once

#include <argp.h>

#include "requests/options.h"

/* A child parser, whose input is a struct request_options. The parent fills in its paths. */
extern const struct argp request_options_argp;

void request_options_release(struct request_options *options);

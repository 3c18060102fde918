#pragma once

#include "requests/options.h"
#include "requests/request_set.h"

/*
 * Finds, reads, joins and filters the inputs, and warns of what it left out. Logs its errors.
 * Changes TZ while it runs.
 */
int requests_load(const struct request_options *options, struct request_set **out);

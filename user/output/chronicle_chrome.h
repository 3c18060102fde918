/* A capture as part of a Chrome trace. docs/timeline.md describes the tracks. */
#pragma once

#include "output/chrome_writer.h"
#include "output/chronicle.h"

/*
 * with_host puts the host in each process's name. Says on stderr what was thinned. Returns a
 * growable array: the pid in the trace of each of the model's processes.
 */
int *chronicle_chrome_write(const struct chronicle *chronicle, bool with_host,
			    struct chrome_writer *writer);

/* Every way to read a capture, each in a process of its own with capped memory and CPU time. */
#pragma once

#include "tests/support/child.h"

enum reader {
	READER_REPORT,
	READER_JSON,
	READER_CHROME,
	READER_HTML,
	READER_PPROF,
	READER_FOLDED,
	READER_MEMSCOPE,
	READER_DIFF,
	READER_DIFF_JSON,
	READERS
};

struct caps {
	long mebibytes;
	long cpu_s;
};

/* What it makes goes to its standard output. */
struct child *reader_start(enum reader reader, const char *capture, struct caps caps);
/* Any other call of tideline. */
struct child *capped_start(struct caps caps, const char *const *arguments);

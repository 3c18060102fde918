#include "base/progress.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

#define QUIET_NS  (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

struct progress progress_begin(const char *doing)
{
	return (struct progress){ .doing = doing, .due_ns = clock_now_ns() + QUIET_NS };
}

/* The cursor goes back to the margin, so that a diagnostic starts there. */
static void draw(struct progress *progress, const char *line)
{
	progress->width = fprintf(stderr, "%-*s\r", MAX(progress->width, 0), line) - 1;
}

void progress_update(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes)
{
	uint64_t now_ns = clock_now_ns();
	char line[80];

	if (now_ns < progress->due_ns)
		return;
	progress->due_ns = now_ns + REDRAW_NS;
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	if (total_bytes >= done_bytes && total_bytes)
		snprintf(line, sizeof(line), "tideline: %s: %d%% of %s", progress->doing,
			 (int)(100.0 * done_bytes / total_bytes), units_bytes(total_bytes).text);
	else
		snprintf(line, sizeof(line), "tideline: %s: %s", progress->doing,
			 units_bytes(done_bytes).text);
	draw(progress, line);
}

void progress_end(struct progress *progress)
{
	if (progress->width)
		draw(progress, "");
	progress->width = 0;
}

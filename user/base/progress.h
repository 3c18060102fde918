/* A line on stderr that follows a long job. Only a foreground job on a terminal shows one. */
#pragma once

#include <stdint.h>

struct progress {
	const char *doing; /* a few words, as "reading the capture" */
	uint64_t due_ns;
	int width; /* of what is on the screen */
};

struct progress progress_begin(const char *doing);
/* total_bytes is 0 if it is not known. Cheap enough to call a thousand times a second. */
void progress_update(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes);
/* Wipes the line. */
void progress_end(struct progress *progress);

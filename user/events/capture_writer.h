/*
 * Writes events to a capture file. The caller's thread only packs them; another compresses and
 * writes. If the disk falls CAPTURE_QUEUE_BYTES behind, some millions of events, adding waits:
 * dropping here could lose a definition, whereas the producer can count what it loses.
 */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "events/event.h"

#define CAPTURE_QUEUE_BYTES (24 * MIB)

struct capture_writer;

/* Creates the file with mode 0600. Logs its errors. */
int capture_writer_open(const char *path, bool replace, struct capture_writer **out);
/* The event must keep the rules of schema.c, or readers will stop at it. */
void capture_writer_add(struct capture_writer *writer, const struct event *event);
/*
 * Sends what was added on its way, without waiting for the disk. Returns the first error of any
 * write so far, which has been logged; after one, nothing more is written.
 */
int capture_writer_flush(struct capture_writer *writer);
/* How large the file will be with what was added, if none of what is unwritten compresses. */
uint64_t capture_writer_size(const struct capture_writer *writer);
/* Writes the rest, frees the writer and returns as flush does. NULL is fine. */
int capture_writer_close(struct capture_writer *writer);

/* The flight recorder's files: one capture after another, in a directory of limited size. */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "events/event.h"

#define FLIGHT_MIN_BYTES MIB

struct flight;

struct flight_status {
	bool is_recording;
	uint64_t bytes; /* of all its files */
	uint64_t failures;
};

/* Logs its errors. Later ones are logged too, and end only the file that they concern. */
int flight_open(const char *directory, uint64_t limit_bytes, struct flight **out);
void flight_close(struct flight *flight); /* NULL is fine */

/* A file is a head, which makes it complete in itself, and then a body. */
void flight_begin(struct flight *flight);
void flight_end_head(struct flight *flight);
void flight_add(struct flight *flight, const struct event *event);
void flight_flush(struct flight *flight);
/* Whether the body has had its share of the directory. */
bool flight_is_full(const struct flight *flight);
/* Whether someone has moved, replaced or deleted the file, or its directory. */
bool flight_is_displaced(const struct flight *flight);
/* Ends the file at that time, and sets it aside if there is a reason. False if there was none. */
bool flight_finish(struct flight *flight, uint64_t time_ns, const char *reason);

struct flight_status flight_status(const struct flight *flight);

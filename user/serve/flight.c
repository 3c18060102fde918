/*
 * A file takes at most half of the room: three eighths for its head and one for its body. So the
 * other half is always there for those that were set aside.
 */
#include "serve/flight.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/containers.h"
#include "events/capture_format.h"
#include "events/capture_writer.h"
#include "serve/ledger.h"

/* For the ledger, and for the event that crosses the line. */
#define MARGIN_BYTES (LEDGER_MAX_BYTES + CAPTURE_MAX_TEXT)
/* Kept free on the disk, beside the size of one file. */
#define SPARE_DISK_BYTES (8 * KIB)

struct flight {
	struct ledger *ledger;
	uint64_t room;
	struct capture_writer *writer; /* NULL after a failure, until the next file */
	uint64_t size;
	uint64_t head_size;
	uint64_t previous_size;
	bool told_of_disk;
	bool in_head;
	uint64_t failures;
};

int flight_open(const char *directory, uint64_t limit_bytes, struct flight **out)
{
	struct flight flight = { .room = limit_bytes - MARGIN_BYTES };
	int err = ledger_open(directory, &flight.ledger);

	if (!err)
		*out = xmemdup(&flight, sizeof(flight));
	return err;
}

void flight_close(struct flight *flight)
{
	if (!flight)
		return;
	capture_writer_close(flight->writer);
	ledger_close(flight->ledger);
	free(flight);
}

static void shed(struct flight *flight, uint64_t bytes)
{
	if (!flight->told_of_disk)
		log_warning(
			"the disk has no room for --dir-size, so the oldest rolling files go early; free some space, or choose another --dir");
	flight->told_of_disk = true;
	ledger_shed(flight->ledger, bytes);
}

/* Ahead of need, as a write that fails ends the file. */
static void keep_disk_free(struct flight *flight)
{
	uint64_t wanted = MAX(flight->size, flight->previous_size) + SPARE_DISK_BYTES;
	uint64_t available = ledger_free_disk_bytes(flight->ledger);

	if (available < wanted)
		shed(flight, wanted - available);
}

static int close_writer(struct flight *flight)
{
	int err = capture_writer_close(flight->writer);

	if (err == -ENOSPC || err == -EDQUOT)
		shed(flight, flight->size);
	flight->writer = NULL;
	flight->previous_size = flight->size;
	flight->size = 0;
	return err;
}

/* What a body holds so far can be read; half a head would show too few blocks. */
static void give_up(struct flight *flight)
{
	close_writer(flight);
	flight->failures++;
	if (flight->in_head)
		ledger_discard(flight->ledger);
	else
		ledger_finish(flight->ledger, NULL);
}

static bool make_room(struct flight *flight)
{
	return ledger_trim(flight->ledger, flight->room - flight->size, flight->room / 2);
}

void flight_begin(struct flight *flight)
{
	char *path;

	flight->in_head = true;
	if (ledger_follow_path(&flight->ledger)) {
		flight->failures++;
		return;
	}
	keep_disk_free(flight);
	path = ledger_new_path(flight->ledger);
	if (!make_room(flight) || capture_writer_open(path, false, &flight->writer) ||
	    ledger_begin(flight->ledger, path)) {
		close_writer(flight);
		flight->failures++;
	}
	free(path);
}

void flight_end_head(struct flight *flight)
{
	flight_flush(flight);
	flight->in_head = false;
	flight->head_size = flight->size;
}

void flight_add(struct flight *flight, const struct event *event)
{
	if (!flight->writer)
		return;
	capture_writer_add(flight->writer, event);
	flight->size = capture_writer_size(flight->writer);
	if (flight->in_head && flight->size > flight->room / 8 * 3) {
		log_warning(
			"not recording for now: the live blocks and their stacks need more than %s in each file; raise --dir-size",
			units_bytes(flight->size).text);
		give_up(flight);
	} else if (!make_room(flight)) {
		give_up(flight);
	}
}

void flight_flush(struct flight *flight)
{
	if (!flight->writer)
		return;
	keep_disk_free(flight);
	if (capture_writer_flush(flight->writer))
		give_up(flight);
}

bool flight_is_displaced(const struct flight *flight)
{
	return flight->writer && !ledger_has_current(flight->ledger);
}

bool flight_is_full(const struct flight *flight)
{
	return flight->writer && flight->size > flight->head_size + flight->room / 8;
}

bool flight_finish(struct flight *flight, uint64_t time_ns, const char *reason)
{
	flight_add(flight, &(struct event){ EVENT_STOP, .time_ns = time_ns });
	if (!flight->writer)
		return false;
	flight->failures += close_writer(flight) != 0;
	ledger_finish(flight->ledger, reason);
	return true;
}

struct flight_status flight_status(const struct flight *flight)
{
	return (struct flight_status){ flight->writer, ledger_bytes(flight->ledger) + flight->size,
				       flight->failures };
}

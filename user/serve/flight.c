/*
 * A file takes at most half of the room: three eighths for its head and one for its body. So the
 * other half is always there for those that were set aside.
 */
#include "serve/flight.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "events/capture_format.h"
#include "events/capture_writer.h"
#include "serve/ledger.h"

/* For the ledger, and for the event that crosses the line. */
#define MARGIN_BYTES (LEDGER_MAX_BYTES + CAPTURE_MAX_TEXT)

struct flight {
	struct ledger *ledger;
	uint64_t room;
	struct capture_writer *writer; /* NULL after a failure, until the next file */
	uint64_t size;
	uint64_t head_size;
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

static int close_writer(struct flight *flight)
{
	int err = capture_writer_close(flight->writer);

	flight->writer = NULL;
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
	char *path = ledger_new_path(flight->ledger);

	flight->in_head = true;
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
	if (flight->writer && capture_writer_flush(flight->writer))
		give_up(flight);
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

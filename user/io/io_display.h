/* What `tideline io` prints: it gathers an interval, and shows it in the chosen form. */
#pragma once

#include "output/io_text.h"
#include "trace/block_probes.h"

enum io_format {
	IO_FORMAT_TEXT,
	IO_FORMAT_JSON,
	IO_FORMAT_HEAT_MAP,
};

struct io_display_options {
	enum io_format format;
	struct io_text_style style;
	bool timestamps;
	bool totals; /* a row for everyone's requests together */
	bool owners; /* a row for each owner's */
	bool slow;   /* there may be slow requests */
};

struct io_display;

struct io_display *io_display_new(const struct io_display_options *options, FILE *out);
void io_display_free(struct io_display *display); /* NULL is fine */

/* The probes' callbacks; their context is the display. */
void io_display_add_row(void *context, const struct io_row *part);
void io_display_add_slow_request(void *context, const struct io_request *request);

/* Prints what was added since the last call. */
void io_display_end_interval(struct io_display *display, uint64_t duration_ns,
			     const struct block_gaps *gaps);

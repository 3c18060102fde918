/* Block I/O as text. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "model/io_stats.h"

/*
 * A report's section, without a heading: the traced processes' rows and histograms, then the
 * busiest rows of whole devices. Where there are none, it says what that does and does not mean.
 */
void io_text_print_report(const struct io_stats *stats, FILE *out);

struct io_text_style {
	bool milliseconds; /* times in that one unit, and one bar for all that is faster */
	bool with_queue;   /* the histogram is of queue and device time together */
	bool sizes;	   /* a histogram of request sizes too */
};

/* An interval of `tideline io`: each device's rows in full, then a table of the owners. */
void io_text_print_interval(const struct io_stats *stats, uint64_t duration_ns,
			    const struct io_text_style *style, FILE *out);

void io_text_print_request(const struct io_request *request, FILE *out);

/* "redis-server 812", "kernel (writeback)": safe for a terminal. The caller frees it. */
char *io_text_owner(const struct io_owner *owner);
/* "nvme0n1 write sync,fua": likewise. */
char *io_text_label(const struct io_row *row);

/* Latency over time: a line per interval and row, in which each column is half an octave. */
#pragma once

#include <stdio.h>

#include "model/io_stats.h"

/* The legend and the axis. with_queue: the times are of queue and device together. */
void io_heat_map_print_axis(bool with_queue, FILE *out);
/* when is a time of day, "12:30:05". Returns the number of lines. */
int io_heat_map_print_interval(const struct io_stats *stats, const char *when, bool with_queue,
			       FILE *out);

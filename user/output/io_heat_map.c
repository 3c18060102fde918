#include "output/io_heat_map.h"

#include <string.h>

#include "base/containers.h"
#include "base/units.h"
#include "output/io_text.h"

#define COLUMNS		   48
#define BUCKETS_PER_COLUMN (HISTOGRAM_STEPS / 2)

/* The first and the last column also take all that lies beyond them. */
static int column_of(uint32_t bucket)
{
	int first = histogram_index(NS_PER_US) / BUCKETS_PER_COLUMN;

	return MIN(MAX((int)bucket / BUCKETS_PER_COLUMN - first, 0), COLUMNS - 1);
}

void io_heat_map_print_axis(bool with_queue, FILE *out)
{
	static const char *const marks[] = { "1us", "10us", "100us", "1ms", "10ms", "100ms", "1s" };
	char axis[COLUMNS + 1] = "";
	uint64_t ns = NS_PER_US;

	memset(axis, ' ', COLUMNS);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++, ns *= 10) {
		char *place = &axis[column_of(histogram_index(ns))];

		*place = '|';
		memcpy(place + 1, marks[i], strlen(marks[i]));
	}
	fprintf(out, "Requests by %s time: . 1+  : 10+  + 100+  * 1,000+  # 10,000+\n",
		with_queue ? "total" : "device");
	fprintf(out, "%-8s  %s %10s %9s\n", "time", axis, "requests", "max");
}

/* By absolute counts, so that one line can be compared with the next. */
static char shade(uint64_t count)
{
	const char *mark = " .:+*#";

	for (; count && mark[1]; count /= 10)
		mark++;
	return *mark;
}

static void print_line(const struct io_row *row, const struct histogram *times, const char *when,
		       FILE *out)
{
	char *label = io_text_label(row), *owner = io_text_owner(&row->owner);
	uint64_t counts[COLUMNS] = {};

	array_for_each(bucket, times->buckets)
		counts[column_of(bucket->index)] += bucket->count;
	fprintf(out, "%-8s  ", when);
	for (int i = 0; i < COLUMNS; i++)
		fputc(shade(counts[i]), out);
	fprintf(out, " %10s %9s  %s", units_count(times->count).text,
		times->count ? units_duration(times->max).text : "-", label);
	if (row->owner.kind != IO_OWNER_ANYONE)
		fprintf(out, " by %s", owner);
	if (row->errors)
		fprintf(out, ", %s failed", units_count(row->errors).text);
	fputc('\n', out);
	free(owner);
	free(label);
}

int io_heat_map_print_interval(const struct io_stats *stats, const char *when, bool with_queue,
			       FILE *out)
{
	const struct io_row **rows = io_stats_rows(stats);
	int lines = MAX(arrlen(rows), 1);

	if (!rows)
		fprintf(out, "%-8s  %*s %10d\n", when, COLUMNS, "", 0);
	array_for_each(row, rows)
		print_line(*row, with_queue ? &(*row)->total_ns : &(*row)->device_ns, when, out);
	arrfree(rows);
	return lines;
}

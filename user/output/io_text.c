#include "output/io_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"

#define BAR_WIDTH	   40
#define MILLISECOND_OCTAVE 19 /* it ends at 1.05 ms */
#define REPORT_ROWS	   8
#define REPORT_HISTOGRAMS  4
#define OWNER_ROWS	   20

char *io_text_owner(const struct io_owner *owner)
{
	char *who, *text;

	if (owner->kind == IO_OWNER_CGROUP)
		return text_printable(owner->cgroup);
	if (owner->kind == IO_OWNER_PROCESS)
		who = xasprintf("%s %" PRIu32, *owner->name ? owner->name : "pid", owner->pid);
	else if (owner->kind == IO_OWNER_KERNEL)
		who = *owner->name ? xasprintf("kernel (%s)", owner->name) : xstrdup("kernel");
	else
		who = xstrdup(owner->kind == IO_OWNER_ANYONE ? "all" : "unknown");
	text = xasprintf("%s%s%s", who, owner->cgroup ? " in " : "", owner->cgroup ?: "");
	free(who);
	who = text_printable(text);
	free(text);
	return who;
}

char *io_text_label(const struct io_row *row)
{
	char *device = text_printable(row->device);
	char *label = xasprintf("%s %s%s%s", device, io_op_name(row->op),
				row->flags && *row->flags ? " " : "", row->flags ?: "");

	free(device);
	return label;
}

static struct units_text time_text(uint64_t ns, bool milliseconds)
{
	struct units_text time = units_duration(ns);

	if (milliseconds)
		snprintf(time.text, sizeof(time.text), "%.3f ms", (double)ns / NS_PER_MS);
	return time;
}

static void print_bar(const char *low, const char *high, uint64_t count, uint64_t largest,
		      FILE *out)
{
	int length = (double)count / largest * BAR_WIDTH;

	fprintf(out, "  %10s - %-10s %11s |", low, high, units_count(count).text);
	for (int i = 0; i < length; i++)
		fputc('#', out);
	/* One slow request among millions is the one that matters. */
	fputs(count && !length ? ".\n" : "\n", out);
}

/* Where the counts that are not 0 begin and end, and the largest. */
struct extent {
	int first;
	int last;
	uint64_t largest;
};

static struct extent extent_of(const uint64_t *counts, int length)
{
	struct extent extent = { .first = length, .last = -1 };

	for (int i = 0; i < length; i++) {
		if (!counts[i])
			continue;
		extent.first = MIN(extent.first, i);
		extent.last = i;
		extent.largest = MAX(extent.largest, counts[i]);
	}
	return extent;
}

static void print_histogram(const struct histogram *histogram, bool milliseconds, FILE *out)
{
	int floor = milliseconds ? MILLISECOND_OCTAVE : 0;
	struct extent extent;
	uint64_t counts[64];

	histogram_count_octaves(histogram, counts);
	for (int i = 0; i < floor; i++) {
		counts[floor] += counts[i];
		counts[i] = 0;
	}
	extent = extent_of(counts, ARRAY_SIZE(counts));
	for (int i = extent.first; i <= extent.last; i++)
		print_bar(time_text(i == floor ? 0 : 1ULL << i, milliseconds).text,
			  time_text((2ULL << i) ?: UINT64_MAX, milliseconds).text, counts[i],
			  extent.largest, out);
}

static void print_sizes(const struct io_row *row, FILE *out)
{
	struct extent extent = extent_of(row->sizes, BLOCK_SIZE_CLASSES);

	fputs("  request size, up to and including:\n", out);
	for (int i = extent.first; i <= extent.last; i++)
		print_bar(units_bytes(i ? io_size_class_limit(i - 1) : 0).text,
			  units_bytes(io_size_class_limit(i)).text, row->sizes[i], extent.largest,
			  out);
}

/* Tables: a line per row. */

static void print_table_row(const struct io_row *row, bool milliseconds, FILE *out)
{
	const struct histogram *latency = &row->device_ns;
	const uint64_t times[] = { histogram_percentile(latency, 0.5),
				   histogram_percentile(latency, 0.99), latency->max };

	fprintf(out, " %11s %10s %6s", units_count(latency->count).text,
		units_bytes(row->bytes).text, units_count(row->errors).text);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		fprintf(out, " %9s", latency->count ? time_text(times[i], milliseconds).text : "-");
	fprintf(out, " %9s",
		row->queue_ns.count
			? time_text(histogram_percentile(&row->queue_ns, 0.99), milliseconds).text
			: "-");
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct io_row *a = **(const struct io_row *const *const *)left;
	const struct io_row *b = **(const struct io_row *const *const *)right;
	int order = COMPARE(b->errors > 0, a->errors > 0);

	order = order ?: COMPARE(b->device_ns.sum, a->device_ns.sum);
	return order ?: COMPARE(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

/* The rows whose kind of owner is in the mask: those with errors, then by time on the device. */
static const struct io_row **busiest_rows(const struct io_row **rows, unsigned int owner_kinds)
{
	const struct io_row ***places = NULL, **chosen = NULL;

	array_for_each(row, rows)
		if (owner_kinds & 1U << (*row)->owner.kind)
			arrput(places, row);
	array_sort(places, compare_busiest_first);
	array_for_each(place, places)
		arrput(chosen, **place);
	arrfree(places);
	return chosen;
}

static void print_table(const struct io_row **rows, size_t limit, bool milliseconds, FILE *out)
{
	size_t shown = MIN(arrlenu(rows), limit);
	int width = strlen("device");

	for (size_t i = 0; i < shown; i++) {
		char *label = io_text_label(rows[i]);

		width = MAX(width, (int)strlen(label));
		free(label);
	}
	fprintf(out, "  %-*s %11s %10s %6s %9s %9s %9s %9s  %s\n", width, "device", "requests",
		"bytes", "errors", "p50", "p99", "max", "queue p99", "owner");
	for (size_t i = 0; i < shown; i++) {
		char *label = io_text_label(rows[i]), *owner = io_text_owner(&rows[i]->owner);

		fprintf(out, "  %-*s", width, label);
		print_table_row(rows[i], milliseconds, out);
		fprintf(out, "  %s\n", owner);
		free(label);
		free(owner);
	}
	if (shown < arrlenu(rows))
		fprintf(out, "  and %zu less busy; --json has them all\n", arrlenu(rows) - shown);
}

/* A report's section. */

static void print_own_rows(const struct io_row **rows, FILE *out)
{
	print_table(rows, REPORT_ROWS, false, out);
	for (size_t i = 0; i < MIN(arrlenu(rows), REPORT_HISTOGRAMS); i++) {
		char *label = io_text_label(rows[i]), *owner = io_text_owner(&rows[i]->owner);

		fprintf(out, "\n  %s by %s, device time:\n", label, owner);
		print_histogram(&rows[i]->device_ns, false, out);
		free(label);
		free(owner);
	}
}

void io_text_print_report(const struct io_stats *stats, FILE *out)
{
	const struct io_row **rows = io_stats_rows(stats);
	const struct io_row **own = busiest_rows(rows, 1U << IO_OWNER_PROCESS);
	const struct io_row **others = busiest_rows(rows, ~(1U << IO_OWNER_PROCESS));

	if (own)
		print_own_rows(own, out);
	else
		fputs("  No block request of the traced processes was seen, so this says nothing about their\n"
		      "  storage: cached reads, buffered writes and network file systems make none.\n",
		      out);
	if (others) {
		fputs("\n  Whole devices (\"kernel\" is the part of \"all\" that is writeback, journals and the like):\n",
		      out);
		print_table(others, REPORT_ROWS, false, out);
	}
	arrfree(others);
	arrfree(own);
	arrfree(rows);
}

/* An interval of `tideline io`. */

static void print_summary(const char *name, const struct histogram *histogram, bool milliseconds,
			  FILE *out)
{
	const uint64_t times[] = {
		histogram->min,
		histogram_mean(histogram),
		histogram_percentile(histogram, 0.5),
		histogram_percentile(histogram, 0.9),
		histogram_percentile(histogram, 0.99),
		histogram_percentile(histogram, 0.999),
		histogram->max,
	};

	if (!histogram->count)
		return;
	fprintf(out, "  %-6s", name);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		fprintf(out, " %10s", time_text(times[i], milliseconds).text);
	fputc('\n', out);
}

static struct units_text rate_text(double per_second)
{
	struct units_text rate = units_count(llround(per_second));

	if (per_second < 10)
		snprintf(rate.text, sizeof(rate.text), "%.2g", per_second);
	return rate;
}

static void print_headline(const struct io_row *row, uint64_t duration_ns, FILE *out)
{
	double seconds = (double)MAX(duration_ns, 1) / NS_PER_SEC;
	uint64_t count = row->device_ns.count;
	char *label = io_text_label(row), *owner = io_text_owner(&row->owner);

	fputs(label, out);
	if (row->owner.kind != IO_OWNER_ANYONE)
		fprintf(out, " by %s", owner);
	fprintf(out, ": %s request%s, %s IOPS, %s/s, %s error%s\n", units_count(count).text,
		count == 1 ? "" : "s", rate_text(count / seconds).text,
		units_bytes(row->bytes / seconds).text, units_count(row->errors).text,
		row->errors == 1 ? "" : "s");
	free(owner);
	free(label);
	if (!count)
		return;
	fprintf(out, "  mean depth %.2f", (double)row->device_ns.sum / NS_PER_SEC / seconds);
	if (row->bytes)
		fprintf(out, ", mean size %s, %.0f%% sequential",
			units_bytes((double)row->bytes / count).text,
			100.0 * row->sequential / count);
	if (row->requeued)
		fprintf(out, ", %s requeued", units_count(row->requeued).text);
	fputc('\n', out);
}

static void print_in_full(const struct io_row *row, uint64_t duration_ns,
			  const struct io_text_style *style, FILE *out)
{
	print_headline(row, duration_ns, out);
	if (row->device_ns.count) {
		fprintf(out, "  %-6s %10s %10s %10s %10s %10s %10s %10s\n", "", "min", "mean",
			"p50", "p90", "p99", "p99.9", "max");
		print_summary("queue", &row->queue_ns, style->milliseconds, out);
		print_summary("device", &row->device_ns, style->milliseconds, out);
		print_summary("total", &row->total_ns, style->milliseconds, out);
		fprintf(out, "  %s time:\n", style->with_queue ? "total" : "device");
		print_histogram(style->with_queue ? &row->total_ns : &row->device_ns,
				style->milliseconds, out);
	}
	if (style->sizes && row->bytes)
		print_sizes(row, out);
	fputc('\n', out);
}

void io_text_print_interval(const struct io_stats *stats, uint64_t duration_ns,
			    const struct io_text_style *style, FILE *out)
{
	const struct io_row **rows = io_stats_rows(stats);
	const struct io_row **owners = busiest_rows(rows, ~(1U << IO_OWNER_ANYONE));
	/* They come last. Without them, the owners' rows are the subject. */
	bool has_totals = rows && arrlast(rows)->owner.kind == IO_OWNER_ANYONE;

	if (!rows)
		fprintf(out, "No block request completed in %s.\n\n",
			units_duration(duration_ns).text);
	array_for_each(row, rows)
		if (!has_totals || (*row)->owner.kind == IO_OWNER_ANYONE)
			print_in_full(*row, duration_ns, style, out);
	if (has_totals && owners) {
		fputs("By owner:\n", out);
		print_table(owners, OWNER_ROWS, style->milliseconds, out);
		fputc('\n', out);
	}
	arrfree(owners);
	arrfree(rows);
}

void io_text_print_request(const struct io_request *request, FILE *out)
{
	struct io_row row = { .device = request->device, .op = request->op };
	char *label = io_text_label(&row), *owner = io_text_owner(&request->owner);

	fprintf(out, "%s%s, device %s", label, request->failed ? " FAILED" : "",
		units_duration(request->device_ns).text);
	if (request->queue_ns)
		fprintf(out, ", queue %s", units_duration(request->queue_ns).text);
	if (request->bytes)
		fprintf(out, ", %s at sector %" PRIu64, units_bytes(request->bytes).text,
			request->sector);
	fprintf(out, ", by %s\n", owner);
	free(owner);
	free(label);
}

#include "iobench/print.h"

#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

#define WRAP_COLUMN 96

static const char *mode_name(const struct bench_sweep *sweep)
{
	return sweep->file->direct ? "direct" : "buffered";
}

static void print_heading(const struct bench_sweep *sweep)
{
	char *path = text_printable(sweep->file->path);

	printf("%s (%s): %s random reads, with %s%s\n\n", path, units_bytes(sweep->file->size).text,
	       mode_name(sweep), sweep->options.engine->name,
	       sweep->options.huge_pages ? ", into huge pages" : "");
	printf("%10s %5s %8s %7s %8s %8s %8s %8s %7s %8s %9s", "chunk", "split", "parallel", "n",
	       "median", "mean", "p90", "p99", "wall", "MB/s", "device MB");
	if (sweep->watch)
		printf(" %8s %8s", "req/read", "req mean");
	putchar('\n');
	free(path);
}

static void print_time(int width, double ns)
{
	printf(" %*s", width, isnan(ns) ? "-" : units_duration(ns).text);
}

static void print_number(int width, double value)
{
	if (isnan(value))
		printf(" %*s", width, "-");
	else
		printf(" %*.*f", width, value < 9.995 ? 2 : 1, value);
}

void bench_print_row(const struct bench_sweep *sweep, const struct bench_level *level)
{
	if (!sweep->levels_done)
		print_heading(sweep);
	printf("%10s %5u %8u %7s", units_count(level->shape.chunk).text, level->shape.split,
	       level->shape.parallel, units_count(level->reads).text);
	print_time(8, level->median_ns);
	print_time(8, level->mean_ns);
	print_time(8, level->p90_ns);
	print_time(8, level->p99_ns);
	print_time(7, level->wall_ns);
	print_number(8, level->bytes_per_s / 1e6);
	print_number(9, level->device_bytes / 1e6);
	if (sweep->watch) {
		print_number(8, level->requests_per_read);
		print_time(8, level->request_mean_ns);
	}
	puts(level->is_comparison ? " *" : "");
	fflush(stdout);
}

/* Breaks at spaces; the lines after the first are indented. */
static void print_wrapped(const char *label, const char *text)
{
	size_t room = WRAP_COLUMN - printf("%s", label);

	while (strlen(text) > room) {
		const char *space = memrchr(text, ' ', room + 1);

		printf("%.*s\n    ", (int)(space - text), text);
		text = space + 1;
		room = WRAP_COLUMN - 4;
	}
	puts(text);
}

static void print_verdict(const struct bench_series *series)
{
	struct bench_verdict verdict = bench_verdict_of(series);
	char *label = xasprintf("%s-byte reads: ", units_count(series->levels->shape.chunk).text);

	putchar('\n');
	print_wrapped(label, verdict.bound_text);
	if (verdict.concurrency_text)
		print_wrapped("  ", verdict.concurrency_text);
	if (verdict.split_text)
		print_wrapped("  ", verdict.split_text);
	free(label);
	bench_verdict_free(&verdict);
}

void bench_print_conclusion(const struct bench_sweep *sweep)
{
	bool compared = false;

	array_for_each(series, sweep->series)
		compared |= series->recut.reads || series->resized.reads;
	if (compared || sweep->notes)
		putchar('\n');
	if (compared)
		puts("* A comparison that the verdict needs.");
	array_for_each(note, sweep->notes)
		print_wrapped("Note: ", *note);
	array_for_each(series, sweep->series)
		print_verdict(series);
}

/* Six decimals keep a time in milliseconds exact. cJSON prints NAN as null. */
static void add_real(cJSON *object, const char *key, double value)
{
	cJSON_AddNumberToObject(object, key, round(value * 1e6) / 1e6);
}

static void append_level(cJSON *array, const struct bench_level *level)
{
	cJSON *row;

	if (!level->reads)
		return;
	row = json_append_object(array);
	json_add_u64(row, "chunk", level->shape.chunk);
	json_add_u64(row, "split", level->shape.split);
	json_add_u64(row, "parallel", level->shape.parallel);
	json_add_u64(row, "n", level->reads);
	add_real(row, "median_ms", level->median_ns / NS_PER_MS);
	add_real(row, "mean_ms", level->mean_ns / NS_PER_MS);
	add_real(row, "p90_ms", level->p90_ns / NS_PER_MS);
	add_real(row, "p99_ms", level->p99_ns / NS_PER_MS);
	cJSON_AddNumberToObject(row, "wall_s", level->wall_ns / NS_PER_SEC);
	add_real(row, "agg_MBps", level->bytes_per_s / 1e6);
	cJSON_AddNumberToObject(row, "device_bytes", level->device_bytes);
	add_real(row, "requests_per_read", level->requests_per_read);
	add_real(row, "request_mean_ms", level->request_mean_ns / NS_PER_MS);
}

/* Returns the verdict's sentences as one text. */
static char *append_verdict(cJSON *array, const struct bench_series *series)
{
	static const char *const bound_names[] = {
		[BOUND_LATENCY] = "latency",
		[BOUND_STREAM_BANDWIDTH] = "single-stream bandwidth",
		[BOUND_DEVICE_BANDWIDTH] = "device bandwidth",
	};
	struct bench_verdict verdict = bench_verdict_of(series);
	cJSON *row = json_append_object(array);
	char *text = xasprintf("%s-byte reads: %s%s%s%s%s",
			       units_count(series->levels->shape.chunk).text, verdict.bound_text,
			       verdict.concurrency_text ? " " : "", verdict.concurrency_text ?: "",
			       verdict.split_text ? " " : "", verdict.split_text ?: "");

	json_add_u64(row, "chunk", series->levels->shape.chunk);
	json_add_text(row, "bound_by", bound_names[verdict.bound]);
	add_real(row, "saturation_parallel", verdict.saturation ? (double)verdict.saturation : NAN);
	add_real(row, "fixed_share", verdict.fixed_share);
	add_real(row, "split_ratio", verdict.split_ratio);
	cJSON_AddItemToObject(row, "split_shortens",
			      verdict.split_text ? cJSON_CreateBool(verdict.split_shortens)
						 : cJSON_CreateNull());
	bench_verdict_free(&verdict);
	return text;
}

void bench_print_json(const struct bench_sweep *sweep)
{
	cJSON *root = cJSON_CreateObject(), *levels, *comparisons, *verdicts, *notes;
	char *all_verdicts = NULL;

	json_add_u64(root, "schema", 1);
	json_add_text(root, "file", sweep->file->path);
	json_add_u64(root, "file_bytes", sweep->file->size);
	json_add_text(root, "mode", mode_name(sweep));
	json_add_text(root, "engine", sweep->options.engine->name);
	cJSON_AddBoolToObject(root, "huge_pages", sweep->options.huge_pages);
	cJSON_AddBoolToObject(root, "complete", !sweep->interrupted);
	levels = cJSON_AddArrayToObject(root, "levels");
	comparisons = cJSON_AddArrayToObject(root, "comparisons");
	verdicts = cJSON_AddArrayToObject(root, "verdicts");
	array_for_each(series, sweep->series) {
		char *earlier = all_verdicts, *text = append_verdict(verdicts, series);

		array_for_each(level, series->levels)
			append_level(levels, level);
		append_level(comparisons, &series->recut);
		append_level(comparisons, &series->resized);
		all_verdicts = xasprintf("%s%s%s", earlier ?: "", earlier ? "\n" : "", text);
		free(earlier);
		free(text);
	}
	json_add_text(root, "verdict", all_verdicts);
	notes = cJSON_AddArrayToObject(root, "notes");
	array_for_each(note, sweep->notes)
		cJSON_AddItemToArray(notes, cJSON_CreateString(*note));
	json_print_line(root, stdout);
	free(all_verdicts);
}

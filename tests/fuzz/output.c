/* What must hold of any output, whatever went in. */
#include <csv.h>
#include <math.h>
#include <unistr.h>

#include "tests/fuzz/fuzz.h"

FILE *output_open(struct output *output)
{
	return output->stream = xchecked(open_memstream(&output->text, &output->size));
}

char *output_take(struct output *output)
{
	require(fclose(output->stream) == 0);
	return output->text;
}

static void fail_at(int line, const char *what, const char *text, const char *at)
{
	fuzz_fail(__FILE__, line, what, at - MIN(at - text, 100));
}

static void require_text(const char *text, size_t size)
{
	const char *bad = (const char *)u8_check((const uint8_t *)text, size);

	if (bad)
		fail_at(__LINE__, "the text is UTF-8", text, bad);
	for (size_t i = 0; i < size; i++)
		if ((uint8_t)text[i] < ' ' && text[i] != '\n')
			fail_at(__LINE__, "there is no control character", text, text + i);
}

void require_printable(const char *text, size_t size)
{
	require_text(text, size);
	for (const uint8_t *at = (const uint8_t *)text; *at; at++)
		if (at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0) ||
		    (at[0] == 0xe2 && at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae))
			fail_at(__LINE__, "nothing steers a terminal", text, (const char *)at);
}

cJSON *require_json(const char *text, size_t size)
{
	const char *end = text;
	cJSON *root;

	/* cJSON would let these pass. */
	require_text(text, size);
	root = cJSON_ParseWithOpts(text, &end, true);
	if (!root)
		fail_at(__LINE__, "the JSON parses", text, end);
	return root;
}

void expect_printable(struct output *output)
{
	char *text = output_take(output);

	require_printable(text, output->size);
	free(text);
}

void expect_json(struct output *output)
{
	char *text = output_take(output);

	cJSON_Delete(require_json(text, output->size));
	free(text);
}

struct trace_slice {
	double pid, tid, start_ns, end_ns;
	const cJSON *event;
};

static double number_of(const cJSON *event, const char *key)
{
	return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(event, key));
}

static int compare_slices(const void *left, const void *right)
{
	const struct trace_slice *a = left, *b = right;

	return COMPARE(a->pid, b->pid)		     ?:
	       COMPARE(a->tid, b->tid)		     ?:
	       COMPARE(a->start_ns, b->start_ns) ?:
						   COMPARE(b->end_ns, a->end_ns);
}

static void require_nesting(struct trace_slice *slices)
{
	const struct trace_slice **open = NULL;

	array_sort(slices, compare_slices);
	array_for_each(slice, slices) {
		while (arrlen(open) &&
		       (arrlast(open)->pid != slice->pid || arrlast(open)->tid != slice->tid ||
			arrlast(open)->end_ns <= slice->start_ns))
			(void)arrpop(open);
		if (arrlen(open) && slice->end_ns > arrlast(open)->end_ns)
			fuzz_fail(__FILE__, __LINE__, "slices nest",
				  xasprintf("%.140s\n%.140s",
					    cJSON_PrintUnformatted(arrlast(open)->event),
					    cJSON_PrintUnformatted(slice->event)));
		arrput(open, slice);
	}
	arrfree(open);
}

void expect_trace(struct output *output)
{
	char *text = output_take(output);
	cJSON *root = require_json(text, output->size);
	const cJSON *events = cJSON_GetObjectItemCaseSensitive(root, "traceEvents"), *event;
	struct trace_slice *slices = NULL;

	require(cJSON_IsArray(events));
	cJSON_ArrayForEach(event, events) {
		struct trace_slice slice = { number_of(event, "pid"), number_of(event, "tid"),
					     round(number_of(event, "ts") * 1000), .event = event };
		double length_ns = round(number_of(event, "dur") * 1000);

		if (slice.start_ns < 0 || length_ns < 0)
			fuzz_fail(__FILE__, __LINE__, "no time is negative",
				  cJSON_PrintUnformatted(event));
		slice.end_ns = slice.start_ns + length_ns;
		/* Beyond this, a double loses nanoseconds. An event without a length is NAN. */
		if (slice.end_ns < 0x1p50)
			arrput(slices, slice);
	}
	require_nesting(slices);
	arrfree(slices);
	cJSON_Delete(root);
	free(text);
}

struct csv_shape {
	size_t width, column;
};

static void check_cell(void *cell, size_t length, void *context)
{
	struct csv_shape *shape = context;
	const char *text = cell;

	shape->column++;
	if (length && strchr("=+-@\t\r", *text) && text[strspn(text, "+-0123456789.,eE")])
		fuzz_fail(__FILE__, __LINE__, "no cell is a formula", text);
}

static void check_row(int terminator __attribute__((unused)), void *context)
{
	struct csv_shape *shape = context;

	shape->width = shape->width ?: shape->column;
	require(shape->column == shape->width);
	shape->column = 0;
}

static int never_space(unsigned char c __attribute__((unused)))
{
	return false;
}

void expect_csv(struct output *output)
{
	char *text = output_take(output);
	struct csv_shape shape = { 0 };
	struct csv_parser parser;

	require(!u8_check((const uint8_t *)text, output->size));
	require(!csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL));
	csv_set_space_func(&parser, never_space);
	require(csv_parse(&parser, text, output->size, check_cell, check_row, &shape) ==
		output->size);
	require(!csv_fini(&parser, check_cell, check_row, &shape));
	csv_free(&parser);
	free(text);
}

#include "io/io_display.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/text.h"
#include "model/losses.h"
#include "output/io_heat_map.h"
#include "output/io_json.h"

#define MAX_SLOW_LISTED	 1000 /* in one line of JSON */
#define LINES_PER_SCREEN 40   /* of the heat map, between one axis and the next */

struct slow_request {
	uint64_t total_ns;
	cJSON *json;
};

struct io_display {
	struct io_display_options options;
	FILE *out;
	struct io_stats *stats;
	struct slow_request *slowest;
	uint64_t slow_count;
	uint64_t too_fast_ns; /* to be among the slowest, as far as that is known yet */
	int lines_until_axis;
};

struct io_display *io_display_new(const struct io_display_options *options, FILE *out)
{
	struct io_display *display = xcalloc(1, sizeof(*display));

	display->options = *options;
	display->out = out;
	display->stats = io_stats_new();
	return display;
}

void io_display_free(struct io_display *display)
{
	if (!display)
		return;
	array_for_each(request, display->slowest)
		cJSON_Delete(request->json);
	arrfree(display->slowest);
	io_stats_free(display->stats);
	free(display);
}

void io_display_add_row(void *context, const struct io_row *part)
{
	struct io_display *display = context;
	struct io_row anyones = *part;

	anyones.owner = (struct io_owner){ .kind = IO_OWNER_ANYONE, .name = "" };
	if (display->options.totals)
		io_stats_add(display->stats, &anyones);
	if (display->options.owners)
		io_stats_add(display->stats, part);
}

static uint64_t unix_ns_of(uint64_t monotonic_ns)
{
	return clock_read_ns(CLOCK_REALTIME) - clock_now_ns() + monotonic_ns;
}

static struct units_text time_of_day(uint64_t unix_ns)
{
	time_t seconds = unix_ns / NS_PER_SEC;
	struct units_text when;
	struct tm local;

	strftime(when.text, sizeof(when.text), "%T", localtime_r(&seconds, &local));
	return when;
}

static int compare_slowest_first(const void *left, const void *right)
{
	const struct slow_request *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns);
}

static void keep_the_slowest(struct io_display *display)
{
	array_sort(display->slowest, compare_slowest_first);
	while (arrlen(display->slowest) > MAX_SLOW_LISTED)
		cJSON_Delete(arrpop(display->slowest).json);
}

void io_display_add_slow_request(void *context, const struct io_request *request)
{
	struct io_display *display = context;
	uint64_t unix_ns = unix_ns_of(request->completed_ns);
	struct slow_request slow = { .total_ns = request->queue_ns + request->device_ns };

	if (display->options.format != IO_FORMAT_JSON) {
		fprintf(display->out, "%s.%03llu slow: ", time_of_day(unix_ns).text,
			unix_ns % NS_PER_SEC / NS_PER_MS);
		io_text_print_request(request, display->out);
		return;
	}
	display->slow_count++;
	if (slow.total_ns <= display->too_fast_ns)
		return;
	slow.json = io_json_request(request, unix_ns);
	arrput(display->slowest, slow);
	if (arrlen(display->slowest) == 2 * MAX_SLOW_LISTED) {
		keep_the_slowest(display);
		display->too_fast_ns = arrlast(display->slowest).total_ns;
	}
}

static void move_slow_requests(struct io_display *display, cJSON *line)
{
	cJSON *listed = cJSON_AddArrayToObject(line, "slow");

	keep_the_slowest(display);
	array_for_each(request, display->slowest)
		cJSON_AddItemToArray(listed, request->json);
	json_add_u64(line, "slow_count", display->slow_count);
	array_clear(display->slowest);
	display->slow_count = display->too_fast_ns = 0;
}

static void print_json(struct io_display *display, uint64_t duration_ns,
		       const struct block_gaps *gaps)
{
	cJSON *line = cJSON_CreateObject(), *lost;
	uint64_t total = 0;

	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		total += gaps->lost[cause];
	json_add_u64(line, "schema", 1);
	json_add_u64(line, "unix_ns", clock_read_ns(CLOCK_REALTIME));
	json_add_u64(line, "interval_ns", duration_ns);
	lost = cJSON_AddObjectToObject(line, "lost");
	json_add_u64(lost, "total", total);
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		json_add_u64(lost, loss_cause_key(cause), gaps->lost[cause]);
	json_add_u64(line, "begun_too_early", gaps->begun_too_early);
	io_json_append_rows(cJSON_AddArrayToObject(line, "io"), display->stats, duration_ns);
	if (display->options.slow)
		move_slow_requests(display, line);
	json_print_line(line, display->out);
}

static void print_gaps(const struct block_gaps *gaps, FILE *out)
{
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		if (gaps->lost[cause])
			fprintf(out, "Lost from this interval: %s (%s).\n",
				units_count(gaps->lost[cause]).text, loss_cause_text(cause));
	if (gaps->begun_too_early)
		fprintf(out, "Left out, as already in flight when tracing began: %s.\n",
			units_count(gaps->begun_too_early).text);
}

static void print_heat_map(struct io_display *display, const char *when)
{
	bool with_queue = display->options.style.with_queue;

	if (display->lines_until_axis <= 0) {
		io_heat_map_print_axis(with_queue, display->out);
		display->lines_until_axis = LINES_PER_SCREEN;
	}
	display->lines_until_axis -=
		io_heat_map_print_interval(display->stats, when, with_queue, display->out);
}

void io_display_end_interval(struct io_display *display, uint64_t duration_ns,
			     const struct block_gaps *gaps)
{
	struct units_text when = time_of_day(clock_read_ns(CLOCK_REALTIME));

	switch (display->options.format) {
	case IO_FORMAT_JSON:
		print_json(display, duration_ns, gaps);
		break;
	case IO_FORMAT_HEAT_MAP:
		print_heat_map(display, when.text);
		print_gaps(gaps, display->out);
		break;
	case IO_FORMAT_TEXT:
		if (display->options.timestamps)
			fprintf(display->out, "%s\n", when.text);
		print_gaps(gaps, display->out);
		io_text_print_interval(display->stats, duration_ns, &display->options.style,
				       display->out);
		break;
	}
	io_stats_free(display->stats);
	display->stats = io_stats_new();
}

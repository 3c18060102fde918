#include "requests/filter.h"

#include <errno.h>
#include <string.h>

#include "requests/cell.h"

bool filter_parse_time(const char *text, int64_t start_us, int64_t *time_us)
{
	struct decimal seconds;
	uint64_t offset_ns;
	bool local;

	if (cell_parse_decimal(text, 6, &seconds) && cell_is_unix_time(seconds.value))
		*time_us = seconds.value;
	else if (units_parse_duration(text, &offset_ns) == 0)
		*time_us = start_us + (int64_t)(offset_ns / NS_PER_US);
	else
		return cell_parse_date(text, time_us, &local);
	return true;
}

/* Whether text is `start`, alone or before one of the separators. */
static bool begins_with_field(const char *text, const char *start, const char *separators)
{
	return !strncmp(text, start, strlen(start)) && strchr(separators, text[strlen(start)]);
}

/* An address, or all of the addresses of a port or a host. */
static bool names_instance(const char *wanted, const struct instance *instance)
{
	return begins_with_field(instance->address, wanted, ":- ");
}

static bool wants_instance(const struct request_options *options, const struct instance *instance)
{
	array_for_each(wanted, options->instances) {
		if (names_instance(*wanted, instance))
			return true;
	}
	return !options->instances;
}

/* An app_id, the number that leads it, or its name in the timeline. */
static bool names_trajectory(const char *wanted, const char *app_id)
{
	return begins_with_field(app_id, wanted, "-") ||
	       !strcmp(trajectory_short_name(app_id).text, wanted);
}

static bool wants_trajectory(const struct request_options *options, const char *app_id)
{
	array_for_each(wanted, options->trajectories) {
		if (names_trajectory(*wanted, app_id))
			return true;
	}
	return !options->trajectories;
}

/* A mistyped name among right ones would leave a summary that looks whole. */
static void warn_of_unknown_names(const struct request_set *set,
				  const struct request_options *options)
{
	array_for_each(wanted, options->instances) {
		bool found = false;

		array_for_each(instance, set->instances)
			found = found || names_instance(*wanted, *instance);
		if (!found)
			log_warning("--instance '%s' matches no instance", *wanted);
	}
	array_for_each(wanted, options->trajectories) {
		bool found = false;

		array_for_each(request, set->requests)
			found = found || names_trajectory(*wanted, (*request)->app_id);
		if (!found)
			log_warning("--trajectory '%s' matches no trajectory", *wanted);
	}
}

static bool overlap(struct span a, struct span b)
{
	return a.start_us <= b.end_us && b.start_us <= a.end_us;
}

static bool wants_request(const struct request_options *options, const struct request *request,
			  struct span window)
{
	bool on_instance = wants_instance(options, request->instance);

	array_for_each(served, request->steps) {
		if (!on_instance && served->instance != request->instance)
			on_instance = wants_instance(options, served->instance);
	}
	return on_instance && overlap(request->span, window) &&
	       wants_trajectory(options, request->app_id);
}

static int compare_slowness(const void *left, const void *right)
{
	const struct request *a = *(struct request *const *)left,
			     *b = *(struct request *const *)right;

	return COMPARE(request_length_us(b), request_length_us(a)) ?: strverscmp(a->key, b->key);
}

struct request **filter_by_slowness(const struct request_set *set)
{
	struct request **requests = NULL;

	array_for_each(request, set->requests) {
		if ((*request)->selected)
			arrput(requests, *request);
	}
	array_sort(requests, compare_slowness);
	return requests;
}

static int compare_spans(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start_us, ((const struct span *)b)->start_us);
}

static void merge_spans(struct span *spans)
{
	size_t last = 0;

	if (!spans)
		return;
	array_sort(spans, compare_spans);
	array_for_each(span, spans) {
		if (overlap(spans[last], *span))
			spans[last].end_us = MAX(spans[last].end_us, span->end_us);
		else
			spans[++last] = *span;
	}
	arrsetlen(spans, last + 1);
}

/* Workers are shown while they serve a chosen request: they explain why it was slow. */
static void show_around(const struct request *request, struct span window)
{
	struct span span = { MAX(request->span.start_us, window.start_us),
			     MIN(request->span.end_us, window.end_us) };
	struct instance *last = request->instance;

	arrput(last->shown, span);
	array_for_each(served, request->steps) {
		if (served->worker->instance != last) {
			last = served->worker->instance;
			arrput(last->shown, span);
		}
	}
}

bool filter_shows(const struct instance *instance, struct span span)
{
	size_t low = 0, high = arrlenu(instance->shown);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (overlap(instance->shown[middle], span))
			return true;
		if (instance->shown[middle].end_us < span.start_us)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

int filter_apply(struct request_set *set, const struct request_options *options)
{
	bool by_request = options->trajectories || options->slowest;
	struct span window = { 0, INT64_MAX };
	struct request **slowest;
	size_t selected = 0;

	if (options->from)
		filter_parse_time(options->from, set->start_us, &window.start_us);
	if (options->to)
		filter_parse_time(options->to, set->start_us, &window.end_us);
	if (window.end_us < window.start_us)
		return log_error(-EINVAL, "--to comes before --from");
	warn_of_unknown_names(set, options);

	array_for_each(request, set->requests)
		(*request)->selected = wants_request(options, *request, window);
	slowest = options->slowest ? filter_by_slowness(set) : NULL;
	for (size_t rank = options->slowest; rank < arrlenu(slowest); rank++)
		slowest[rank]->selected = false;
	arrfree(slowest);

	array_for_each(request, set->requests) {
		selected += (*request)->selected;
		if (!(*request)->selected)
			request_set_remark(set, LEFT_OUT_FILTERED, 1, "%s", (*request)->key);
		else if (by_request)
			show_around(*request, window);
	}
	array_for_each(instance, set->instances) {
		if (!by_request && wants_instance(options, *instance))
			arrput((*instance)->shown, window);
		merge_spans((*instance)->shown);
	}
	if (!selected && set->requests)
		return log_error(
			-ENODATA,
			"none of the %s requests passes the filters; without them, the summary lists the instances and the times",
			units_count(arrlenu(set->requests)).text);
	return 0;
}

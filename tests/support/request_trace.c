#include "tests/support/request_trace.h"

#include <math.h>
#include <sys/stat.h>

const char *inputs(void)
{
	const char *folder = temp_path("inputs");

	mkdir(folder, 0777);
	return folder;
}

const char *input_path(const char *name)
{
	return scope_printf("%s/%s", inputs(), name);
}

const char *add_input(const char *name, const char *text)
{
	file_fill(input_path(name), text);
	return input_path(name);
}

static void free_slices(void *slices)
{
	const cJSON **array = slices;

	arrfree(array);
}

static const cJSON **kept(const cJSON **slices)
{
	scope_defer(free_slices, slices);
	return slices;
}

static int64_t ns_at(const cJSON *slice, const char *key)
{
	double whole_us, fraction = modf(real_at(slice, key), &whole_us);

	return (int64_t)whole_us * 1000 + llround(fraction * 1000);
}

static int64_t start_ns(const cJSON *slice)
{
	return ns_at(slice, "ts");
}

static int64_t end_ns(const cJSON *slice)
{
	return start_ns(slice) + ns_at(slice, "dur");
}

static int compare_slices(const void *left, const void *right)
{
	const cJSON *a = *(const cJSON *const *)left, *b = *(const cJSON *const *)right;

	return COMPARE(start_ns(a), start_ns(b)) ?: COMPARE(end_ns(b), end_ns(a));
}

static void assert_nesting(const cJSON **slices)
{
	struct {
		int64_t key;	/* the tid, which no two processes share */
		int64_t *value; /* the ends of the slices that are open */
	} *tracks = NULL;

	array_for_each(slice, slices) {
		int64_t tid = int_at(*slice, "tid"), *open = hmget(tracks, tid);

		while (arrlen(open) && arrlast(open) <= start_ns(*slice))
			(void)arrpop(open);
		if (end_ns(*slice) < start_ns(*slice) ||
		    (arrlen(open) && arrlast(open) < end_ns(*slice)))
			fail_with("a slice does not nest on its track: %s", json_shown(*slice));
		arrput(open, end_ns(*slice));
		hmput(tracks, tid, open);
	}
	map_for_each(track, tracks)
		arrfree(track->value);
	hmfree(tracks);
}

struct timeline timeline_parse(const char *json)
{
	struct timeline timeline = { .root = parse_json(json) };
	const cJSON *event;

	timeline.zero_us = int_at(timeline.root, "otherData.start_unix_us");
	cJSON_ArrayForEach(event, json_at(timeline.root, "traceEvents")) {
		if (has_text(event, "ph", "X"))
			arrput(timeline.slices, event);
	}
	array_sort(timeline.slices, compare_slices);
	assert_nesting(kept(timeline.slices));
	return timeline;
}

struct conversion convert_with(const char *const *arguments)
{
	const char *trace = temp_path("trace.json");
	const char *argv[24] = { build_path("tideline"), "requests", "--json", "-o", trace };
	struct child *child;

	for (size_t count = 5; *arguments && count + 1 < ARRAY_SIZE(argv); count++)
		argv[count] = *arguments++;
	child = child_expect(child_start(argv), 0);
	return (struct conversion){ timeline_parse(file_contents(trace, NULL)),
				    parse_json(child_out(child)), child_err(child) };
}

const cJSON **slices_of(const struct timeline *timeline, const char *key, const char *stage)
{
	const cJSON **found = NULL;

	array_for_each(slice, timeline->slices) {
		if ((!key || has_text(*slice, "args.request_key", key)) &&
		    (strcmp(stage, "step") != 0 ? has_text(*slice, "args.stage", stage)
						: has_arg(*slice, "step_type")))
			arrput(found, *slice);
	}
	return kept(found);
}

const cJSON *slice_of(const struct timeline *timeline, const char *key, const char *stage)
{
	const cJSON **found = slices_of(timeline, key, stage);

	if (!found || arrlen(found) != 1)
		fail_with("%s has %td slices in stage %s", key ?: "the trace", arrlen(found),
			  stage);
	return found[0];
}

const cJSON **slices_in(const struct timeline *timeline, const char *category)
{
	const cJSON **found = NULL;

	array_for_each(slice, timeline->slices) {
		if (has_text(*slice, "cat", category))
			arrput(found, *slice);
	}
	return kept(found);
}

int64_t slice_start_us(const struct timeline *timeline, const cJSON *slice)
{
	return timeline->zero_us + start_ns(slice) / 1000;
}

int64_t slice_end_us(const struct timeline *timeline, const cJSON *slice)
{
	return timeline->zero_us + end_ns(slice) / 1000;
}

bool has_arg(const cJSON *slice, const char *name)
{
	return cJSON_HasObjectItem(cJSON_GetObjectItem(slice, "args"), name);
}

const char *process_of(const struct timeline *timeline, const cJSON *event)
{
	const cJSON *named;

	cJSON_ArrayForEach(named, json_at(timeline->root, "traceEvents")) {
		if (has_text(named, "name", "process_name") &&
		    int_at(named, "pid") == int_at(event, "pid"))
			return text_at(named, "args.name");
	}
	fail_with("no process is named for %s", json_shown(event));
}

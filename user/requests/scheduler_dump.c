/* {"timestamp": ..., "request": {"<key>": {"add_tick": ..., "prompt_len": ...}, ...}} */
#include <cjson/cJSON.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "requests/cell.h"
#include "requests/readers.h"

bool scheduler_dump_matches(const char *head)
{
	const char *start = strchr(head, '{');

	/* A trace has add_tick too, among its arguments. */
	return start && start - head < 8 && strstr(head, "\"request\"") &&
	       strstr(head, "\"prefill_done_tick\"") && !strstr(head, "\"traceEvents\"");
}

/* The field times `scale`; UNKNOWN for 0, which means that it never happened. */
static int read_field(const struct source *source, const cJSON *record, const char *name,
		      int64_t scale, int64_t *value)
{
	const cJSON *field = cJSON_GetObjectItemCaseSensitive(record, name);
	double whole, fraction;

	*value = UNKNOWN;
	if (cJSON_IsNull(field) || (!field && scale == 1))
		return 0;
	if (field && cJSON_IsNumber(field) && field->valuedouble >= 0 &&
	    field->valuedouble <= UINT32_MAX) {
		/* Scaling the whole number at once would round away part of a microsecond. */
		fraction = modf(field->valuedouble, &whole);
		*value = ((int64_t)whole * scale + llround(fraction * scale)) ?: UNKNOWN;
		if (scale == 1 || !known(*value) || cell_is_unix_time(*value))
			return 0;
	}
	return log_error(
		-EINVAL, "'%s', line %zu: %s of '%.100s' is %s", source->path,
		source_line_at(source, (strstr(source->data, record->string) ?: source->data) -
					       source->data),
		name, record->string,
		!field	     ? "missing"
		: scale == 1 ? "not a count"
			     : "not a time in Unix seconds");
}

static int read_record(const struct source *source, const cJSON *record, struct request *request)
{
	int64_t *at = request->tick_us;

	return read_field(source, record, "add_tick", US_PER_SEC, &at[TICK_ADDED]) ?:
	       read_field(source, record, "schedule_tick", US_PER_SEC, &at[TICK_SCHEDULED]) ?:
	       read_field(source, record, "prefill_done_tick", US_PER_SEC, &at[TICK_FIRST_TOKEN]) ?:
	       read_field(source, record, "finish_tick", US_PER_SEC, &at[TICK_FINISHED]) ?:
	       read_field(source, record, "prompt_len", 1, &request->prompt_len) ?:
	       read_field(source, record, "output_len", 1, &request->output_len);
}

/* Only the file's name tells one engine's dumps from another's. */
static const char *name_scheduler(struct request_set *set, const char *path)
{
	char pid[16], name[32];

	if (sscanf(basename(path), "vllm_schedule_%*[0-9]_%15[0-9]", pid) != 1)
		return NULL;
	snprintf(name, sizeof(name), "scheduler pid=%s", pid);
	return request_set_intern(set, name);
}

int scheduler_dump_read(struct request_set *set, const struct source *source)
{
	const char *end = source->data, *path = request_set_copy(set, source->path);
	const char *scheduler = name_scheduler(set, path);
	cJSON *root = cJSON_ParseWithOpts(source->data, &end, true);
	const cJSON *records = cJSON_GetObjectItemCaseSensitive(root, "request");
	int err = 0;

	if (!root)
		return log_error(-EINVAL, "'%s', line %zu: the JSON is broken or cut short", path,
				 source_line_at(source, end - source->data));
	if (!cJSON_IsObject(records))
		err = log_error(
			-EINVAL,
			"'%s', line 1: a scheduler's dump has an object named \"request\", and this has none",
			path);
	for (const cJSON *record = err ? NULL : records->child; record && !err;
	     record = record->next) {
		struct request *request =
			request_set_add(set, request_set_base_id(set, record->string));

		request->key = request_set_intern(set, record->string);
		request->path = path;
		request->scheduler = scheduler;
		err = read_record(source, record, request);
	}
	cJSON_Delete(root);
	return err;
}

#include "tests/support/results.h"

#include <unistr.h>

#include "tests/support/child.h"

/* cJSON lets these through; a browser does not. */
static void assert_clean_strings(const char *text)
{
	bool quoted = false;

	if (u8_check((const uint8_t *)text, strlen(text)))
		fail_with("JSON that is not UTF-8");
	for (const char *at = text; *at; at++) {
		if (quoted && (unsigned char)*at < ' ')
			fail_with("a control character in a JSON string, before: %.80s", at + 1);
		if (*at == '"')
			quoted = !quoted;
		else if (*at == '\\')
			at++;
	}
}

static void delete_json(void *root)
{
	cJSON_Delete(root);
}

const cJSON *parse_json(const char *text)
{
	const char *end;
	cJSON *root = cJSON_ParseWithOpts(text, &end, true);

	if (!root)
		fail_with("not JSON, from: %.200s", end);
	scope_defer(delete_json, root);
	assert_clean_strings(text);
	return root;
}

const cJSON *report_of(const char *capture)
{
	return parse_json(output_of(TIDELINE("report", capture, "--json")));
}

const cJSON *trace_events_of(const char *capture)
{
	const char *trace = temp_path("trace.json");

	output_of(TIDELINE("export", capture, "--format", "chrome", "-o", trace));
	return json_at(parse_json(file_contents(trace, NULL)), "traceEvents");
}

const char *json_shown(const cJSON *value)
{
	char *text = xchecked(cJSON_PrintUnformatted(value));

	scope_defer(free, text);
	return text;
}

static const cJSON *follow(const cJSON *object, const char *path)
{
	char key[128];

	while (object && *path) {
		size_t length = MIN(strcspn(path, "."), sizeof(key) - 1);

		*(char *)mempcpy(key, path, length) = '\0';
		object = cJSON_GetObjectItemCaseSensitive(object, key);
		path += length + (path[length] == '.');
	}
	return object;
}

static const cJSON *typed_at(const cJSON *object, const char *path, int types, const char *wanted)
{
	const cJSON *value = follow(object, path);

	if (!value || !(value->type & types))
		fail_with("no %s at \"%s\" in %.600s", wanted, path,
			  object ? json_shown(object) : "nothing");
	return value;
}

const cJSON *json_at(const cJSON *object, const char *path)
{
	return typed_at(object, path, ~0, "value");
}

double real_at(const cJSON *object, const char *path)
{
	return typed_at(object, path, cJSON_Number, "number")->valuedouble;
}

int64_t int_at(const cJSON *object, const char *path)
{
	return (int64_t)real_at(object, path);
}

bool bool_at(const cJSON *object, const char *path)
{
	return cJSON_IsTrue(typed_at(object, path, cJSON_True | cJSON_False, "boolean"));
}

const char *text_at(const cJSON *object, const char *path)
{
	return typed_at(object, path, cJSON_String, "string")->valuestring;
}

bool has_text(const cJSON *object, const char *path, const char *text)
{
	const char *found = cJSON_GetStringValue(follow(object, path));

	return found && !strcmp(found, text);
}

const cJSON *find_with(const cJSON *array, const char *path, const char *text)
{
	const cJSON *item;

	cJSON_ArrayForEach(item, array)
		if (has_text(item, path, text))
			return item;
	return NULL;
}

const cJSON *pool_named(const cJSON *report, const char *name)
{
	const cJSON *pool = find_with(json_at(report, "pools"), "name", name);

	if (!pool)
		fail_with("no pool \"%s\" in %.600s", name, json_shown(report));
	return pool;
}

int frame_index(const cJSON *site, const char *function)
{
	const cJSON *stack = json_at(site, "stack"), *frame;
	int index = 0;

	cJSON_ArrayForEach(frame, stack) {
		if (has_text(frame, "function", function))
			return index;
		index++;
	}
	return -1;
}

const cJSON *site_of(const cJSON *pool, const char *function)
{
	const cJSON *sites = json_at(pool, "sites"), *site, *found = NULL;

	cJSON_ArrayForEach(site, sites) {
		if (frame_index(site, function) < 0)
			continue;
		if (found)
			fail_with("%s is in more than one site", function);
		found = site;
	}
	if (!found)
		fail_with("%s is in no site of %.600s", function, json_shown(pool));
	return found;
}

struct site_sum sum_sites(const cJSON *pool, const char *function)
{
	const cJSON *sites = json_at(pool, "sites"), *site;
	struct site_sum sum = { 0 };

	cJSON_ArrayForEach(site, sites) {
		if (function && frame_index(site, function) < 0)
			continue;
		sum.sites++;
		sum.allocs += int_at(site, "allocs");
		sum.live_blocks += int_at(site, "live_blocks");
		sum.live_bytes += int_at(site, "live_bytes");
	}
	return sum;
}

void assert_live(const cJSON *pool, const char *function, int64_t blocks, int64_t bytes)
{
	struct site_sum sum = sum_sites(pool, function);

	if (sum.live_blocks != blocks || sum.live_bytes != bytes)
		fail_with("%s holds %ld bytes in %ld blocks, not %ld in %ld",
			  function ?: "the pool", sum.live_bytes, sum.live_blocks, bytes, blocks);
}

void assert_nothing_lost(const cJSON *report)
{
	if (int_at(report, "lost.total"))
		fail_with("lost: %s", json_shown(json_at(report, "lost")));
}

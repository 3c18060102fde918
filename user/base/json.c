#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

cJSON *json_u64(uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, value);
	return xchecked(cJSON_CreateRaw(digits));
}

void json_add_u64(cJSON *object, const char *key, uint64_t value)
{
	cJSON_AddItemToObject(object, key, json_u64(value));
}

void json_add_i64(cJSON *object, const char *key, int64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRId64, value);
	cJSON_AddRawToObject(object, key, digits);
}

static cJSON *create_text(const char *text)
{
	char *valid = text_valid_utf8(text);
	cJSON *string = xchecked(cJSON_CreateString(valid));

	free(valid);
	return string;
}

void json_add_text(cJSON *object, const char *key, const char *text)
{
	cJSON_AddItemToObject(object, key, text ? create_text(text) : cJSON_CreateNull());
}

cJSON *json_append_object(cJSON *array)
{
	cJSON *object = xchecked(cJSON_CreateObject());

	cJSON_AddItemToArray(array, object);
	return object;
}

static char *print_and_delete(cJSON *item)
{
	char *printed = xchecked(cJSON_PrintUnformatted(item));

	cJSON_Delete(item);
	return printed;
}

char *json_quote(const char *text)
{
	return print_and_delete(create_text(text));
}

void json_print_line(cJSON *root, FILE *out)
{
	char *printed = print_and_delete(root);

	fprintf(out, "%s\n", printed);
	free(printed);
}

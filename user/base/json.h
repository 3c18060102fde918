/* What cJSON lacks: exact 64-bit integers, and strings that may not be UTF-8. */
#pragma once

#include <cjson/cJSON.h>
#include <stdint.h>
#include <stdio.h>

cJSON *json_u64(uint64_t value);
void json_add_u64(cJSON *object, const char *key, uint64_t value);
void json_add_i64(cJSON *object, const char *key, int64_t value);
/* NULL becomes null. */
void json_add_text(cJSON *object, const char *key, const char *text);
/* Appends an empty object to array and returns it. */
cJSON *json_append_object(cJSON *array);
/* text as a JSON string, quotes included, for streamed output. The caller frees it. */
char *json_quote(const char *text);
/* Prints root on one line and deletes it. */
void json_print_line(cJSON *root, FILE *out);

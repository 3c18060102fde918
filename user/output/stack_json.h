/* JSON that holds many stacks, streamed: each frame is rendered once, and no tree is kept. */
#pragma once

#include "base/json.h"
#include "model/stacks.h"

struct stack_json;

struct stack_json *stack_json_new(const struct stacks *stacks);
void stack_json_free(struct stack_json *json);
/* Prints object, which is not empty, with "truncated" and "stack" added, and deletes it. */
void stack_json_print(struct stack_json *json, cJSON *object, uint32_t stack, FILE *out);
/* The same, without the closing brace. */
void stack_json_print_open(struct stack_json *json, cJSON *object, uint32_t stack, FILE *out);

/* Prints object, which is not empty, without its closing brace, and deletes it. */
void json_print_open(cJSON *object, FILE *out);
/* value if `known`, else null. */
void json_add_u64_if(cJSON *object, const char *key, bool known, uint64_t value);
void json_add_address(cJSON *object, const char *key, uint64_t address);

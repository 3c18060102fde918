#include "output/stack_json.h"

#include <inttypes.h>
#include <string.h>

#include "base/containers.h"

struct rendered_frame {
	char *text; /* its objects, parted by commas */
	size_t length;
};

struct stack_json {
	const struct stacks *stacks;
	struct rendered_frame *frames; /* by id */
};

void json_print_open(cJSON *object, FILE *out)
{
	char *text = xchecked(cJSON_PrintUnformatted(object));

	fwrite(text, 1, strlen(text) - 1, out);
	free(text);
	cJSON_Delete(object);
}

void json_add_u64_if(cJSON *object, const char *key, bool known, uint64_t value)
{
	if (known)
		json_add_u64(object, key, value);
	else
		cJSON_AddNullToObject(object, key);
}

void json_add_address(cJSON *object, const char *key, uint64_t address)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	cJSON_AddStringToObject(object, key, text);
}

struct stack_json *stack_json_new(const struct stacks *stacks)
{
	struct stack_json *json = xcalloc(1, sizeof(*json));

	json->stacks = stacks;
	json->frames = xcalloc(stacks_frame_count(stacks) + 1, sizeof(*json->frames));
	return json;
}

void stack_json_free(struct stack_json *json)
{
	for (uint32_t id = 1; id <= stacks_frame_count(json->stacks); id++)
		free(json->frames[id].text);
	free(json->frames);
	free(json);
}

static struct rendered_frame render_frame(const struct stacks *stacks, uint32_t id)
{
	struct stack_line *lines = stacks_frame_lines(stacks, id);
	cJSON *array = xchecked(cJSON_CreateArray());
	struct rendered_frame frame;
	char *text;

	array_for_each(line, lines) {
		cJSON *object = json_append_object(array);

		json_add_text(object, "function", line->function);
		json_add_text(object, "file", line->file);
		json_add_u64_if(object, "line", line->line, line->line);
		json_add_text(object, "module", line->module);
		json_add_address(object, "address", line->address);
		if (line->inlined)
			cJSON_AddTrueToObject(object, "inlined");
	}
	text = xchecked(cJSON_PrintUnformatted(array));
	frame.length = strlen(text) - strlen("[]");
	frame.text = xmemdup(text + 1, frame.length);
	free(text);
	cJSON_Delete(array);
	arrfree(lines);
	return frame;
}

void stack_json_print_open(struct stack_json *json, cJSON *object, uint32_t stack, FILE *out)
{
	uint32_t position = stacks_first(json->stacks, stack);

	cJSON_AddBoolToObject(object, "truncated", stacks_truncated(json->stacks, stack));
	if (!position)
		cJSON_AddTrueToObject(object,
				      stack == STACK_INHERITED ? "inherited" : "unattributed");
	json_print_open(object, out);
	fputs(",\"stack\":[", out);
	while (position) {
		uint32_t id = stacks_next(json->stacks, &position);
		struct rendered_frame *frame = &json->frames[id];

		if (!frame->text)
			*frame = render_frame(json->stacks, id);
		fwrite_unlocked(frame->text, 1, frame->length, out);
		if (position)
			fputc_unlocked(',', out);
	}
	fputc(']', out);
}

void stack_json_print(struct stack_json *json, cJSON *object, uint32_t stack, FILE *out)
{
	stack_json_print_open(json, object, stack, out);
	fputc('}', out);
}

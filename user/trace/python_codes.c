#include "trace/python_codes.h"

#include <string.h>
#include <unistr.h>

#include "base/containers.h"
#include "trace/python_lines.h"

#define MAX_UTF8_SIZE 4
#define ESCAPED_BYTES 0xdc00 /* where Python keeps the bytes of a path that are not UTF-8 */

struct code {
	uint64_t key;
	uint64_t names_hash;
	char *function;
	char *file;
	struct python_lines lines; /* no bytes: they could not be read */
	int32_t first_traceable;
	/* The last look-up: outer frames stay put, and a module's table is long. */
	int32_t instruction;
	uint32_t line;
};

struct python_codes {
	struct code *by_id;
	size_t size;
};

struct python_codes *python_codes_new(void)
{
	return xcalloc(1, sizeof(struct python_codes));
}

void python_codes_free(struct python_codes *codes)
{
	if (!codes)
		return;
	map_for_each(code, codes->by_id) {
		free(code->function);
		free(code->file);
		free((void *)code->lines.bytes);
	}
	hmfree(codes->by_id);
	free(codes);
}

static char *to_utf8(const uint8_t *characters, struct python_part part)
{
	size_t count = part.width && part.width <= sizeof(ucs4_t) ? part.size / part.width : 0;
	uint8_t text[MAX_PYTHON_FILE * MAX_UTF8_SIZE + 1], *end = text;

	for (size_t i = 0; i < count; i++) {
		ucs4_t character = 0;
		int size;

		memcpy(&character, characters + i * part.width, part.width);
		size = u8_uctomb(end, character, MAX_UTF8_SIZE);
		if (size > 0)
			end += size;
		else
			*end++ = character - ESCAPED_BYTES <= UINT8_MAX ? character - ESCAPED_BYTES
									: '?';
	}
	*end = '\0';
	return xstrdup((char *)text);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = hash_word(hash + 1, (uint8_t)*text);
	while (*text++);
	return hash;
}

bool python_codes_add(struct python_codes *codes, const struct python_code_record *record)
{
	const struct python_code *sent = &record->code;
	size_t size = sizeof(struct code) + sent->name.size + sent->file.size + sent->lines.size;
	struct code code = {
		.key = sent->id,
		.lines = { NULL, sent->lines.size, sent->minor, sent->first_line },
		.first_traceable = sent->first_traceable,
		.instruction = INT32_MIN,
	};

	if (hmgeti(codes->by_id, sent->id) >= 0)
		return true;
	if (codes->size + size > MAX_PYTHON_CODES_SIZE)
		return false;
	codes->size += size;
	code.function = to_utf8(record->name, sent->name);
	code.file = to_utf8(record->file, sent->file);
	code.names_hash = hash_text(hash_text(0, code.function), code.file);
	if (sent->lines.width)
		code.lines.bytes = xmemdup(record->lines, sent->lines.size);
	hmputs(codes->by_id, code);
	return true;
}

bool python_codes_find(struct python_codes *codes, const struct python_frame *frame,
		       struct python_place *place)
{
	struct code *code = hmgetp_null(codes->by_id, frame->code);

	if (!code) {
		*place = (struct python_place){ 1, "", "", 0 };
		return frame->code;
	}
	/* It is still being set up, or it is one of the interpreter's own shims. */
	if (frame->instruction < 2L * code->first_traceable &&
	    !(frame->flags & PYTHON_FRAME_GENERATOR))
		return false;
	if (code->lines.bytes && frame->instruction != code->instruction) {
		code->instruction = frame->instruction;
		code->line = python_lines_find(&code->lines, frame->instruction);
	}
	*place = (struct python_place){ hash_word(code->names_hash, code->line) | 1, code->function,
					code->file, code->line };
	return true;
}

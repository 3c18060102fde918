#include "trace/python_lines.h"

#define NO_LINE_DELTA (-128)
#define CODE_UNIT     2
#define ENTRY_START   0x80
#define VARINT_MORE   0x40

enum location_form {
	FORM_ONE_LINE = 10, /* and the next two: that many lines further */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

/* 3.9: pairs of how far the next line starts, and how far down it is. */
static int64_t find_by_starts(const struct python_lines *lines, int64_t instruction)
{
	int64_t line = lines->first_line, start = 0;

	for (size_t i = 0; i + 1 < lines->size; i += 2) {
		start += lines->bytes[i];
		if (start > instruction)
			break;
		line += (int8_t)lines->bytes[i + 1];
	}
	return line;
}

/* 3.10: pairs of a range's length, and how far down its line is. */
static int64_t find_by_ranges(const struct python_lines *lines, int64_t instruction)
{
	int64_t line = lines->first_line, end = 0;

	for (size_t i = 0; i + 1 < lines->size; i += 2) {
		int8_t delta = (int8_t)lines->bytes[i + 1];

		end += lines->bytes[i];
		line += delta == NO_LINE_DELTA ? 0 : delta;
		if (end > instruction)
			return delta == NO_LINE_DELTA ? 0 : line;
	}
	return 0;
}

static int64_t signed_varint(const struct python_lines *lines, size_t at)
{
	int64_t value = 0;

	for (int shift = 0; at < lines->size && shift < 36; shift += 6, at++) {
		value |= (int64_t)(lines->bytes[at] % VARINT_MORE) << shift;
		if (!(lines->bytes[at] & VARINT_MORE))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Since 3.11: entries whose first byte holds their form and their range's length. */
static int64_t find_by_locations(const struct python_lines *lines, int64_t instruction)
{
	int64_t line = lines->first_line, end = 0;

	for (size_t i = 0; i < lines->size; i++) {
		int form = lines->bytes[i] >> 3 & 0xf;

		if (!(lines->bytes[i] & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(lines, i + 1);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		end += ((lines->bytes[i] & 7) + 1L) * CODE_UNIT;
		if (end > instruction)
			return form == FORM_NONE ? 0 : line;
	}
	return 0;
}

uint32_t python_lines_find(const struct python_lines *lines, int32_t instruction)
{
	int64_t line = instruction < 0	    ? lines->first_line
		       : lines->minor == 9  ? find_by_starts(lines, instruction)
		       : lines->minor == 10 ? find_by_ranges(lines, instruction)
					    : find_by_locations(lines, instruction);

	return line > 0 && line <= INT32_MAX ? line : 0;
}

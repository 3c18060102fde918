/* The three formats of a code object's line table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
	const uint8_t *bytes; /* untrusted */
	size_t size;
	uint32_t minor;
	int32_t first_line;
};

/* The line of the instruction at that offset in bytes, or 0 if it has none. */
uint32_t python_lines_find(const struct python_lines *lines, int32_t instruction);

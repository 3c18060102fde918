/*
 * How Python's frames travel: as frames of one pseudo-module, each with one symbol, and with the
 * line as the address. They stand just inside the native frame of the interpreter that runs them.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define PYTHON_MODULE "[python]"
/* The function of a frame that is put innermost in the stack of each of pymalloc's arenas. */
#define PYTHON_ARENA_FUNCTION "[pymalloc arena]"

static inline bool is_python_module(const char *path)
{
	return path && strcmp(path, PYTHON_MODULE) == 0;
}

/* An executable or a library that holds CPython. Exported symbols are enough to read it. */
#pragma once

#include "elf/unwind_table.h"
#include "trace/python_layouts.h"

#define PYTHON_MARKER_FUNCTION "PyEval_EvalFrameEx" /* every version exports it */

/* Addresses are as the file numbers them. */
struct python_binary {
	const struct python_version *version; /* NULL if its frames cannot be read */
	char refusal[128];		      /* why not: what follows the file's name */
	bool refusal_told;
	uint64_t runtime;
	struct elf_function code_destructor;
	struct code_extent evaluator, cold_evaluator;
};

/* The caller frees it. */
struct python_binary *python_binary_read(struct elf_file *file);

/* Whether address lies in the function that runs bytecode. binary may be NULL. */
bool python_binary_evaluates(const struct python_binary *binary, uint64_t address);
/* Whether the call of mmap that ends at address is the one that gets pymalloc its memory. */
bool python_binary_maps_arenas(const struct python_binary *binary, const struct elf_file *file,
			       uint64_t address);

/* From each version's headers, which tests/unit/python_layouts.c holds them against. */
#include "trace/python_layouts.h"

#include <stddef.h>

#define KIB 1024

/* Frames were objects of their own. */
#define BEFORE_3_11                                                                              \
	.runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,             \
	.thread_next = 8, .thread_id = 176, .thread_frame = 24, .cframe_frame = PYTHON_NO_FIELD, \
	.frame_previous = 24, .frame_code = 32, .frame_is_entry = PYTHON_NO_FIELD,               \
	.frame_owner = PYTHON_NO_FIELD, .code_name = 112, .code_file = 104, .code_lines = 120,   \
	.code_first_line = 40, .code_first_traceable = PYTHON_NO_FIELD,                          \
	.code_instructions = PYTHON_NO_FIELD, .ascii_text = 48, .compact_text = 72

#define SINCE_3_11                                                                     \
	.thread_next = 8, .frame_instruction = 56, .code_name = 120, .code_file = 112, \
	.code_lines = 136

#define SINCE_3_12                                                                           \
	SINCE_3_11, .frame_previous = 8, .frame_code = 0, .frame_is_entry = PYTHON_NO_FIELD, \
		    .frame_owner = 70, .code_first_line = 68, .ascii_text = 40, .compact_text = 56

static const struct python_version versions[PYTHON_NEWEST - PYTHON_OLDEST + 1] = {
	{ { .minor = 9, BEFORE_3_11, .frame_instruction = 104 }, 176, 256 * KIB },
	{ { .minor = 10, BEFORE_3_11, .frame_instruction = 96 }, 176, 1024 * KIB },
	{ { .minor = 11,
	    SINCE_3_11,
	    .runtime_interpreters = 40,
	    .interpreter_next = 0,
	    .interpreter_threads = 16,
	    .thread_id = 152,
	    .thread_frame = 56,
	    .cframe_frame = 8,
	    .frame_previous = 48,
	    .frame_code = 32,
	    .frame_is_entry = 68,
	    .frame_owner = 69,
	    .code_first_line = 72,
	    .code_first_traceable = 168,
	    .code_instructions = 184,
	    .ascii_text = 48,
	    .compact_text = 72 },
	  184,
	  1024 * KIB },
	{ { .minor = 12,
	    SINCE_3_12,
	    .runtime_interpreters = 40,
	    .interpreter_next = 0,
	    .interpreter_threads = 72,
	    .thread_id = 136,
	    .thread_frame = 56,
	    .cframe_frame = 0,
	    .code_first_traceable = 176,
	    .code_instructions = 192 },
	  192,
	  1024 * KIB },
	{ { .minor = 13,
	    SINCE_3_12,
	    .runtime_interpreters = 632,
	    .interpreter_next = 7264,
	    .interpreter_threads = 7344,
	    .thread_id = 152,
	    .thread_frame = 72,
	    .cframe_frame = PYTHON_NO_FIELD,
	    .code_first_traceable = 184,
	    .code_instructions = 200 },
	  200,
	  1024 * KIB },
};

const struct python_version *python_version_find(unsigned int minor)
{
	return minor >= PYTHON_OLDEST && minor <= PYTHON_NEWEST ? &versions[minor - PYTHON_OLDEST]
								: NULL;
}

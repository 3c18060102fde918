/* Places a stack's Python frames among its native ones. */
#pragma once

#include "trace/code_map.h"
#include "trace/python_codes.h"

#define MAX_MIXED_FRAMES (MAX_FRAMES + MAX_PYTHON_FRAMES + 1)

struct mixed_frame {
	struct code_location call;
	struct python_place python; /* if its key is not 0 */
};

struct mixed_stack {
	uint32_t depth;
	bool truncated;
	struct mixed_frame frames[MAX_MIXED_FRAMES];
};

/* calls are the record's native frames. */
void python_stack_mix(struct python_codes *codes, const struct stack_record *record,
		      const struct code_location *calls, struct mixed_stack *stack);

/* For the stack of a call of mmap: the size at which its mapping is one of pymalloc's arenas, or 0.
 */
uint32_t python_stack_arena_size(const struct code_location *calls, uint32_t depth);
void python_stack_mark_arena(struct mixed_stack *stack);

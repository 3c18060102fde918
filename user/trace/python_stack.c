#include "trace/python_stack.h"

#include <string.h>

#include "events/python_frames.h"

#define ARENA_KEY 2 /* those of real places are odd */

struct mixer {
	struct python_codes *codes;
	const struct python_frame *next, *end;
	struct mixed_stack *stack;
};

static bool evaluates(const struct code_location *call)
{
	return call->module && python_binary_evaluates(call->module->plan.python, call->address);
}

/* Adds those that one native call of the interpreter runs. False if they ran out before its end. */
static bool add_python_frames(struct mixer *mixer)
{
	while (mixer->next < mixer->end) {
		const struct python_frame *frame = mixer->next++;
		struct mixed_frame mixed = { 0 };

		if (python_codes_find(mixer->codes, frame, &mixed.python))
			mixer->stack->frames[mixer->stack->depth++] = mixed;
		if (frame->flags & PYTHON_FRAME_ENTRY)
			return true;
	}
	return false;
}

/* From the inside out, as either stack may lack its outer end. */
void python_stack_mix(struct python_codes *codes, const struct stack_record *record,
		      const struct code_location *calls, struct mixed_stack *stack)
{
	const struct python_frame *first = (const void *)&record->frames[record->depth];
	struct mixer mixer = { codes, first, first + record->python_depth, stack };
	uint32_t evaluators = 0;

	for (uint32_t i = 0; record->python_depth && i < record->depth; i++)
		evaluators += evaluates(&calls[i]);
	stack->depth = 0;
	stack->truncated = record->truncated;
	for (uint32_t i = 0; i < record->depth; i++) {
		if (evaluators && evaluates(&calls[i])) {
			bool is_last = --evaluators == 0 && !record->truncated, is_whole;

			do
				is_whole = add_python_frames(&mixer);
			while (is_last && is_whole);
			if (!is_whole && record->python_truncated) {
				stack->truncated = true;
				return;
			}
		}
		/* The sampler's wrappers are no part of the program. */
		if (!calls[i].module || !calls[i].module->plan.is_sampler)
			stack->frames[stack->depth++] = (struct mixed_frame){ .call = calls[i] };
	}
	while (record->truncated && add_python_frames(&mixer))
		;
}

uint32_t python_stack_arena_size(const struct code_location *calls, uint32_t depth)
{
	/* The innermost frame is the C library's. */
	const struct module *caller = depth > 1 ? calls[1].module : NULL;

	return caller && python_binary_maps_arenas(caller->plan.python, caller->elf,
						   calls[1].address)
		       ? caller->plan.python->version->arena_size
		       : 0;
}

void python_stack_mark_arena(struct mixed_stack *stack)
{
	memmove(stack->frames + 1, stack->frames, stack->depth++ * sizeof(*stack->frames));
	stack->frames[0] =
		(struct mixed_frame){ .python = { ARENA_KEY, PYTHON_ARENA_FUNCTION, "", 0 } };
}

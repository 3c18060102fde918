/* Stacks, their frames, and the frames' names. */
#pragma once

#include <stdbool.h>

#include "events/event.h"

/* Stands for the stack of a block from before the capture, as STACK_UNKNOWN for a lost one. */
#define STACK_INHERITED UINT32_MAX

/* One line of a stack. A frame has several where functions were inlined. NULL and 0: unknown. */
struct stack_line {
	const char *function;
	const char *file;
	const char *module;
	uint64_t address;
	uint32_t line;
	bool inlined;
};

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);
/* Takes MODULE, FRAME, SYMBOL and STACK events. */
void stacks_apply(struct stacks *stacks, const struct event *event);

/* The position of the innermost frame; 0 for a stack that is not known. */
uint32_t stacks_first(const struct stacks *stacks, uint32_t stack);
/* Returns the frame at *position, and moves that outwards, or to 0 after the last. */
uint32_t stacks_next(const struct stacks *stacks, uint32_t *position);
bool stacks_truncated(const struct stacks *stacks, uint32_t stack);
/* Ids run from 1 to these. */
uint32_t stacks_count(const struct stacks *stacks);
uint32_t stacks_frame_count(const struct stacks *stacks);

/* Each returns a growable array for the caller to free, innermost first. */
struct stack_line *stacks_frame_lines(const struct stacks *stacks, uint32_t frame);
struct stack_line *stacks_lines(const struct stacks *stacks, uint32_t stack);

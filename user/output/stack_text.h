/* Stacks for people. */
#pragma once

#include <stdio.h>

#include "model/stacks.h"

/* Unless `full`, start-up frames and repeats are folded, and long names and stacks shortened. */
void stack_text_print(const struct stacks *stacks, uint32_t stack, bool full, int indent,
		      FILE *out);

struct stack_label {
	char text[256]; /* not yet printable */
};

/* "load_index (index.c:41)": the innermost frame that is not a library's allocation wrapper. */
struct stack_label stack_text_label(const struct stacks *stacks, uint32_t stack);
/* For one of a list of stacks: where another has the same label, adds the frame that differs. */
struct stack_label stack_text_label_among(const struct stacks *stacks, const uint32_t *list,
					  size_t count, size_t index);

/* As stacks_lines(), without start-up frames and those of Python's interpreter. */
struct stack_line *stack_text_lines(const struct stacks *stacks, uint32_t stack);
/* The two columns of a line, shortened and printable. The caller frees each. */
char *stack_text_function(const struct stack_line *line);
char *stack_text_place(const struct stack_line *line);

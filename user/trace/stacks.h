/* Turns the probes' stack keys into the stream's stacks, frames, modules and names. */
#pragma once

#include "trace/code_map.h"
#include "trace/emitter.h"

struct known_stack {
	uint32_t id;	   /* STACK_UNKNOWN if it was lost, or is one too many */
	uint32_t arena_id; /* stands for it where it maps arena_size bytes, if that is not 0 */
	uint32_t arena_size;
	bool in_heap_call;
	bool from_loader; /* or from our own hook library */
};

struct stacks;

int stacks_open(const struct emitter *emitter, uint32_t limit, struct stacks **out);
void stacks_close(struct stacks *stacks);

void stacks_define_python_code(struct stacks *stacks, const struct python_code_record *record);
void stacks_define(struct stacks *stacks, const struct stack_record *record,
		   const struct code_map *code);
bool stacks_find(struct stacks *stacks, uint64_t key, struct known_stack *found);

bool stacks_want_pruning(const struct stacks *stacks);
/* Forgets the keys that no probe can send again: raw ones, and those of a past generation. */
void stacks_prune(struct stacks *stacks, const uint64_t generations[MAX_PROCESSES]);

/* Emits the names that have been found; with `all`, waits for the rest, and takes no more. */
void stacks_emit_names(struct stacks *stacks, bool all, uint64_t time_ns);

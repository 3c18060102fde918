/* Empties the rings, and turns their records into events. */
#pragma once

#include "trace/decode_mstx.h"
#include "trace/stacks.h"

struct new_child {
	uint32_t pid;
	uint32_t parent_slot;
	bool is_copy;
};

struct drain {
	struct process_context *context;
	struct process **by_slot; /* MAX_PROCESSES of them */
	struct code_watch *code_watch;
	struct stacks *stacks;
	struct mstx_decoder *mstx;
	struct new_child *children; /* stb_ds array, for the owner to empty */
};

int drain_open(struct drain *drain, struct process_context *context, struct process **by_slot,
	       uint32_t max_stacks);
void drain_close(struct drain *drain);

/* Delivers every record that was made before the call. */
void drain_all(struct drain *drain);
/* NULL if it is not traced. */
struct process *drain_find_process(const struct drain *drain, uint32_t pid);

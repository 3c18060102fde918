/* Whether a process's heap is seen by probes on its allocator or through the preloaded sampler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct attachment;
struct process;

struct sample_option {
	uint64_t period; /* asked for; then the heap is sampled or not seen at all */
	bool is_off;	 /* with neither, a sampler is used where there is one */
};

/* Of the process's current program; all zero at its start. */
struct sampling {
	enum {
		HEAP_UNDECIDED, /* it has loaded no allocator yet */
		HEAP_PROBED,
		HEAP_SAMPLED,
	} way;
	bool is_evaded;		/* and the capture says so */
	uint64_t state_address; /* once the sampler is mapped */
	uint64_t period;	/* once it has started */
};

/* Call it with the newly mapped code known, and before that is probed. */
void sampling_decide(struct process *process);
/* The channels that this file must have no probes of, going by that. */
uint32_t sampling_unwanted(const struct process *process, const struct attachment *attachment);
/* Once new code is probed. Takes up a sampler that started before the heap's channel opened. */
void sampling_join(struct process *process);
/* The sampler says that it has started. */
void sampling_begin(struct process *process, uint64_t period, uint64_t time_ns);
/* Says so if the sampler has not seen the heap at all. */
void sampling_emit_blind_spots(struct process *process);

extern const char sampling_absent_advice[];
extern const char sampling_unloaded_advice[];
extern const char sampling_bypassed_advice[];
extern const char sampling_partial_advice[];

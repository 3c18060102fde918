/*
 * What the preloaded sampler knows, read from a running process without stopping it.
 *
 * The sampler changes its table before it traps. So a tracer that attaches, then reads the table,
 * and then takes the calls that came meanwhile, misses no block and keeps none that was freed.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "bpf/sampler_abi.h"

/* address is where SAMPLER_STATE_SYMBOL lies. Neither logs; errors are peek_all()'s. */
int sampler_state_read(pid_t pid, uint64_t address, struct sampler_state *state);
int sampler_state_each_block(pid_t pid, const struct sampler_state *state,
			     void (*visit)(void *context, uint64_t address, uint64_t size),
			     void *context);

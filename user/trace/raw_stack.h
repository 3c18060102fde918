/* Finishes a walk that BPF had no rule for, and teaches it the rules. */
#pragma once

#include "bpf/wire.h"
#include "trace/code_map.h"

/* rules is the cache that the probes read. */
void raw_stack_unwind(const struct raw_stack_record *raw, const struct code_map *code,
		      struct rule_set *rules, struct stack_record *stack);

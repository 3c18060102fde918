#include "trace/raw_stack.h"

#include <string.h>

#include "elf/unwind_table.h"

static bool read_copy(void *context, __u64 address, __u64 *word)
{
	const struct raw_stack_record *raw = context;
	uint64_t offset = address - raw->base;

	if (offset >= raw->pages * STACK_PAGE || offset % sizeof(*word) ||
	    raw->missing_pages >> (offset / STACK_PAGE) & 1)
		return false;
	memcpy(word, raw->bytes + offset, sizeof(*word));
	return true;
}

/* The newest entry goes first, where the probes look first; the oldest falls out. */
static void cache_rule(struct rule_set *set, uint64_t key, struct rule_entry entry)
{
	entry.check = rule_check(key, &entry);
	for (int way = RULE_WAYS - 1; way > 0; way--) {
		set->ways[way] = set->ways[way - 1];
		/* A rule must be in its new way before it leaves its old one. */
		__atomic_thread_fence(__ATOMIC_RELEASE);
	}
	set->ways[0] = entry;
}

static struct unwind_rule find_rule(const struct stack_record *stack, const struct code_map *code,
				    struct rule_set *rules, uint64_t pc)
{
	uint64_t key = rule_key(stack->generation, pc);
	struct rule_set *set = &rules[rule_set_index(key)];
	struct code_location call;
	struct rule_entry entry;

	if (rule_find(set, key, &entry))
		return entry.rule;
	call = code_map_locate(code, pc - 1, stack->head.time_ns);
	entry.rule = call.module ? unwind_table_rule(call.module->elf, call.address)
				 : (struct unwind_rule){ .flags = UNWIND_UNKNOWN };
	if (call.module && python_binary_evaluates(call.module->plan.python, call.address))
		entry.rule.flags |= UNWIND_RUNS_PYTHON;
	cache_rule(set, key, entry);
	return entry.rule;
}

static void finish_walk(const struct raw_stack_record *raw, const struct code_map *code,
			struct rule_set *rules, struct stack_record *stack)
{
	struct unwind_cursor cursor = raw->cursor;

	while (stack->depth < MAX_FRAMES) {
		struct unwind_rule rule;

		unwind_restore_return(&cursor, &raw->returns);
		/* A rule for the trampoline would keep the probes from looking behind it. */
		if (cursor.pc == raw->returns.trampoline)
			return;
		rule = find_rule(stack, code, rules, cursor.pc);
		stack->frames[stack->depth++] = cursor.pc;
		stack->truncated = !(rule.flags & UNWIND_OUTERMOST);
		if (!stack->truncated || !unwind_step(&cursor, &rule, read_copy, (void *)raw))
			return;
	}
}

void raw_stack_unwind(const struct raw_stack_record *raw, const struct code_map *code,
		      struct rule_set *rules, struct stack_record *stack)
{
	const struct stack_record *walked = &raw->walked;

	memcpy(stack, walked, offsetof(struct stack_record, frames[walked->depth]));
	finish_walk(raw, code, rules, stack);
	memcpy(&stack->frames[stack->depth], &walked->frames[walked->depth],
	       walked->python_depth * sizeof(struct python_frame));
}

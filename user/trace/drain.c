#include "trace/drain.h"

#include "base/containers.h"
#include "trace/code_watch.h"
#include "trace/decode_memory.h"
#include "trace/merge.h"
#include "trace/process_events.h"
#include "trace/raw_stack.h"

#define PORTION 8192 /* records */

int drain_open(struct drain *drain, struct process_context *context, struct process **by_slot,
	       uint32_t max_stacks)
{
	*drain = (struct drain){ context, by_slot, .mstx = mstx_decoder_new() };
	return code_watch_open(&drain->code_watch)
		       ?: stacks_open(&context->emitter, max_stacks, &drain->stacks);
}

void drain_close(struct drain *drain)
{
	code_watch_close(drain->code_watch);
	stacks_close(drain->stacks);
	mstx_decoder_free(drain->mstx);
	arrfree(drain->children);
}

struct process *drain_find_process(const struct drain *drain, uint32_t pid)
{
	int slot = probes_find_slot(drain->context->probes, pid);

	return slot < 0 ? NULL : drain->by_slot[slot];
}

static void apply_code_change(void *context, const struct code_change *change)
{
	struct drain *drain = context;
	struct process *process = drain_find_process(drain, change->pid);

	if (!process || change->time_ns < process->scanned_ns)
		return;
	if (change->thread_name)
		emit_at(&drain->context->emitter, change->time_ns,
			&(struct event){ EVENT_THREAD, change->pid, change->tid,
					 .thread = { change->thread_name } });
	else
		process_add_code(process, &change->mapping, change->time_ns);
}

static void take_urgent(struct drain *drain, const void *data)
{
	const struct record *head = data;
	struct process *process = drain->by_slot[head->slot];
	struct stack_record stack;

	if (head->kind == RECORD_RAW_STACK && process) {
		raw_stack_unwind(data, process->code, drain->context->probes->rules, &stack);
		stacks_define(drain->stacks, &stack, process->code);
	} else if (head->kind == RECORD_PYTHON_CODE) {
		stacks_define_python_code(drain->stacks, data);
	} else if (head->kind == RECORD_CHILD) {
		const struct child_record *record = data;
		struct new_child child = { record->pid, head->slot, record->is_copy };

		arrput(drain->children, child);
	}
}

/* Code is mapped before it runs, so news of it is read after the end of a ring is taken. */
static void drain_urgent(struct drain *drain)
{
	struct ring *urgent = drain->context->probes->urgent;
	uint64_t end = ring_end(urgent);

	if (!code_watch_poll(drain->code_watch, apply_code_change, drain))
		for (int slot = 0; slot < MAX_PROCESSES; slot++)
			if (drain->by_slot[slot])
				process_scan(drain->by_slot[slot]);
	for (const void *record; (record = ring_peek(urgent, end)); ring_pop(urgent))
		take_urgent(drain, record);
}

static struct known_stack find_stack(struct drain *drain, struct process *process,
				     const struct record *head, uint64_t key)
{
	struct known_stack stack = { STACK_UNKNOWN };

	/* A key of 0 has been counted by the probe, if the call should have had a stack. */
	if (key && !stacks_find(drain->stacks, key, &stack))
		process_count_loss(process, head->channel, LOSS_STACK);
	return stack;
}

/* Python gets the memory for its frames by the same call as its arenas, in smaller pieces. */
static struct known_stack stack_of_mapping(const struct mapping_record *record,
					   struct known_stack stack)
{
	if (stack.arena_size && record->arguments[1] == stack.arena_size)
		stack.id = stack.arena_id;
	return stack;
}

static void take_event(struct drain *drain, const void *data)
{
	const struct record *head = data;
	struct process *process = drain->by_slot[head->slot];

	if (!process)
		return;
#define STACK_OF(type) find_stack(drain, process, head, ((const struct type *)data)->stack)
	switch (head->kind) {
	case RECORD_ALLOC:
		decode_alloc(process, data, STACK_OF(alloc_record).id);
		break;
	case RECORD_DEVICE_ALLOC:
		decode_device_alloc(process, data, STACK_OF(alloc_record).id);
		break;
	case RECORD_FREE:
	case RECORD_FREE_TENTATIVE:
	case RECORD_FREE_UNDONE:
		decode_free(process, data);
		break;
	case RECORD_MAPPING:
		decode_mapping(process, data, stack_of_mapping(data, STACK_OF(mapping_record)));
		break;
	case RECORD_USAGE:
		decode_usage(process, data, STACK_OF(usage_record).id);
		break;
	case RECORD_MSTX:
		decode_mstx(drain->mstx, process, data);
		break;
	case RECORD_REGION:
		decode_region(drain->mstx, process, data, STACK_OF(region_record).id);
		break;
	case RECORD_STACK:
		stacks_define(drain->stacks, data, process->code);
		break;
	}
#undef STACK_OF
}

/* The next pass comes too late for a process that is about to be let go of, or to start afresh. */
static void count_undelivered(struct drain *drain)
{
	for (int slot = 0; slot < MAX_PROCESSES; slot++) {
		struct process *process = drain->by_slot[slot];

		if (process && (process->slot->exit_ns || !process->slot->open))
			process_count_loss(process, CHANNEL_PROCESS, LOSS_PROBE_MISSED);
	}
}

/* A raw stack precedes the event that names it, so the urgent ring is taken to a later point. */
static void drain_rings(struct drain *drain)
{
	const struct probes *probes = drain->context->probes;
	const struct record *record;
	struct merge merge;

	merge_begin(&merge, probes->events, probes->event_rings);
	drain_urgent(drain);
	for (size_t taken = 1; (record = merge_next(&merge)); taken++) {
		take_event(drain, record);
		/* While a rule is missing, every walk that needs it sends a raw stack. */
		if (taken % PORTION == 0)
			drain_urgent(drain);
	}
	if (merge.is_stuck)
		count_undelivered(drain);
}

void drain_all(struct drain *drain)
{
	uint64_t generations[MAX_PROCESSES];

	if (!stacks_want_pruning(drain->stacks)) {
		drain_rings(drain);
		return;
	}
	for (int slot = 0; slot < MAX_PROCESSES; slot++)
		generations[slot] =
			drain->by_slot[slot] ? drain->by_slot[slot]->slot->generation : UINT64_MAX;
	drain_rings(drain);
	stacks_prune(drain->stacks, generations);
}

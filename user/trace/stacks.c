#include "trace/stacks.h"

#include "base/containers.h"
#include "trace/namer.h"

#define FIRST_PRUNING 100000

struct frame_key {
	uint64_t module;
	uint64_t address;
};

struct stacks {
	const struct emitter *emitter;
	struct namer *namer;
	uint32_t limit;
	uint32_t modules;
	size_t prune_at;
	struct key_entry {
		uint64_t key;
		uint64_t generation;
		struct known_stack stack;
		uint16_t slot;
		bool is_raw;
		bool is_used;
	} * keys;
	struct {
		struct frame_key key;
		uint32_t value;
	} * frames;
	/* By a hash of the frames' locations, so the same in every process and generation. */
	struct {
		uint64_t key;
		uint32_t value;
	} * ids;
};

int stacks_open(const struct emitter *emitter, uint32_t limit, struct stacks **out)
{
	struct namer *namer;
	int err = namer_start(&namer);

	if (err)
		return err;
	*out = xcalloc(1, sizeof(**out));
	**out = (struct stacks){ emitter, namer, limit, .prune_at = FIRST_PRUNING };
	return 0;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	namer_free(stacks->namer);
	hmfree(stacks->keys);
	hmfree(stacks->frames);
	hmfree(stacks->ids);
	free(stacks);
}

static uint32_t module_id(struct stacks *stacks, struct module *module, uint64_t time_ns)
{
	if (module && !module->id) {
		module->id = ++stacks->modules;
		emit_at(stacks->emitter, time_ns,
			&(struct event){ EVENT_MODULE,
					 .module = { module->id, module->path,
						     elf_file_build_id(module->elf) } });
	}
	return module ? module->id : 0;
}

static uint32_t frame_id(struct stacks *stacks, const struct code_location *call, uint64_t time_ns)
{
	struct frame_key key = { module_id(stacks, call->module, time_ns), call->address + 1 };
	uint32_t id = hmget(stacks->frames, key);

	if (id)
		return id;
	id = hmlen(stacks->frames) + 1;
	hmput(stacks->frames, key, id);
	emit_at(stacks->emitter, time_ns,
		&(struct event){ EVENT_FRAME, .frame = { id, key.module, key.address } });
	if (call->module)
		namer_ask(stacks->namer, id, call->module, call->address);
	return id;
}

static uint32_t stack_id(struct stacks *stacks, const struct stack_record *record,
			 const struct code_location *calls)
{
	uint32_t frames[MAX_FRAMES], id;
	uint64_t hash = record->truncated;

	for (uint32_t i = 0; i < record->depth; i++)
		hash = hash_word(hash_word(hash, (uintptr_t)calls[i].module), calls[i].address);
	id = hmget(stacks->ids, hash);
	if (id || hmlenu(stacks->ids) >= stacks->limit)
		return id;
	for (uint32_t i = 0; i < record->depth; i++)
		frames[i] = frame_id(stacks, &calls[i], record->head.time_ns);
	id = hmlen(stacks->ids) + 1;
	hmput(stacks->ids, hash, id);
	emit_at(stacks->emitter, record->head.time_ns,
		&(struct event){ EVENT_STACK,
				 .stack = { id, record->truncated, { frames, record->depth } } });
	return id;
}

void stacks_define(struct stacks *stacks, const struct stack_record *record,
		   const struct code_map *code)
{
	struct key_entry entry = { record->key, record->generation, .slot = record->head.slot,
				   .is_raw = record->head.kind == RECORD_RAW_STACK };
	struct code_location calls[MAX_FRAMES];

	for (uint32_t i = 0; i < record->depth; i++) {
		const struct module *module;

		calls[i] = code_map_locate(code, record->frames[i] - 1, record->head.time_ns);
		module = calls[i].module;
		if (!module || record->head.channel != CHANNEL_MMAP)
			continue;
		entry.stack.in_heap_call |=
			probe_plan_is_heap_code(&module->plan, calls[i].address);
		/* A static executable, and musl, have the loader and the rest in one file. */
		entry.stack.from_loader |=
			i == 0 && module->plan.channels == CHANNEL_BIT(CHANNEL_PROCESS);
	}
	/* The mappings that are not the program's own are dropped, and need no stack. */
	if (!entry.stack.in_heap_call && !entry.stack.from_loader) {
		entry.stack.id = stack_id(stacks, record, calls);
		if (entry.stack.id == STACK_UNKNOWN)
			return;
	}
	hmputs(stacks->keys, entry);
}

bool stacks_find(struct stacks *stacks, uint64_t key, struct known_stack *found)
{
	struct key_entry *entry = hmgetp_null(stacks->keys, key);

	if (!entry)
		return false;
	entry->is_used = true;
	*found = entry->stack;
	return true;
}

bool stacks_want_pruning(const struct stacks *stacks)
{
	return hmlenu(stacks->keys) >= stacks->prune_at;
}

void stacks_prune(struct stacks *stacks, const uint64_t generations[MAX_PROCESSES])
{
	for (ptrdiff_t i = hmlen(stacks->keys) - 1; i >= 0; i--) {
		struct key_entry entry = stacks->keys[i];

		if (entry.is_raw ? entry.is_used : entry.generation < generations[entry.slot])
			(void)hmdel(stacks->keys, entry.key);
	}
	stacks->prune_at = MAX(FIRST_PRUNING, 2 * hmlenu(stacks->keys));
}

void stacks_emit_names(struct stacks *stacks, bool all, uint64_t time_ns)
{
	if (all)
		namer_finish(stacks->namer);
	namer_collect(stacks->namer, stacks->emitter, time_ns);
}

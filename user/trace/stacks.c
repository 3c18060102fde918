#include "trace/stacks.h"

#include <inttypes.h>

#include "base/containers.h"
#include "events/python_frames.h"
#include "trace/namer.h"
#include "trace/python_stack.h"

#define FIRST_PRUNING 2048
#define RECENT_FRAMES 8192

struct frame_key {
	uint64_t module;
	uint64_t address;
};

struct stacks {
	const struct emitter *emitter;
	struct namer *namer;
	uint32_t limit;
	struct {
		char *key;
		uint32_t value;
	} * module_ids;
	uint32_t python_module;
	struct python_codes *python_codes;
	bool python_codes_are_full;
	size_t prune_at;
	struct key_entry {
		uint64_t key;
		uint64_t generation;
		struct known_stack stack;
		uint16_t slot;
		bool is_raw;
		bool is_used;
	} * keys;
	struct frame_entry {
		struct frame_key key;
		uint32_t value;
	} * frames, recent_frames[RECENT_FRAMES]; /* most frames were just seen */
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
	**out = (struct stacks){ emitter, namer, limit, .python_codes = python_codes_new(),
				 .prune_at = FIRST_PRUNING };
	sh_new_strdup((*out)->module_ids);
	return 0;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	namer_free(stacks->namer);
	python_codes_free(stacks->python_codes);
	shfree(stacks->module_ids);
	hmfree(stacks->keys);
	hmfree(stacks->frames);
	hmfree(stacks->ids);
	free(stacks);
}

/* Each container of an image has the file on a device of its own, and gets the same id. */
static uint32_t define_module(struct stacks *stacks, const char *path, const char *build_id,
			      uint64_t modified_ns, uint64_t time_ns)
{
	char *key = xasprintf("%s %" PRIu64 " %s", build_id, modified_ns, path);
	uint32_t id = shget(stacks->module_ids, key);

	if (!id) {
		id = shlen(stacks->module_ids) + 1;
		shput(stacks->module_ids, key, id);
		emit_at(stacks->emitter, time_ns,
			&(struct event){ EVENT_MODULE, .module = { id, path, build_id } });
	}
	free(key);
	return id;
}

static uint32_t module_id(struct stacks *stacks, struct module *module, uint64_t time_ns)
{
	if (module && !module->id)
		module->id = define_module(stacks, module->path, elf_file_build_id(module->elf),
					   module->modified_ns, time_ns);
	return module ? module->id : 0;
}

static uint32_t python_module_id(struct stacks *stacks, uint64_t time_ns)
{
	if (!stacks->python_module)
		stacks->python_module = define_module(stacks, PYTHON_MODULE, "", 0, time_ns);
	return stacks->python_module;
}

static uint32_t frame_id(struct stacks *stacks, const struct mixed_frame *frame, uint64_t time_ns)
{
	const struct python_place *python = &frame->python;
	const struct code_location *call = &frame->call;
	struct frame_key key =
		python->key ? (struct frame_key){ python_module_id(stacks, time_ns), python->key }
			    : (struct frame_key){ module_id(stacks, call->module, time_ns),
						  call->address + 1 };
	struct frame_entry *recent =
		&stacks->recent_frames[hash_word(key.module, key.address) % RECENT_FRAMES];
	uint32_t id;

	if (!recent->value || recent->key.address != key.address ||
	    recent->key.module != key.module)
		*recent = (struct frame_entry){ key, hmget(stacks->frames, key) };
	if (recent->value)
		return recent->value;
	id = hmlen(stacks->frames) + 1;
	hmput(stacks->frames, key, id);
	emit_at(stacks->emitter, time_ns,
		&(struct event){
			EVENT_FRAME,
			.frame = { id, key.module, python->key ? python->line : key.address } });
	if (python->key)
		emit_at(stacks->emitter, time_ns,
			&(struct event){
				EVENT_SYMBOL,
				.symbol = { id, python->line, python->function, python->file } });
	else if (call->module)
		namer_ask(stacks->namer, id, call->module, call->address);
	return id;
}

static uint32_t stack_id(struct stacks *stacks, const struct mixed_stack *stack, uint64_t time_ns)
{
	uint32_t frames[MAX_MIXED_FRAMES], id;
	uint64_t hash = stack->truncated;

	for (const struct mixed_frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++)
		hash = hash_word(hash_word(hash, module_id(stacks, frame->call.module, time_ns)),
				 frame->python.key ?: frame->call.address);
	id = hmget(stacks->ids, hash);
	if (id || hmlenu(stacks->ids) >= stacks->limit)
		return id;
	for (uint32_t i = 0; i < stack->depth; i++)
		frames[i] = frame_id(stacks, &stack->frames[i], time_ns);
	id = hmlen(stacks->ids) + 1;
	hmput(stacks->ids, hash, id);
	emit_at(stacks->emitter, time_ns,
		&(struct event){ EVENT_STACK,
				 .stack = { id, stack->truncated, { frames, stack->depth } } });
	return id;
}

static void give_ids(struct stacks *stacks, const struct stack_record *record,
		     const struct code_location *calls, struct known_stack *known)
{
	struct mixed_stack stack;

	python_stack_mix(stacks->python_codes, record, calls, &stack);
	known->id = stack_id(stacks, &stack, record->head.time_ns);
	if (record->head.channel == CHANNEL_MMAP)
		known->arena_size = python_stack_arena_size(calls, record->depth);
	if (known->arena_size) {
		python_stack_mark_arena(&stack);
		known->arena_id = stack_id(stacks, &stack, record->head.time_ns) ?: known->id;
	}
}

void stacks_define_python_code(struct stacks *stacks, const struct python_code_record *record)
{
	if (python_codes_add(stacks->python_codes, record) || stacks->python_codes_are_full)
		return;
	stacks->python_codes_are_full = true;
	emit_notice(
		stacks->emitter, 0, NOTICE_MEMORY,
		"The names and line tables of Python code reached their limit of %d MiB, so the frames of later code have no names.",
		MAX_PYTHON_CODES_SIZE >> 20);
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
		entry.stack.from_loader |= i == 0 &&
					   module->plan.channels == CHANNEL_BIT(CHANNEL_PROCESS) &&
					   !module->plan.python;
		entry.stack.from_loader |= module_has(module, CHANNEL_HOOK) && i <= 1;
	}
	/* The mappings that are not the program's own are dropped, and need no stack. */
	if (!entry.stack.in_heap_call && !entry.stack.from_loader) {
		give_ids(stacks, record, calls, &entry.stack);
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

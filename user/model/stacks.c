#include "model/stacks.h"

#include "base/containers.h"
#include "model/names.h"

struct symbol {
	uint32_t function;
	uint32_t file;
	uint32_t line;
};

struct frame {
	uint64_t address;
	uint32_t module;
	uint32_t symbol_count;
	struct symbol *symbols;
};

struct stack {
	uint32_t *frames;
	uint32_t depth;
	bool truncated;
};

/* Each array is indexed by id - 1. */
struct stacks {
	struct names names;
	uint32_t *module_paths;
	struct frame *frames;
	struct stack *stacks;
};

struct stacks *stacks_new(void)
{
	return xcalloc(1, sizeof(struct stacks));
}

void stacks_free(struct stacks *stacks)
{
	array_for_each(frame, stacks->frames)
		free(frame->symbols);
	array_for_each(stack, stacks->stacks)
		free(stack->frames);
	arrfree(stacks->module_paths);
	arrfree(stacks->frames);
	arrfree(stacks->stacks);
	names_clear(&stacks->names);
	free(stacks);
}

static void add_symbol(struct stacks *stacks, const struct event_symbol *symbol)
{
	struct frame *frame = &stacks->frames[symbol->frame - 1];

	frame->symbols =
		xrealloc(frame->symbols, (frame->symbol_count + 1) * sizeof(struct symbol));
	frame->symbols[frame->symbol_count++] = (struct symbol){
		.function = names_intern(&stacks->names, symbol->function),
		.file = names_intern(&stacks->names, symbol->file),
		.line = symbol->line,
	};
}

static void add_stack(struct stacks *stacks, const struct event_stack *event)
{
	struct stack stack = {
		.frames = xmemdup(event->frames.items, event->frames.count * sizeof(uint32_t)),
		.depth = event->frames.count,
		.truncated = event->truncated,
	};

	arrput(stacks->stacks, stack);
}

void stacks_apply(struct stacks *stacks, const struct event *event)
{
	if (event->kind == EVENT_MODULE)
		arrput(stacks->module_paths, names_intern(&stacks->names, event->module.path));
	else if (event->kind == EVENT_FRAME)
		arrput(stacks->frames, ((struct frame){ .address = event->frame.address,
							.module = event->frame.module }));
	else if (event->kind == EVENT_SYMBOL)
		add_symbol(stacks, &event->symbol);
	else
		add_stack(stacks, &event->stack);
}

static const struct stack *find_stack(const struct stacks *stacks, uint32_t id)
{
	static const struct stack unknown;

	return id && id <= arrlenu(stacks->stacks) ? &stacks->stacks[id - 1] : &unknown;
}

struct u32_list stacks_frames(const struct stacks *stacks, uint32_t id)
{
	const struct stack *stack = find_stack(stacks, id);

	return (struct u32_list){ stack->frames, stack->depth };
}

bool stacks_truncated(const struct stacks *stacks, uint32_t id)
{
	return find_stack(stacks, id)->truncated;
}

uint32_t stacks_frame_count(const struct stacks *stacks)
{
	return arrlenu(stacks->frames);
}

static void append_lines(const struct stacks *stacks, uint32_t id, struct stack_line **lines)
{
	const struct frame *frame = &stacks->frames[id - 1];
	struct stack_line line = { .address = frame->address };

	if (frame->module)
		line.module = names_text(&stacks->names, stacks->module_paths[frame->module - 1]);
	if (!frame->symbol_count)
		arrput(*lines, line);
	for (uint32_t i = 0; i < frame->symbol_count; i++) {
		line.function = names_text(&stacks->names, frame->symbols[i].function);
		line.file = names_text(&stacks->names, frame->symbols[i].file);
		line.line = frame->symbols[i].line;
		line.inlined = i + 1 < frame->symbol_count;
		arrput(*lines, line);
	}
}

struct stack_line *stacks_frame_lines(const struct stacks *stacks, uint32_t frame)
{
	struct stack_line *lines = NULL;

	append_lines(stacks, frame, &lines);
	return lines;
}

struct stack_line *stacks_lines(const struct stacks *stacks, uint32_t stack)
{
	struct u32_list frames = stacks_frames(stacks, stack);
	struct stack_line *lines = NULL;

	for (uint32_t i = 0; i < frames.count; i++)
		append_lines(stacks, frames.items[i], &lines);
	return lines;
}

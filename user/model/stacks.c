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

/*
 * Stacks are paths in a tree. A new one shares its outer frames with the one before it, which
 * costs no look-up and saves most of them.
 */
struct node {
	uint32_t frame;
	uint32_t caller; /* a node's index plus 1, or 0 */
};

struct stack {
	uint32_t innermost; /* likewise */
	bool truncated;
};

struct stacks {
	struct names names;
	struct node *nodes;
	uint32_t *last_path; /* the newest stack's nodes, outermost first */
			     /* Indexed by id - 1: */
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
	arrfree(stacks->nodes);
	arrfree(stacks->last_path);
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
	struct stack stack = { .truncated = event->truncated };
	size_t depth = event->frames.count;

	for (size_t level = 0; level < depth; level++) {
		struct node node = { event->frames.items[depth - 1 - level], stack.innermost };

		if (level >= arrlenu(stacks->last_path) ||
		    stacks->nodes[stacks->last_path[level] - 1].frame != node.frame) {
			arrput(stacks->nodes, node);
			arrsetlen(stacks->last_path, level + 1);
			stacks->last_path[level] = arrlen(stacks->nodes);
		}
		stack.innermost = stacks->last_path[level];
	}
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

uint32_t stacks_first(const struct stacks *stacks, uint32_t id)
{
	return find_stack(stacks, id)->innermost;
}

uint32_t stacks_next(const struct stacks *stacks, uint32_t *position)
{
	const struct node *node = &stacks->nodes[*position - 1];

	*position = node->caller;
	return node->frame;
}

bool stacks_truncated(const struct stacks *stacks, uint32_t id)
{
	return find_stack(stacks, id)->truncated;
}

uint32_t stacks_count(const struct stacks *stacks)
{
	return arrlenu(stacks->stacks);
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

	struct stack_line *lines = NULL;

	for (uint32_t position = stacks_first(stacks, stack); position;)
		append_lines(stacks, stacks_next(stacks, &position), &lines);
	return lines;
}

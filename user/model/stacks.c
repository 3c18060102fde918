#include "model/stacks.h"

#include "base/containers.h"
#include "model/names.h"

#define USUAL_LINES 128
/* More than a recording looks up. Each is printed wherever its frame is. */
#define MAX_FRAME_SYMBOLS 512

struct symbol {
	const char *function;
	const char *file;
	uint32_t line;
};

struct frame {
	uint64_t address;
	const char *module;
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

struct path_step {
	uint32_t frame;
	uint32_t position;
};

struct stacks {
	struct names names;
	struct node *nodes;
	struct path_step *last_path; /* of the newest stack, outermost first */

	/* Indexed by id - 1: */
	const char **module_paths;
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

static const char *keep_text(struct stacks *stacks, const char *text)
{
	return names_text(&stacks->names, names_intern(&stacks->names, text));
}

static void add_frame(struct stacks *stacks, const struct event_frame *event)
{
	struct frame frame = { .address = event->address };

	if (event->module)
		frame.module = stacks->module_paths[event->module - 1];
	arrput(stacks->frames, frame);
}

static void add_symbol(struct stacks *stacks, const struct event_symbol *symbol)
{
	struct frame *frame = &stacks->frames[symbol->frame - 1];

	if (frame->symbol_count == MAX_FRAME_SYMBOLS)
		return;
	frame->symbols =
		xrealloc(frame->symbols, (frame->symbol_count + 1) * sizeof(struct symbol));
	frame->symbols[frame->symbol_count++] = (struct symbol){
		.function = keep_text(stacks, symbol->function),
		.file = keep_text(stacks, symbol->file),
		.line = symbol->line,
	};
}

static size_t count_shared_frames(const struct stacks *stacks, const struct u32_list *frames)
{
	size_t most = MIN(frames->count, arrlenu(stacks->last_path)), shared = 0;

	while (shared < most &&
	       stacks->last_path[shared].frame == frames->items[frames->count - 1 - shared])
		shared++;
	return shared;
}

static void add_stack(struct stacks *stacks, const struct event_stack *event)
{
	size_t depth = event->frames.count, shared = count_shared_frames(stacks, &event->frames);
	uint32_t position = shared ? stacks->last_path[shared - 1].position : 0;

	if (shared < depth)
		arrsetlen(stacks->last_path, depth);
	for (size_t level = shared; level < depth; level++) {
		uint32_t frame = event->frames.items[depth - 1 - level];

		arrput(stacks->nodes, ((struct node){ frame, position }));
		position = arrlen(stacks->nodes);
		stacks->last_path[level] = (struct path_step){ frame, position };
	}
	arrput(stacks->stacks, ((struct stack){ position, event->truncated }));
}

void stacks_apply(struct stacks *stacks, const struct event *event)
{
	if (event->kind == EVENT_MODULE)
		arrput(stacks->module_paths, keep_text(stacks, event->module.path));
	else if (event->kind == EVENT_FRAME)
		add_frame(stacks, &event->frame);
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

static inline void append_lines(const struct stacks *stacks, uint32_t id, struct stack_line **lines)
{
	static const struct symbol nameless;
	const struct frame *frame = &stacks->frames[id - 1];
	const struct symbol *symbols = frame->symbols ?: &nameless;
	uint32_t count = frame->symbol_count ?: 1;
	struct stack_line *added = arraddnptr(*lines, count);

	for (uint32_t i = 0; i < count; i++)
		added[i] =
			(struct stack_line){ symbols[i].function, symbols[i].file, frame->module,
					     frame->address,	  symbols[i].line, i + 1 < count };
}

struct stack_line *stacks_frame_lines(const struct stacks *stacks, uint32_t frame)
{
	struct stack_line *lines = NULL;

	append_lines(stacks, frame, &lines);
	return lines;
}

struct stack_line *stacks_lines(const struct stacks *stacks, uint32_t stack)
{
	uint32_t position = stacks_first(stacks, stack);
	struct stack_line *lines = NULL;

	if (position)
		arrsetcap(lines, USUAL_LINES);
	while (position)
		append_lines(stacks, stacks_next(stacks, &position), &lines);
	return lines;
}

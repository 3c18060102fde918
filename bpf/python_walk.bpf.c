/*
 * Reads the calling thread's Python frames. Only that thread changes them, so they hold still
 * whether or not it has the GIL.
 */
#include "bpf/python_code.bpf.h"
#include "bpf/scratch.bpf.h"

#define SEARCH_STEPS	   64 /* squared, the most threads that are searched */
#define SEARCH_PAUSE_NS	   10000000
#define CONTROL_BLOCK_SIZE 4096
#define FRAME_OBJECT_SIZE  112 /* what is read of a frame, before 3.11 and since */
#define FRAME_SIZE	   72

enum python_state {
	PYTHON_ON,
	PYTHON_DONE,
	PYTHON_CUT,
	PYTHON_LOST,
};

/* The innermost frame of a thread state, if that is the calling thread's; else 0. */
static __always_inline __u64 own_frame(const struct python_layout *layout, __u64 thread_state)
{
	__u64 frame;

	/* pthread_self() is the thread pointer on x86-64, and just below it on arm64. */
	if (thread_pointer() - python_read(thread_state + layout->thread_id) >= CONTROL_BLOCK_SIZE)
		return 0;
	frame = python_read(thread_state + layout->thread_frame);
	return layout->cframe_frame == PYTHON_NO_FIELD ? frame
						       : python_read(frame + layout->cframe_frame);
}

/*
 * One step along the runtime's lists, which unlike thread-local storage are alike under every libc.
 * False when the search is over.
 */
__noinline int python_search_step(__u32 index)
{
	struct scratch *scratch = scratch_at(index);
	const struct python_layout *layout;
	struct python_walk *python;

	if (!scratch)
		return false;
	python = &scratch->walk.python;
	layout = &python->process.layout;
	if (python->thread_state) {
		python->frame = own_frame(layout, python->thread_state);
		if (python->frame)
			return false;
		python->thread_state = python_read(python->thread_state + layout->thread_next);
		return true;
	}
	if (!python->interpreter) {
		python->interpreter =
			python_read(python->process.runtime + layout->runtime_interpreters);
		return python->searches_left-- != 0;
	}
	python->thread_state = python_read(python->interpreter + layout->interpreter_threads);
	python->interpreter = python_read(python->interpreter + layout->interpreter_next);
	return true;
}

/* The verifier follows every turn of a loop, so a long one is two short ones. */
__noinline int python_search_steps(__u32 index)
{
#pragma nounroll
	for (int step = 0; step < SEARCH_STEPS; step++)
		if (!python_search_step(index))
			return false;
	return true;
}

static __always_inline bool find_innermost_frame(struct scratch *scratch, __u32 index,
						 bool expected)
{
	struct python_walk *python = &scratch->walk.python;
	struct python_hint *hint = &scratch->python_hint;
	__u64 owner = hash_word(hash_word(0, python->process.epoch), bpf_get_current_pid_tgid());

	if (hint->owner != owner)
		*hint = (struct python_hint){ .owner = owner };
	python->frame =
		hint->thread_state ? own_frame(&python->process.layout, hint->thread_state) : 0;
	if (python->frame)
		return true;
	if (!expected && bpf_ktime_get_ns() - hint->failed_ns < SEARCH_PAUSE_NS)
		return false;
	python->interpreter = python->thread_state = 0;
	python->searches_left = 2; /* a thread that exits during a search can lead it astray */
#pragma nounroll
	for (int steps = 0; steps < SEARCH_STEPS; steps++)
		if (!python_search_steps(index))
			break;
	if (!python->frame) {
		hint->failed_ns = bpf_ktime_get_ns();
		return false;
	}
	hint->thread_state = python->thread_state;
	return true;
}

/* Since 3.11 a frame's callers mostly lie just below it, so that one read serves several. */
static __always_inline bool read_frame(struct walk *walk, __u64 frame, bool is_stacked)
{
	__u64 end = frame + (is_stacked ? FRAME_SIZE : FRAME_OBJECT_SIZE), start = frame, size;

	if (frame >= walk->window_start && end <= walk->window_start + walk->window_size)
		return true;
	if (is_stacked) {
		start = frame & ~(STACK_PAGE - 1ULL);
		if (end - start > STACK_WINDOW)
			start = end - STACK_WINDOW;
	}
	size = end - start;
	barrier_var(size);
	if (size > STACK_WINDOW || bpf_probe_read_user(walk->window, size, (void *)start))
		return false;
	walk->window_start = start;
	walk->window_size = size;
	return true;
}

#define FRAME_FIELD(type, name) \
	WINDOW_AT(walk, type, python->frame - walk->window_start + layout->name)

static __always_inline int add_frame(struct walk *walk, const struct python_frame *frame)
{
	struct stack_record *stack = &walk->stack;
	__u64 word = STACK_WORDS(stack);

	barrier_var(word);
	if (word > MAX_STACK_WORDS - PYTHON_FRAME_WORDS)
		return PYTHON_CUT;
	*(struct python_frame *)&stack->frames[word] = *frame;
	stack->python_depth++;
	stack->key = hash_word(stack->key,
			       frame->code + ((__u64)frame->instruction << 32 | frame->flags));
	return walk->python.frame ? PYTHON_ON : PYTHON_DONE;
}

/* Records a frame and moves to its caller, in one function: under Safe RET a return is dear. */
__noinline int python_walk_frame(__u32 index)
{
	struct scratch *scratch = scratch_at(index);
	struct python_frame frame = { .flags = PYTHON_FRAME_ENTRY };
	const struct python_layout *layout;
	struct python_walk *python;
	struct walk *walk;
	__u64 code;

	if (!scratch)
		return PYTHON_CUT;
	walk = &scratch->walk;
	python = &walk->python;
	layout = &python->process.layout;
	if (!read_frame(walk, python->frame, layout->minor >= 11))
		return PYTHON_CUT;
	code = FRAME_FIELD(__u64, frame_code);
	if (layout->minor < 11) {
		frame.instruction = FRAME_FIELD(__s32, frame_instruction);
		if (layout->minor == 10 && frame.instruction > 0)
			frame.instruction *= 2;
	} else {
		__u8 owner = FRAME_FIELD(__u8, frame_owner);

		frame.instruction =
			FRAME_FIELD(__u64, frame_instruction) - code - layout->code_instructions;
		if (owner == PYTHON_OWNED_BY_C_STACK)
			code = frame.instruction = 0;
		else if (layout->minor != 11 || !FRAME_FIELD(__u8, frame_is_entry))
			frame.flags = 0;
		if (owner == PYTHON_OWNED_BY_GENERATOR)
			frame.flags |= PYTHON_FRAME_GENERATOR;
	}
	python->frame = FRAME_FIELD(__u64, frame_previous);
	if (code) {
		python->code_address = code;
		frame.code = code_id(&python->process, code) ?: python_send_code(index);
		if (frame.code <= PYTHON_CODE_UNSENT)
			return frame.code == PYTHON_CODE_UNSENT ? PYTHON_LOST : PYTHON_CUT;
	}
	return add_frame(walk, &frame);
}

__noinline int python_walk(__u32 index, __u32 origin, __u32 expected)
{
	struct process_slot *process = slot_at(ORIGIN_SLOT(origin));
	struct scratch *scratch = scratch_at(index);
	struct walk *walk;
	int state = PYTHON_ON;

	if (!scratch || !process)
		return false;
	walk = &scratch->walk;
	walk->python.process = process->python;
	walk->python.origin = origin;
	if (!find_innermost_frame(scratch, index, expected))
		return true;
	walk->window_size = 0;
#pragma nounroll
	for (int depth = 0; depth < MAX_PYTHON_FRAMES && state == PYTHON_ON; depth++)
		state = python_walk_frame(index);
	walk->stack.python_truncated = state != PYTHON_DONE;
	walk->stack.key = hash_word(walk->stack.key, state);
	return state != PYTHON_LOST;
}

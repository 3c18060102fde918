/*
 * Sends a code object's name, file and line table when a frame first runs it: by the time that
 * user space looks, the object or the whole process may be gone.
 *
 * After that its address stands for it. CPython readily puts the next code object, and its strings
 * too, where the last ones lay, so only a probe on the destructor can tell when that ends.
 */
#include "bpf/python_code.bpf.h"
#include "bpf/scratch.bpf.h"

#define MAX_REFERENCES (1ULL << 32) /* immortal objects have just under that */

#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_COMPACT	    (1 << 5)
#define STRING_ASCII	    (1 << 6)

struct part_addresses {
	__u64 name, file, lines;
};

__noinline int python_code_freed(__u32 slot, __u64 address)
{
	struct process_slot *process = slot_at(slot);
	struct code_entry *set;
	__u64 key;

	if (!process)
		return 0;
	key = code_key(&process->python, address);
	set = code_set(key);
	for (int way = 0; set && way < CODE_WAYS; way++)
		if ((set[way].check ^ set[way].id) == key)
			set[way] = (struct code_entry){ 0 };
	return 0;
}

/* Adds up to a window of the target's memory to the id. False if it cannot be read. */
__noinline int python_hash_window(__u32 index, __u64 address, __u64 size)
{
	struct scratch *scratch = scratch_at(index);
	__u64 *words, hash;

	if (!scratch)
		return false;
	words = scratch->walk.window;
	if (size > STACK_WINDOW)
		size = STACK_WINDOW;
	words[(size - 1) / sizeof(*words) % (STACK_WINDOW / sizeof(*words))] = 0;
	if (bpf_probe_read_user(words, size, (void *)address))
		return false;
	hash = scratch->walk.python.code.id;
#pragma nounroll
	for (__u64 i = 0; i < STACK_WINDOW / sizeof(*words) && i * sizeof(*words) < size; i++)
		hash = hash_word(hash, words[i]);
	scratch->walk.python.code.id = hash;
	return true;
}

static __always_inline bool hash_memory(__u32 index, __u64 address, __u64 size, __u64 room)
{
#pragma nounroll
	for (__u64 done = 0; done < room && done < size; done += STACK_WINDOW)
		if (!python_hash_window(index, address + done, size - done))
			return false;
	return true;
}

/* These two return where the part's bytes lie. */

static __always_inline __u64 find_string(const struct python_layout *layout, __u64 object,
					 __u64 room, struct python_part *part)
{
	__u64 state = python_read(object + PYTHON_STRING_STATE);
	__u64 size = python_read(object + PYTHON_OBJECT_SIZE) * STRING_WIDTH(state);

	part->width = state & STRING_COMPACT ? STRING_WIDTH(state) : 0;
	part->size = size < room ? size : room;
	return object + (state & STRING_ASCII ? layout->ascii_text : layout->compact_text);
}

static __always_inline __u64 find_bytes(__u64 object, struct python_part *part)
{
	__u64 size = 0;
	long err = bpf_probe_read_user(&size, sizeof(size), (void *)object + PYTHON_OBJECT_SIZE);

	part->width = !err && size <= MAX_PYTHON_LINES;
	part->size = size;
	return object + PYTHON_BYTES_DATA;
}

static __always_inline void hash_part(__u32 index, struct python_code *code,
				      struct python_part *part, __u64 address, __u64 room)
{
	if (!part->width || !hash_memory(index, address, part->size, room))
		*part = (struct python_part){ 0 };
	code->id = hash_word(code->id, (__u64)part->width << 32 | part->size);
}

static __always_inline bool copy_part(void *to, __u64 room, __u64 from, __u64 size)
{
	barrier_var(size);
	return size <= room && (!size || bpf_probe_read_user(to, size, (void *)from) == 0);
}

static __always_inline bool send_code(const struct python_walk *python,
				      const struct part_addresses *at, __u64 room)
{
	const struct python_code *code = &python->code;
	struct python_code_record *record;

	/* In that ring, it is read before any stack that names it, raw or not. */
	record = bpf_ringbuf_reserve(&urgent_ring, sizeof(*record) + room, 0);
	if (!record)
		return false;
	fill_head(&record->head, RECORD_PYTHON_CODE, python->origin);
	record->code = *code;
	if (copy_part(record->name, MAX_PYTHON_NAME, at->name, code->name.size) &&
	    copy_part(record->file, MAX_PYTHON_FILE, at->file, code->file.size) &&
	    copy_part(record->lines, room, at->lines, code->lines.size)) {
		bpf_ringbuf_submit(record, 0);
		return true;
	}
	bpf_ringbuf_discard(record, 0);
	return false;
}

/* Not one whose destructor has begun, which would never be forgotten. */
static __always_inline bool is_live_code(const struct python_process *process, __u64 address)
{
	return python_read(address) - 1 < MAX_REFERENCES &&
	       python_read(python_read(address + PYTHON_OBJECT_TYPE) + PYTHON_TYPE_DESTRUCTOR) ==
		       process->code_destructor;
}

/* Entries never move: a copy could escape the destructor's probe. */
static __always_inline void remember_code(const struct python_walk *python)
{
	__u64 key = code_key(&python->process, python->code_address), id = python->code.id;
	struct code_entry *set = code_set(key);

	if (!set)
		return;
	set[(set[0].id ? bpf_get_prandom_u32() : 0) % CODE_WAYS] =
		(struct code_entry){ key ^ id, id };
}

__noinline __u64 python_send_code(__u32 index)
{
	struct scratch *scratch = scratch_at(index);
	const struct python_layout *layout;
	struct python_walk *python;
	struct python_code *code;
	struct part_addresses at;
	__u64 address;
	bool sent;

	if (!scratch)
		return PYTHON_CODE_UNREADABLE;
	python = &scratch->walk.python;
	address = python->code_address;
	if (!is_live_code(&python->process, address))
		return PYTHON_CODE_UNREADABLE;
	layout = &python->process.layout;
	code = &python->code;
	code->minor = layout->minor;
	code->first_line = python_read(address + layout->code_first_line);
	code->first_traceable =
		layout->code_first_traceable == PYTHON_NO_FIELD
			? -1
			: (__s32)python_read(address + layout->code_first_traceable);
	code->id = hash_word(hash_word(hash_word(0, code->minor), code->first_line),
			     code->first_traceable);
	at.name = find_string(layout, python_read(address + layout->code_name), MAX_PYTHON_NAME,
			      &code->name);
	at.file = find_string(layout, python_read(address + layout->code_file), MAX_PYTHON_FILE,
			      &code->file);
	at.lines = find_bytes(python_read(address + layout->code_lines), &code->lines);
	hash_part(index, code, &code->name, at.name, MAX_PYTHON_NAME);
	hash_part(index, code, &code->file, at.file, MAX_PYTHON_FILE);
	hash_part(index, code, &code->lines, at.lines, MAX_PYTHON_LINES);
	/* The window no longer holds frames. */
	scratch->walk.window_size = 0;
	/* A reservation's size must be a constant. */
	if (code->lines.size <= 1024)
		sent = send_code(python, &at, 1024);
	else if (code->lines.size <= 16384)
		sent = send_code(python, &at, 16384);
	else
		sent = send_code(python, &at, MAX_PYTHON_LINES);
	if (!sent)
		return PYTHON_CODE_UNSENT;
	remember_code(python);
	return code->id;
}

/* .eh_frame and its index, and the walk of a copied stack by the rules that they give. */
#include "elf/unwind_table.h"
#include "tests/fuzz/image.h"
#include "trace/raw_stack.h"

#define STACK_BASE	  0x80000
#define STACK_WORDS_TAKEN (STACK_PAGE / sizeof(uint64_t))

static void check_rule(struct elf_file *file, uint64_t address)
{
	struct unwind_rule rule = unwind_table_rule(file, address);
	struct code_extent extent;

	require(!(rule.flags & UNWIND_UNKNOWN) || rule.flags == UNWIND_UNKNOWN);
	require(!(rule.flags & UNWIND_RA_IN_LR) || elf_file_machine(file) == EM_AARCH64);
	require(!(rule.flags & UNWIND_FP_SAVED) || !(rule.flags & UNWIND_FP_LOST));
	if (unwind_table_extent(file, address, &extent))
		require(address - extent.address < extent.size);
}

/* Two bytes: mostly an address in the code or in the stack. */
static uint64_t take_word(struct input *input)
{
	uint8_t kind = take_byte(input) % 4;

	if (kind == 0)
		return IMAGE_TEXT_ADDRESS + take_byte(input);
	return kind == 1 ? STACK_BASE + 8 * take_byte(input) : take_number(input);
}

static struct raw_stack_record *take_stack(struct input *input)
{
	struct raw_stack_record *raw = xcalloc(1, sizeof(*raw) + STACK_PAGE);
	uint8_t flags = take_byte(input);

	raw->base = STACK_BASE;
	raw->pages = 1;
	raw->missing_pages = flags == UINT8_MAX;
	raw->walked.depth = flags & 1 ? MAX_FRAMES - 2 : 0;
	raw->walked.python_depth = flags & 2 ? MAX_PYTHON_FRAMES : 0;
	raw->walked.truncated = true;
	raw->cursor.pc = take_word(input);
	raw->cursor.sp = take_word(input);
	raw->cursor.fp = take_word(input);
	raw->cursor.lr = take_word(input);
	raw->returns.trampoline = take_word(input);
	raw->returns.calls[0].entry_sp = take_word(input);
	raw->returns.calls[0].address = take_word(input);
	for (size_t i = 0; input->size && i < STACK_WORDS_TAKEN; i++)
		((uint64_t *)raw->bytes)[i] = take_word(input);
	return raw;
}

static void check_walk(const struct image *image, struct raw_stack_record *raw)
{
	/* Too large to clear for each run; a new generation finds nothing in it. */
	static struct rule_set rules[1 << RULE_SET_BITS];
	static uint64_t generation;
	struct mapping text = { IMAGE_TEXT_ADDRESS, IMAGE_TEXT_ADDRESS + 256, .inode = 1 };
	struct module module = { .elf = image->file };
	struct code_map *code = code_map_new();
	struct stack_record first, again;

	elf_file_offset_of(image->file, text.start, &text.offset);
	code_map_add(code, &text, &module, 0);
	raw->walked.generation = ++generation;
	raw_stack_unwind(raw, code, rules, &first);
	require(first.depth >= raw->walked.depth && first.depth <= MAX_FRAMES);
	/* Now by cached rules, as the probes would. */
	raw_stack_unwind(raw, code, rules, &again);
	require(!memcmp(&first, &again,
			offsetof(struct stack_record, frames[STACK_WORDS(&first)])));
	code_map_free(code);
}

static void run(struct input input)
{
	struct image image = image_take(&input);
	struct raw_stack_record *raw = take_stack(&input);

	check_rule(image.file, raw->cursor.pc);
	check_rule(image.file, raw->cursor.lr);
	check_walk(&image, raw);
	free(raw);
	elf_file_close(image.file);
}

static void finish_seed(FILE *seed)
{
	static const uint8_t words[][2] = {
		{ 0, 21 }, { 1, 0 },  { 1, 0 },	 { 0, 41 },	      /* the cursor */
		{ 2, 7 },  { 1, 3 },  { 0, 38 },		      /* a pending return */
		{ 1, 2 },  { 0, 18 }, { 1, 6 },	 { 2, 7 },  { 0, 1 }, /* the stack */
		{ 1, 8 },  { 1, 9 },  { 0, 47 }, { 0, 53 }, { 0, 27 },
	};

	fputc(0, seed);
	fwrite(words, sizeof(words), 1, seed);
}

static void write_seeds(void)
{
	image_write_seeds(finish_seed);
}

const struct target unwind_target = { "unwind", run, write_seeds };

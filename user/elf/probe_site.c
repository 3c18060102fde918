/*
 * A breakpoint in the middle of an instruction corrupts the target. So an address is used only if
 * two methods agree that an instruction starts there: decoding straight through from the start of
 * a function, and following the flow of control from the entry.
 */
#include "elf/probe_site.h"

#include <errno.h>

#include "base/containers.h"
#include "base/units.h"
#include "elf/instruction.h"
#include "elf/plt.h"
#include "elf/unwind_table.h"

#define MAX_CODE_BYTES (256 * KIB)
#define MAX_PARTS      128
#define MAX_STUBS      64

/* The function, one of its cold parts, or a function that it tail-calls. */
struct part {
	struct code_extent extent;
	struct instruction *code;
	bool *reached;
};

struct walk {
	struct elf_file *file;
	const struct elf_function *function;
	struct part *parts;
	uint64_t code_bytes;
	int stubs;
	uint64_t *pending;
	uint64_t *returns;
	bool incomplete;
};

static void walk_free(struct walk *walk)
{
	array_for_each(part, walk->parts) {
		arrfree(part->code);
		free(part->reached);
	}
	arrfree(walk->parts);
	arrfree(walk->pending);
	arrfree(walk->returns);
}

static bool find_extent(const struct walk *walk, uint64_t address, struct code_extent *extent)
{
	if (unwind_table_extent(walk->file, address, extent))
		return true;
	*extent = (struct code_extent){ walk->function->address, walk->function->size, false };
	return code_extent_has(extent, address);
}

/* The part that holds address, valid until the next call; NULL if its bounds are unknown. */
static struct part *part_at(struct walk *walk, uint64_t address)
{
	struct part part = {};
	uint8_t *bytes;

	array_for_each(known, walk->parts)
		if (code_extent_has(&known->extent, address))
			return known;
	if (arrlen(walk->parts) == MAX_PARTS || plt_contains(walk->file, address) ||
	    !find_extent(walk, address, &part.extent) ||
	    part.extent.size > MAX_CODE_BYTES - walk->code_bytes)
		return NULL;

	walk->code_bytes += part.extent.size;
	bytes = xrealloc(NULL, part.extent.size);
	if (elf_file_read(walk->file, part.extent.address, bytes, part.extent.size))
		part.code = instructions_decode(elf_file_machine(walk->file), bytes,
						part.extent.size, part.extent.address);
	free(bytes);
	part.reached = xcalloc(arrlenu(part.code), sizeof(*part.reached));
	arrput(walk->parts, part);
	return &arrlast(walk->parts);
}

static bool is_fully_decoded(const struct part *part)
{
	return part->code && !code_extent_has(&part->extent, arrlast(part->code).address +
								     arrlast(part->code).size);
}

static int compare_address(const void *key, const void *element)
{
	const struct instruction *instruction = element;
	uint64_t address = *(const uint64_t *)key;

	if (instruction->locked && address == instruction->address + 1)
		return 0;
	return COMPARE(address, instruction->address);
}

static const struct instruction *instruction_at(const struct part *part, uint64_t address)
{
	if (!part || !part->code)
		return NULL;
	return bsearch(&address, part->code, arrlenu(part->code), sizeof(*part->code),
		       compare_address);
}

static bool jumps(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

/* The lowest address past the entry that part jumps to, if that is below limit. */
static uint64_t first_target(const struct part *part, uint64_t entry, uint64_t limit)
{
	if (!part || !is_fully_decoded(part))
		return entry;
	array_for_each(instruction, part->code)
		if (jumps(instruction) && instruction->target > entry)
			limit = MIN(limit, instruction->target);
	return limit;
}

/*
 * Code from the entry up to the result runs at most once a call. This looks at the function and at
 * what it jumps to, cold parts among them. A jump table is taken not to lead into a prologue.
 */
static uint64_t end_of_prologue(struct walk *walk, const struct part *body)
{
	uint64_t entry = walk->function->address, end = UINT64_MAX;

	array_for_each(instruction, body->code)
		if (jumps(instruction) && !code_extent_has(&body->extent, instruction->target) &&
		    !plt_contains(walk->file, instruction->target) &&
		    !part_at(walk, instruction->target))
			return entry;
	array_for_each(part, walk->parts)
		end = first_target(part, entry, end);
	return end;
}

static const struct instruction *find_site(const struct instruction *at,
					   const struct instruction *end, uint64_t limit,
					   uint16_t needed, bool may_skip_null_argument)
{
	const struct instruction *site = NULL;

	for (; at < end && at->address < limit; at++) {
		if (at->emulated)
			site = at;
		/* A site past the test spares free(NULL) its trap. */
		if (may_skip_null_argument && at->skips_if_null)
			continue;
		if (at->emulated || at->changes & needed ||
		    (at->flow != FLOW_NEXT && at->flow != FLOW_PADDING))
			break;
	}
	return site;
}

struct probe_site probe_site_choose_reading(struct elf_file *file,
					    const struct elf_function *function,
					    unsigned int arguments, bool may_skip_null_argument)
{
	unsigned int kept = MIN(MAX(arguments, may_skip_null_argument), MAX_ARGUMENT_REGISTERS);
	uint16_t needed = CHANGES_ARGUMENTS(kept) | CHANGES_FRAME;
	struct walk walk = { .file = file, .function = function };
	struct probe_site site = { .address = function->address };
	const struct part *found = part_at(&walk, function->address);
	const struct instruction *entry = instruction_at(found, function->address), *best;

	if (entry) {
		const struct part body = *found;

		site.emulated = entry->emulated;
		if (!entry->emulated || entry->skips_if_null) {
			best = find_site(entry, body.code + arrlen(body.code),
					 end_of_prologue(&walk, &body), needed,
					 may_skip_null_argument);
			if (best)
				site = (struct probe_site){ best->address, true };
		}
	}
	walk_free(&walk);
	return site;
}

/* Follows the straight line of code from index, and queues where it branches to. */
static void follow(struct walk *walk, struct part *part, ptrdiff_t index)
{
	bool after_call = false, is_padding = true;

	for (; index < arrlen(part->code); index++) {
		const struct instruction *at = &part->code[index];

		if (part->reached[index])
			return;
		part->reached[index] = true;
		if (jumps(at))
			arrput(walk->pending, at->target);
		if (at->flow == FLOW_RETURN)
			arrput(walk->returns, at->address);
		/* A call into the middle of a function is a retpoline: an indirect jump. */
		if (at->flow == FLOW_LEAVE ||
		    (at->flow == FLOW_CALL && at->target != part->extent.address &&
		     code_extent_has(&part->extent, at->target)))
			walk->incomplete = true;
		if (at->flow == FLOW_JUMP || at->flow == FLOW_RETURN || at->flow == FLOW_TRAP ||
		    at->flow == FLOW_LEAVE)
			return;
		if (at->flow != FLOW_PADDING) {
			after_call = at->flow == FLOW_CALL;
			is_padding = false;
		}
	}
	/* A call with nothing after it does not return. Anything else runs on, out of sight. */
	if (!is_fully_decoded(part) || !(after_call || is_padding))
		walk->incomplete = true;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t *probe_site_plt_jumps(struct elf_file *file, const struct elf_function *function)
{
	struct walk walk = { .file = file, .function = function };
	const struct part *body = part_at(&walk, function->address);
	uint64_t *addresses = NULL, own;

	array_for_each(at, body ? body->code : NULL)
		if (at->flow == FLOW_JUMP && plt_contains(file, at->target) &&
		    !plt_own_target(file, at->target, &own))
			arrput(addresses, at->address);
	walk_free(&walk);
	return addresses;
}

int probe_site_returns(struct elf_file *file, const struct elf_function *function,
		       uint64_t **addresses)
{
	struct walk walk = { .file = file, .function = function };

	arrput(walk.pending, function->address);
	while (arrlen(walk.pending)) {
		uint64_t address = arrpop(walk.pending);
		struct part *part = part_at(&walk, address);
		const struct instruction *start = instruction_at(part, address);

		if (!part && plt_contains(file, address) && walk.stubs++ < MAX_STUBS &&
		    plt_own_target(file, address, &address)) {
			arrput(walk.pending, address);
			continue;
		}
		if (!start) {
			walk.incomplete = true;
			continue;
		}
		follow(&walk, part, start - part->code);
		/* A catch block can return too. Compilers, which write these, put no data in code.
		 */
		if (part->extent.has_handlers && is_fully_decoded(part))
			for (ptrdiff_t i = 0; i < arrlen(part->code); i++)
				follow(&walk, part, i);
		else if (part->extent.has_handlers)
			walk.incomplete = true;
		part->extent.has_handlers = false;
	}
	/* A symbol's bounds may overlap .eh_frame's, so that a return is found twice. */
	array_sort(walk.returns, compare_addresses);
	*addresses = NULL;
	array_for_each(address, walk.returns)
		if (address == walk.returns || address[0] != address[-1])
			arrput(*addresses, *address);
	walk_free(&walk);
	return walk.incomplete ? -ENOTSUP : 0;
}

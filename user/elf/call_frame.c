/* DWARF 5, section 6.4, and "Exception Frames" in the Linux Standard Base. */
#include "elf/call_frame.h"

#include <dwarf.h>
#include <string.h>

#include "base/containers.h"
#include "base/units.h"

#define MAX_ENTRY_BYTES (256 * KIB)
#define MAX_REMEMBERED	16 /* compilers need one */
#define OPERAND_MASK	0x3f
#define FORMAT_MASK	0x0f

/* Past its end, every read gives 0 and sets `failed`. */
struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

/* A CIE or an FDE, without its length. */
struct entry {
	uint8_t *bytes;
	uint64_t address; /* of bytes[0] */
	struct cursor rest;
};

struct machine {
	struct call_frame *frame;
	unsigned int fp, sp;
	uint64_t code_scale, data_scale;
	uint8_t encoding; /* of code addresses */
	bool has_augmentation_data;

	uint64_t location;
	struct frame_places initial;
	struct frame_places remembered[MAX_REMEMBERED];
	size_t depth;
};

static uint64_t fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
	return 0;
}

static struct cursor take_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start;

	if (size > (uint64_t)(cursor->end - cursor->at))
		size = fail(cursor);
	start = cursor->at;
	cursor->at += size;
	return (struct cursor){ start, cursor->at, cursor->failed };
}

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
	struct cursor bytes = take_bytes(cursor, size);
	uint64_t value = 0;

	memcpy(&value, bytes.at, bytes.end - bytes.at);
	return value;
}

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed && byte & 0x40 ? value | UINT64_MAX << shift << 7 : value;
	}
	return fail(cursor);
}

static uint64_t take_unsigned(struct cursor *cursor)
{
	return take_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on it wraps. */
static uint64_t take_signed(struct cursor *cursor)
{
	return take_leb128(cursor, true);
}

static struct cursor take_block(struct cursor *cursor)
{
	return take_bytes(cursor, take_unsigned(cursor));
}

static uint64_t take_encoded(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
		return take_fixed(cursor, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)take_fixed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return take_fixed(cursor, 8);
	default:
		return fail(cursor);
	}
}

static uint64_t take_code_address(struct entry *entry, uint8_t encoding)
{
	uint64_t here = entry->address + (entry->rest.at - entry->bytes);

	if (encoding & ~(FORMAT_MASK | DW_EH_PE_pcrel))
		return fail(&entry->rest);
	return (encoding & DW_EH_PE_pcrel ? here : 0) + take_encoded(&entry->rest, encoding);
}

/* A register plus an offset, which signal frames and realigned stacks follow with a load. */
static struct place take_expression(struct cursor *cursor, bool is_cfa)
{
	struct cursor ops = take_block(cursor);
	uint8_t op = take_fixed(&ops, 1);
	struct place place = { .kind = is_cfa ? PLACE_IS_REGISTER : PLACE_FROM_REGISTER };

	if (op >= DW_OP_breg0 && op <= DW_OP_breg31)
		place.base = op - DW_OP_breg0;
	else
		place.base = op == DW_OP_bregx ? take_unsigned(&ops) : fail(&ops);
	place.offset = take_signed(&ops);
	if (is_cfa && ops.at < ops.end && *ops.at == DW_OP_deref) {
		place.kind = PLACE_FROM_REGISTER;
		ops.at++;
	}
	return ops.failed || ops.at < ops.end ? (struct place){ .kind = PLACE_ELSEWHERE } : place;
}

/* NULL for a register that no rule names. */
static struct place *place_of(const struct machine *machine, struct frame_places *places,
			      uint64_t number)
{
	if (number == machine->frame->ra_register)
		return &places->ra;
	if (number == machine->fp)
		return &places->fp;
	return number == machine->sp ? &places->sp : NULL;
}

/* The instructions that move one register. Any other fails. */
static void move_register(struct machine *machine, struct cursor *cursor, uint8_t op,
			  uint64_t number)
{
	struct place *place = place_of(machine, &machine->frame->places, number);
	struct place moved = { .kind = PLACE_FROM_CFA };

	switch (op) {
	case DW_CFA_offset_extended:
		moved.offset = take_unsigned(cursor) * machine->data_scale;
		break;
	case DW_CFA_offset_extended_sf:
		moved.offset = take_signed(cursor) * machine->data_scale;
		break;
	case DW_CFA_GNU_negative_offset_extended:
		moved.offset = -take_unsigned(cursor) * machine->data_scale;
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		moved.kind = take_unsigned(cursor) ? PLACE_ELSEWHERE : PLACE_IS_CFA;
		break;
	case DW_CFA_restore_extended:
		if (place)
			moved = *place_of(machine, &machine->initial, number);
		break;
	case DW_CFA_undefined:
		moved.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		moved.kind = PLACE_UNCHANGED;
		break;
	case DW_CFA_register:
		moved.kind = take_unsigned(cursor) == number ? PLACE_UNCHANGED : PLACE_ELSEWHERE;
		break;
	case DW_CFA_expression:
		moved = take_expression(cursor, false);
		break;
	case DW_CFA_val_expression:
		take_block(cursor);
		moved.kind = PLACE_ELSEWHERE;
		break;
	default:
		fail(cursor);
	}
	if (place)
		*place = moved;
}

static void execute(struct machine *machine, struct entry *entry, uint8_t op)
{
	struct frame_places *places = &machine->frame->places;
	struct cursor *cursor = &entry->rest;

	switch (op) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
		machine->location += (op & OPERAND_MASK) * machine->code_scale;
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		machine->location +=
			take_fixed(cursor, 1 << (op - DW_CFA_advance_loc1)) * machine->code_scale;
		break;
	case DW_CFA_set_loc:
		machine->location = take_code_address(entry, machine->encoding);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		places->cfa.kind = PLACE_IS_REGISTER;
		places->cfa.base = take_unsigned(cursor);
		/* fall through */
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		places->cfa.offset = op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset
					     ? take_unsigned(cursor)
					     : take_signed(cursor) * machine->data_scale;
		if (places->cfa.kind != PLACE_IS_REGISTER)
			fail(cursor);
		break;
	case DW_CFA_def_cfa_register:
		places->cfa.base = take_unsigned(cursor);
		if (places->cfa.kind != PLACE_IS_REGISTER)
			fail(cursor);
		break;
	case DW_CFA_def_cfa_expression:
		places->cfa = take_expression(cursor, true);
		break;
	case DW_CFA_remember_state:
		if (machine->depth < MAX_REMEMBERED)
			machine->remembered[machine->depth++] = *places;
		else
			fail(cursor);
		break;
	case DW_CFA_restore_state:
		if (machine->depth)
			*places = machine->remembered[--machine->depth];
		else
			fail(cursor);
		break;
	case DW_CFA_GNU_args_size:
		take_unsigned(cursor);
		break;
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every signature */
	case DW_CFA_nop:
		break;
	case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
		move_register(machine, cursor, DW_CFA_offset_extended, op & OPERAND_MASK);
		break;
	case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
		move_register(machine, cursor, DW_CFA_restore_extended, op & OPERAND_MASK);
		break;
	default:
		move_register(machine, cursor, op, take_unsigned(cursor));
	}
}

static bool run_until(struct machine *machine, struct entry *entry, uint64_t address)
{
	while (entry->rest.at < entry->rest.end && machine->location <= address)
		execute(machine, entry, *entry->rest.at++);
	return !entry->rest.failed;
}

static bool read_augmentation(struct machine *machine, const char *letters, struct cursor data)
{
	for (; *letters; letters++) {
		if (*letters == 'R') {
			machine->encoding = take_fixed(&data, 1);
		} else if (*letters == 'P') {
			take_encoded(&data, take_fixed(&data, 1));
		} else if (*letters == 'L') {
			machine->frame->has_handlers = true;
			take_fixed(&data, 1);
		} else if (*letters == 'S') {
			machine->frame->is_signal = true;
		} else if (!strchr("BG", *letters)) { /* arm64's second key, and its memory tags */
			return false;
		}
	}
	return !data.failed;
}

static bool run_cie(struct machine *machine, struct entry *cie)
{
	struct cursor *cursor = &cie->rest;
	uint32_t id = take_fixed(cursor, sizeof(id));
	uint8_t version = take_fixed(cursor, sizeof(version));
	const char *augmentation = (const char *)cursor->at;

	take_bytes(cursor, strnlen(augmentation, cursor->end - cursor->at) + 1);
	machine->code_scale = take_unsigned(cursor);
	machine->data_scale = take_signed(cursor);
	machine->frame->ra_register = version == 1 ? take_fixed(cursor, 1) : take_unsigned(cursor);
	if (cursor->failed || id || (version != 1 && version != 3))
		return false;
	machine->has_augmentation_data = *augmentation;
	if (*augmentation && (*augmentation != 'z' ||
			      !read_augmentation(machine, augmentation + 1, take_block(cursor))))
		return false;
	if (!run_until(machine, cie, UINT64_MAX))
		return false;
	machine->initial = machine->frame->places;
	return true;
}

static bool run_fde(struct machine *machine, struct entry *fde, uint64_t address)
{
	struct call_frame *frame = machine->frame;

	machine->location = frame->address = take_code_address(fde, machine->encoding);
	frame->size = take_encoded(&fde->rest, machine->encoding);
	if (machine->has_augmentation_data)
		take_block(&fde->rest);
	return address >= frame->address && address - frame->address < frame->size &&
	       run_until(machine, fde, address);
}

static bool load(const struct elf_file *file, uint64_t address, struct entry *entry)
{
	uint32_t length;

	if (!elf_file_read(file, address, &length, sizeof(length)) || length > MAX_ENTRY_BYTES)
		return false;
	entry->bytes = xrealloc(NULL, length);
	entry->address = address + sizeof(length);
	entry->rest = (struct cursor){ entry->bytes, .end = entry->bytes + length };
	return elf_file_read(file, entry->address, entry->bytes, length);
}

bool call_frame_read(struct elf_file *file, uint64_t address, unsigned int fp, unsigned int sp,
		     struct call_frame *frame)
{
	struct machine machine = { frame, fp, .sp = sp };
	struct entry fde = { 0 }, cie = { 0 };
	uint64_t fde_address;
	bool found;

	*frame = (struct call_frame){ .places = { .cfa.kind = PLACE_UNDEFINED,
						  .sp.kind = PLACE_IS_CFA } };
	/* An FDE begins with how far before it its CIE lies. */
	found = elf_file_find_fde(file, address, &fde_address) && load(file, fde_address, &fde) &&
		load(file, fde.address - take_fixed(&fde.rest, sizeof(uint32_t)), &cie) &&
		run_cie(&machine, &cie) && run_fde(&machine, &fde, address);
	free(cie.bytes);
	free(fde.bytes);
	return found;
}

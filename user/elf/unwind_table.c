/*
 * libdw interprets the call frame instructions, but it wants all of .eh_frame in memory: ten
 * megabytes for libtorch_cpu. So it is shown a made-up ELF file that holds one entry.
 */
#include "elf/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/containers.h"
#include "base/units.h"

#define MAX_ENTRY_BYTES (256 * KIB)
#define SECTION_NAMES	"\0.eh_frame"

struct architecture {
	int machine;
	int sp, fp; /* DWARF's numbers */
	bool has_lr;
	/* A call of rt_sigreturn, and the way through the kernel's struct rt_sigframe. */
	const char *sigreturn;
	size_t sigreturn_size;
	struct unwind_rule signal_rule;
};

#define SIGNAL_FLAGS                                                                \
	(UNWIND_SIGNAL | UNWIND_CFA_DEREF | UNWIND_RA_FROM_BASE | UNWIND_FP_SAVED | \
	 UNWIND_FP_FROM_BASE)

static const struct architecture architectures[] = {
	{
		.machine = EM_X86_64,
		.sp = 7,
		.fp = 6,
		.sigreturn = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", /* mov $15, %rax; syscall */
		.sigreturn_size = 9,
		.signal_rule = { 160, 168, 120, SIGNAL_FLAGS },
	},
	{
		.machine = EM_AARCH64,
		.sp = 31,
		.fp = 29,
		.has_lr = true,
		.sigreturn = "\x68\x11\x80\xd2\x01\0\0\xd4", /* mov x8, #139; svc #0 */
		.sigreturn_size = 8,
		.signal_rule = { 560, 568, 544, SIGNAL_FLAGS },
	},
};

static const struct unwind_rule unknown_rule = { .flags = UNWIND_UNKNOWN };

struct fde_header {
	uint32_t length; /* of what follows it */
	uint32_t cie;	 /* how far before this field the CIE starts */
	/* If encoded in the usual way: */
	int32_t code; /* counts from this field */
	int32_t code_size;
};

struct cie_header {
	uint32_t length;
	uint32_t id;
	uint8_t version;
	char augmentation[7];
};

struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
	uint8_t eh_frame[]; /* the CIE, the FDE and a terminator */
};

/* The state of the frame at one address, and what keeps it alive. */
struct frame {
	uint64_t fde_address;
	struct fde_header fde;
	struct cie_header cie;
	struct image *image;
	Elf *elf;
	Dwarf_CFI *cfi;
	Dwarf_Frame *state;
};

static void describe_image(struct image *image, int machine, uint64_t address, size_t size)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct image, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(image->sections),
		.e_shstrndx = 1,
	};
	image->sections[1] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(image->names),
	};
	image->sections[2] = (Elf64_Shdr){
		.sh_name = 1,
		.sh_type = SHT_PROGBITS,
		.sh_addr = address,
		.sh_offset = offsetof(struct image, eh_frame),
		.sh_size = size,
	};
	memcpy(image->names, SECTION_NAMES, sizeof(SECTION_NAMES));
}

/* The FDE keeps its address, from which its pointers count, and the CIE moves up to it. */
static bool open_image(struct frame *frame, const struct elf_file *file)
{
	size_t cie_size, fde_size, size;
	uint64_t cie_address;
	uint32_t distance;
	uint8_t *fde;

	if (!elf_file_read(file, frame->fde_address, &frame->fde, sizeof(frame->fde)))
		return false;
	cie_address = frame->fde_address + offsetof(struct fde_header, cie) - frame->fde.cie;
	if (!elf_file_read(file, cie_address, &frame->cie, sizeof(frame->cie)) || frame->cie.id)
		return false;
	cie_size = sizeof(frame->cie.length) + frame->cie.length;
	fde_size = sizeof(frame->fde.length) + frame->fde.length;
	if (fde_size < sizeof(frame->fde) || cie_size + fde_size > MAX_ENTRY_BYTES)
		return false;

	size = cie_size + fde_size + sizeof(uint32_t);
	frame->image = xcalloc(1, sizeof(*frame->image) + size);
	fde = frame->image->eh_frame + cie_size;
	if (!elf_file_read(file, cie_address, frame->image->eh_frame, cie_size) ||
	    !elf_file_read(file, frame->fde_address, fde, fde_size))
		return false;
	distance = cie_size + offsetof(struct fde_header, cie);
	memcpy(fde + offsetof(struct fde_header, cie), &distance, sizeof(distance));
	describe_image(frame->image, elf_file_machine(file), frame->fde_address - cie_size, size);

	elf_version(EV_CURRENT);
	frame->elf = elf_memory((char *)frame->image, sizeof(*frame->image) + size);
	return frame->elf;
}

/* The frame must be closed whatever the result. */
static bool frame_open(struct frame *frame, struct elf_file *file, uint64_t address)
{
	*frame = (struct frame){};
	if (!elf_file_find_fde(file, address, &frame->fde_address) || !open_image(frame, file))
		return false;
	frame->cfi = dwarf_getcfi_elf(frame->elf);
	return frame->cfi && dwarf_cfi_addrframe(frame->cfi, address, &frame->state) == 0;
}

static void frame_close(struct frame *frame)
{
	free(frame->state);
	dwarf_cfi_end(frame->cfi);
	elf_end(frame->elf);
	free(frame->image);
}

static bool narrow(Dwarf_Word value, int32_t *offset)
{
	*offset = (int32_t)value;
	return *offset == (int64_t)value;
}

/* The register to which op adds an offset, or -1. */
static int base_register(const Dwarf_Op *op, int32_t *offset)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 && narrow(op->number, offset))
		return op->atom - DW_OP_breg0;
	if (op->atom == DW_OP_bregx && op->number < 32 && narrow(op->number2, offset))
		return op->number;
	return -1;
}

enum place {
	PLACE_ELSEWHERE,
	PLACE_UNDEFINED,
	PLACE_UNCHANGED,
	PLACE_IS_CFA,
	PLACE_FROM_CFA,
	PLACE_FROM_BASE,
};

/* Where the caller's value of a register is. */
static enum place place_of(Dwarf_Frame *state, int number, int base, int32_t *offset)
{
	Dwarf_Op storage[3], *ops;
	int32_t from_base = 0;
	size_t count;

	if (dwarf_frame_register(state, number, storage, &ops, &count))
		return PLACE_ELSEWHERE;
	if (count == 0)
		return ops ? PLACE_UNDEFINED : PLACE_UNCHANGED;
	/* libdw starts every location in memory with the CFA, used or not. */
	if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return PLACE_ELSEWHERE;
	if (count == 1)
		return PLACE_FROM_CFA;
	if (ops[1].atom == DW_OP_stack_value)
		return PLACE_IS_CFA;
	if (ops[1].atom == DW_OP_plus_uconst)
		return narrow(ops[1].number, offset) ? PLACE_FROM_CFA : PLACE_ELSEWHERE;
	if (base_register(&ops[1], &from_base) != base)
		return PLACE_ELSEWHERE;
	*offset = from_base;
	return PLACE_FROM_BASE;
}

/* Returns the base register, or -1. */
static int translate_cfa(Dwarf_Frame *state, const struct architecture *arch,
			 struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	int base;

	if (dwarf_frame_cfa(state, &ops, &count) || count == 0)
		return -1;
	if (count == 2 && ops[1].atom == DW_OP_deref)
		rule->flags |= UNWIND_CFA_DEREF;
	else if (count != 1)
		return -1;
	base = base_register(ops, &rule->cfa_offset);
	if (base == arch->fp)
		rule->flags |= UNWIND_BASE_FP;
	return base == arch->fp || base == arch->sp ? base : -1;
}

static struct unwind_rule translate(Dwarf_Frame *state, const struct architecture *arch)
{
	struct unwind_rule rule = {};
	int base = translate_cfa(state, arch, &rule);
	bool is_signal = false;
	int ra_number = dwarf_frame_info(state, NULL, NULL, &is_signal);
	enum place ra = place_of(state, ra_number, base, &rule.ra_offset);
	enum place fp = place_of(state, arch->fp, base, &rule.fp_offset);
	enum place sp = place_of(state, arch->sp, base, &(int32_t){ 0 });

	if (ra == PLACE_UNDEFINED)
		return (struct unwind_rule){ .flags = UNWIND_OUTERMOST };
	/* longjmp and its like return to another stack than the one at the CFA. */
	if (base < 0 || (sp != PLACE_IS_CFA && !is_signal))
		return unknown_rule;
	if (is_signal)
		rule.flags |= UNWIND_SIGNAL;

	if (ra == PLACE_FROM_BASE)
		rule.flags |= UNWIND_RA_FROM_BASE;
	else if (ra == PLACE_UNCHANGED && arch->has_lr && ra_number == arch->fp + 1)
		rule.flags |= UNWIND_RA_IN_LR;
	else if (ra != PLACE_FROM_CFA)
		return unknown_rule;

	if (fp == PLACE_FROM_BASE)
		rule.flags |= UNWIND_FP_SAVED | UNWIND_FP_FROM_BASE;
	else if (fp == PLACE_FROM_CFA)
		rule.flags |= UNWIND_FP_SAVED;
	else if (fp != PLACE_UNCHANGED)
		rule.flags |= UNWIND_FP_LOST;
	return rule;
}

/* musl's signal trampoline has no entry, nor has the one in arm64's vDSO. */
static bool is_sigreturn(const struct elf_file *file, const struct architecture *arch,
			 uint64_t address)
{
	char code[16];

	return elf_file_read(file, address, code, arch->sigreturn_size) &&
	       memcmp(code, arch->sigreturn, arch->sigreturn_size) == 0;
}

/* Go has no .eh_frame, but keeps frame pointers. */
static const struct unwind_rule go_rule = { 16, -8, -16, UNWIND_BASE_FP | UNWIND_FP_SAVED };

struct unwind_rule unwind_table_rule(struct elf_file *file, uint64_t address)
{
	struct unwind_rule rule = unknown_rule;
	struct frame frame;

	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		const struct architecture *arch = &architectures[i];

		if (arch->machine != elf_file_machine(file))
			continue;
		if (frame_open(&frame, file, address))
			rule = translate(frame.state, arch);
		else if (is_sigreturn(file, arch, address + 1))
			rule = arch->signal_rule;
		else if (arch->machine == EM_X86_64 && elf_file_is_go(file))
			rule = go_rule;
		frame_close(&frame);
	}
	return rule;
}

bool unwind_table_extent(struct elf_file *file, uint64_t address, struct code_extent *extent)
{
	struct frame frame;
	bool found = frame_open(&frame, file, address);
	const char *augmentation = frame.cie.augmentation;
	bool is_signal = false;

	/* A signal trampoline's entry starts a byte early, in the middle of an instruction. */
	if (found)
		dwarf_frame_info(frame.state, NULL, NULL, &is_signal);
	/* libdw does not tell the bounds. Read in the wrong encoding, they miss address. */
	*extent = (struct code_extent){
		.address = frame.fde_address + offsetof(struct fde_header, code) + frame.fde.code,
		.size = MAX(frame.fde.code_size, 0),
		.has_handlers = memchr(augmentation, 'L',
				       strnlen(augmentation, sizeof(frame.cie.augmentation))),
	};
	frame_close(&frame);
	return found && !is_signal && address - extent->address < extent->size;
}

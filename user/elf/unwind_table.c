#include "elf/unwind_table.h"

#include <string.h>

#include "base/containers.h"
#include "elf/call_frame.h"

struct architecture {
	int machine;
	unsigned int sp, fp; /* DWARF's numbers */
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

/* Whether a rule can name the word at this place, and if so whether it counts from the base. */
static bool is_saved(const struct place *place, uint64_t base, int32_t *offset, bool *from_base)
{
	*from_base = place->kind == PLACE_FROM_REGISTER;
	if (!(*from_base ? place->base == base : place->kind == PLACE_FROM_CFA) ||
	    place->offset != (int32_t)place->offset)
		return false;
	*offset = place->offset;
	return true;
}

static struct unwind_rule translate(const struct call_frame *frame, const struct architecture *arch)
{
	const struct frame_places *places = &frame->places;
	const struct place *cfa = &places->cfa;
	struct unwind_rule rule = { .cfa_offset = cfa->offset };
	bool from_base;

	if (places->ra.kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .flags = UNWIND_OUTERMOST };
	if ((cfa->kind != PLACE_IS_REGISTER && cfa->kind != PLACE_FROM_REGISTER) ||
	    (cfa->base != arch->sp && cfa->base != arch->fp) || rule.cfa_offset != cfa->offset)
		return unknown_rule;
	/* longjmp and its like return to another stack than the one at the CFA. */
	if (places->sp.kind != PLACE_IS_CFA && !frame->is_signal)
		return unknown_rule;
	rule.flags = (cfa->base == arch->fp ? UNWIND_BASE_FP : 0) |
		     (cfa->kind == PLACE_FROM_REGISTER ? UNWIND_CFA_DEREF : 0) |
		     (frame->is_signal ? UNWIND_SIGNAL : 0);

	if (is_saved(&places->ra, cfa->base, &rule.ra_offset, &from_base))
		rule.flags |= from_base ? UNWIND_RA_FROM_BASE : 0;
	else if (places->ra.kind == PLACE_UNCHANGED && arch->has_lr &&
		 frame->ra_register == arch->fp + 1)
		rule.flags |= UNWIND_RA_IN_LR;
	else
		return unknown_rule;

	if (is_saved(&places->fp, cfa->base, &rule.fp_offset, &from_base))
		rule.flags |= UNWIND_FP_SAVED | (from_base ? UNWIND_FP_FROM_BASE : 0);
	else if (places->fp.kind != PLACE_UNCHANGED)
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

static const struct architecture *architecture_of(const struct elf_file *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i].machine == elf_file_machine(file))
			return &architectures[i];
	return NULL;
}

struct unwind_rule unwind_table_rule(struct elf_file *file, uint64_t address)
{
	const struct architecture *arch = architecture_of(file);
	struct call_frame frame;

	if (!arch)
		return unknown_rule;
	if (call_frame_read(file, address, arch->fp, arch->sp, &frame))
		return translate(&frame, arch);
	if (is_sigreturn(file, arch, address + 1))
		return arch->signal_rule;
	return arch->machine == EM_X86_64 && elf_file_is_go(file) ? go_rule : unknown_rule;
}

bool unwind_table_extent(struct elf_file *file, uint64_t address, struct code_extent *extent)
{
	const struct architecture *arch = architecture_of(file);
	struct call_frame frame;

	*extent = (struct code_extent){ 0 };
	/* A signal trampoline's entry starts a byte early, in the middle of an instruction. */
	if (!arch || !call_frame_read(file, address, arch->fp, arch->sp, &frame) || frame.is_signal)
		return false;
	*extent = (struct code_extent){ frame.address, frame.size, frame.has_handlers };
	return true;
}

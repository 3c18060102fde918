#include "elf/instruction.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>

#include "base/containers.h"

static uint16_t x86_register_changes(x86_reg reg)
{
	static const x86_reg arguments[][5] = {
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
		{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	};
	static const x86_reg scratch[] = { X86_REG_RAX,	 X86_REG_EAX, X86_REG_AL,  X86_REG_R10,
					   X86_REG_R10D, X86_REG_R11, X86_REG_R11D };

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		for (size_t part = 0; part < ARRAY_SIZE(arguments[i]); part++)
			if (reg == arguments[i][part])
				return 1U << i;
	for (size_t i = 0; i < ARRAY_SIZE(scratch); i++)
		if (reg == scratch[i])
			return 0;
	return CHANGES_FRAME;
}

/* A list of the harmless, as Capstone 4's own account of what is written has gaps. */
static uint16_t x86_changes(const cs_insn *insn)
{
	const cs_x86_op *destination = &insn->detail->x86.operands[0];

	switch (insn->id) {
	case X86_INS_ENDBR64:
	case X86_INS_NOP:
	case X86_INS_CMP:
	case X86_INS_TEST:
		return 0;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_MOVZX:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_NEG:
	case X86_INS_NOT:
	case X86_INS_SHL:
	case X86_INS_SHR:
	case X86_INS_SAR:
		return destination->type == X86_OP_REG ? x86_register_changes(destination->reg)
						       : CHANGES_FRAME;
	default:
		return CHANGES_FRAME;
	}
}

/* branch_setup_xol_ops() and push_setup_xol_ops() in arch/x86/kernel/uprobes.c, less prefixes. */
static bool x86_is_emulated(const uint8_t *code)
{
	switch (code[0]) {
	case 0x50 ... 0x57: /* push */
	case 0x70 ... 0x7f: /* jcc */
	case 0x90:	    /* nop */
	case 0xe8:	    /* call */
	case 0xe9:	    /* jmp */
	case 0xeb:
		return true;
	case 0x41:
		return (code[1] & 0xf8) == 0x50;
	case 0x0f:
		return (code[1] & 0xf0) == 0x80;
	default:
		return false;
	}
}

static enum flow x86_flow(csh capstone, const cs_insn *insn, bool direct)
{
	switch (insn->id) {
	case X86_INS_NOP:
		return FLOW_PADDING;
	case X86_INS_CALL:
		return FLOW_CALL;
	case X86_INS_JMP:
		return direct ? FLOW_JUMP : FLOW_LEAVE;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
		return FLOW_TRAP;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return FLOW_BRANCH;
	default:
		if (cs_insn_group(capstone, insn, CS_GRP_JUMP))
			return direct ? FLOW_BRANCH : FLOW_LEAVE;
		if (cs_insn_group(capstone, insn, CS_GRP_RET) ||
		    cs_insn_group(capstone, insn, CS_GRP_IRET))
			return FLOW_LEAVE;
		return FLOW_NEXT;
	}
}

static struct instruction *x86_decode(const uint8_t *code, size_t size, uint64_t address)
{
	static const uint8_t test_rdi[] = { 0x48, 0x85, 0xff };
	struct instruction *all = NULL;
	bool after_null_test = false;
	csh capstone;
	cs_insn *insn;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone))
		return NULL;
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
	insn = xchecked(cs_malloc(capstone));
	while (cs_disasm_iter(capstone, &code, &size, &address, insn)) {
		const cs_x86 *x86 = &insn->detail->x86;
		bool direct = x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
		struct instruction one = {
			.address = insn->address,
			.flow = x86_flow(capstone, insn, direct),
			.changes = x86_changes(insn),
			.size = insn->size,
			.emulated = x86_is_emulated(insn->bytes),
			.locked = insn->bytes[0] == 0xf0,
			.skips_if_null = after_null_test && insn->id == X86_INS_JE,
		};

		if (direct && one.flow != FLOW_NEXT && one.flow != FLOW_RETURN)
			one.target = x86->operands[0].imm;
		after_null_test = insn->size == sizeof(test_rdi) &&
				  memcmp(insn->bytes, test_rdi, sizeof(test_rdi)) == 0;
		arrput(all, one);
	}
	cs_free(insn, 1);
	cs_close(&capstone);
	return all;
}

/*
 * arm64 goes by encodings: they are regular, and Capstone 4 knows neither BTI nor pointer
 * authentication. The first match counts. What is emulated is in
 * arch/arm64/kernel/probes/decode-insn.c; calls are left out, as they overwrite lr.
 */
enum arm64_result {
	WRITES_UNKNOWN,
	WRITES_NOTHING,
	WRITES_RD,	 /* register 31 discards the result */
	WRITES_RD_OR_SP, /* register 31 is sp */
};

static const struct arm64_form {
	uint32_t mask, value;
	enum flow flow;
	enum arm64_result result;
	bool emulated;
	uint8_t offset_shift, offset_bits;
} arm64_forms[] = {
	{ 0xfc000000, 0x14000000, FLOW_JUMP, WRITES_NOTHING, true, 0, 26 },    /* b */
	{ 0xfc000000, 0x94000000, FLOW_CALL, WRITES_UNKNOWN, false, 0, 26 },   /* bl */
	{ 0xff000010, 0x54000000, FLOW_BRANCH, WRITES_NOTHING, true, 5, 19 },  /* b.cond */
	{ 0xff000010, 0x54000010, FLOW_BRANCH, WRITES_NOTHING, false, 5, 19 }, /* bc.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, WRITES_NOTHING, true, 5, 19 },  /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, WRITES_NOTHING, true, 5, 14 },  /* tbz, tbnz */
	{ 0xffffffff, 0xd65f03c0, FLOW_RETURN, WRITES_NOTHING, true, 0, 0 },   /* ret */
	{ 0xfee00000, 0xd6200000, FLOW_CALL, WRITES_UNKNOWN, false, 0, 0 },    /* blr, blraa */
	{ 0xfe000000, 0xd6000000, FLOW_LEAVE, WRITES_UNKNOWN, false, 0, 0 },   /* br, retaa */
	{ 0xffe0001f, 0xd4200000, FLOW_TRAP, WRITES_UNKNOWN, false, 0, 0 },    /* brk */
	{ 0xffff0000, 0x00000000, FLOW_TRAP, WRITES_UNKNOWN, false, 0, 0 },    /* udf */
	{ 0xffffffff, 0xd503201f, FLOW_PADDING, WRITES_NOTHING, false, 0, 0 }, /* nop */
	{ 0xffffff3f, 0xd503241f, FLOW_NEXT, WRITES_NOTHING, false, 0, 0 },    /* bti */
	{ 0x1f000000, 0x10000000, FLOW_NEXT, WRITES_RD, true, 0, 0 },	       /* adr, adrp */
	{ 0x3f800000, 0x31000000, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* cmp # */
	{ 0x7f800000, 0x72000000, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* tst # */
	{ 0x1c000000, 0x10000000, FLOW_NEXT, WRITES_RD_OR_SP, false, 0, 0 },   /* others with # */
	{ 0x1f000000, 0x0a000000, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* mov, and, orr */
	{ 0x1f200000, 0x0b000000, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* add, sub, cmp */
	{ 0x3fc00000, 0x39400000, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* ldr */
	{ 0xffffffe0, 0xd53bd040, FLOW_NEXT, WRITES_RD, false, 0, 0 },	       /* mrs tpidr_el0 */
	{ 0, 0, FLOW_NEXT, WRITES_UNKNOWN, false, 0, 0 },
};

static uint16_t arm64_changes(enum arm64_result result, unsigned int rd)
{
	if (result == WRITES_UNKNOWN)
		return CHANGES_FRAME;
	if (result == WRITES_NOTHING || (result == WRITES_RD && rd == 31))
		return 0;
	if (rd < MAX_ARGUMENT_REGISTERS)
		return 1U << rd;
	return rd <= 17 ? 0 : CHANGES_FRAME;
}

static struct instruction arm64_decode_one(uint32_t word, uint64_t address)
{
	const struct arm64_form *form = arm64_forms;
	struct instruction one = { .address = address, .size = sizeof(word) };

	while ((word & form->mask) != form->value)
		form++;
	one.flow = form->flow;
	one.changes = arm64_changes(form->result, word & 31);
	one.emulated = form->emulated;
	one.skips_if_null = (word & 0xff00001f) == 0xb4000000; /* cbz x0 */
	if (form->offset_bits) {
		uint64_t sign = 1ULL << (form->offset_bits - 1);
		uint64_t field = (word >> form->offset_shift) & (2 * sign - 1);

		one.target = address + ((field ^ sign) - sign) * sizeof(word);
	}
	return one;
}

static struct instruction *arm64_decode(const uint8_t *code, size_t size, uint64_t address)
{
	struct instruction *all = NULL;
	uint32_t word;

	if (address % sizeof(word))
		return NULL;
	for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		arrput(all, arm64_decode_one(word, address + at));
	}
	return all;
}

struct instruction *instructions_decode(int machine, const uint8_t *code, size_t size,
					uint64_t address)
{
	if (machine == EM_X86_64)
		return x86_decode(code, size, address);
	return machine == EM_AARCH64 ? arm64_decode(code, size, address) : NULL;
}

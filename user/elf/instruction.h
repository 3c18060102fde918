/* x86-64 and arm64 instructions, reduced to what the choice of a probe site depends on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, /* a nop */
	FLOW_CALL,
	FLOW_BRANCH, /* to target, or on */
	FLOW_JUMP,   /* to target */
	FLOW_RETURN,
	FLOW_TRAP,
	FLOW_LEAVE, /* an indirect jump, or a return that cannot be probed */
};

/* Bit n stands for the register of argument n. */
#define CHANGES_ARGUMENTS(count) ((1U << (count)) - 1)
#define MAX_ARGUMENT_REGISTERS	 8
/* Memory, the stack or frame pointer, the return address, or something unknown. */
#define CHANGES_FRAME (1U << MAX_ARGUMENT_REGISTERS)

struct instruction {
	uint64_t address;
	uint64_t target; /* 0 unless direct */
	enum flow flow;
	uint16_t changes;
	uint8_t size;
	bool emulated;	    /* by Linux 5.10 when probed, so that it is not single-stepped */
	bool locked;	    /* a jump may skip its first byte */
	bool skips_if_null; /* it branches if, and only if, the first argument's register is 0 */
};

/*
 * Decodes code from its start, up to its end or to the first thing that is no known instruction.
 * Returns an stb_ds array.
 */
struct instruction *instructions_decode(int machine, const uint8_t *code, size_t size,
					uint64_t address);

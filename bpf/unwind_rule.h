/* How to get from one frame to its caller: the part of .eh_frame that BPF can follow. */
#pragma once

#include <linux/types.h>

/*
 * base = sp, or fp with UNWIND_BASE_FP
 * cfa  = base + cfa_offset, or the word there with UNWIND_CFA_DEREF
 * The caller's sp is cfa. Its pc is the word at cfa + ra_offset, and with UNWIND_FP_SAVED its fp
 * is the word at cfa + fp_offset.
 */
enum unwind_flag {
	UNWIND_BASE_FP = 1 << 0,
	UNWIND_CFA_DEREF = 1 << 1,    /* a signal frame, or a realigned stack */
	UNWIND_RA_FROM_BASE = 1 << 2, /* ra_offset counts from base, not from cfa */
	UNWIND_RA_IN_LR = 1 << 3,     /* arm64: the return address has not left its register */
	UNWIND_FP_SAVED = 1 << 4,
	UNWIND_FP_FROM_BASE = 1 << 5, /* fp_offset counts from base, not from cfa */
	UNWIND_FP_LOST = 1 << 6,      /* the caller's fp is somewhere that a rule cannot name */
	UNWIND_SIGNAL = 1 << 7,	      /* the caller's pc was interrupted; it is no return address */
	UNWIND_OUTERMOST = 1 << 8,    /* there is no caller: the stack is complete */
	UNWIND_UNKNOWN = 1 << 9,      /* no rule, or none of this form: the stack is cut here */
	UNWIND_RUNS_PYTHON = 1 << 10, /* the frame is the interpreter's loop */
};

struct unwind_rule {
	__s32 cfa_offset;
	__s32 ra_offset;
	__s32 fp_offset;
	__u32 flags;
};

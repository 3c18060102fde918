/*
 * Runs the call frame instructions of one .eh_frame entry, for the few registers that an unwind
 * rule names. libdw keeps every register that an entry mentions, so that a few bytes in a target's
 * file make it take gigabytes. This takes the entry's size, and time in proportion.
 */
#pragma once

#include "elf/elf_file.h"

enum place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_ELSEWHERE, /* in another register, or where a longer expression says */
	PLACE_IS_CFA,
	PLACE_FROM_CFA,	     /* the word at the CFA plus offset */
	PLACE_FROM_REGISTER, /* the word at a register plus offset */
	PLACE_IS_REGISTER,   /* that sum itself; only the CFA is ever here */
};

struct place {
	enum place_kind kind;
	uint64_t base; /* DWARF's number of the register */
	int64_t offset;
};

struct frame_places {
	struct place cfa, ra, fp, sp;
};

struct call_frame {
	uint64_t address; /* of the code that the entry covers */
	uint64_t size;
	bool has_handlers;
	bool is_signal;
	uint64_t ra_register;
	struct frame_places places; /* of the caller's values */
};

/* fp and sp are DWARF's numbers. False if no entry covers address, or if it is malformed. */
bool call_frame_read(struct elf_file *file, uint64_t address, unsigned int fp, unsigned int sp,
		     struct call_frame *frame);

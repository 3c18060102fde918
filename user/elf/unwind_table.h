/* What .eh_frame says about an address. A look-up reads one entry, however large the file. */
#pragma once

#include "bpf/unwind_rule.h"
#include "elf/elf_file.h"

/* A function, or a part of one that the compiler has set apart. */
struct code_extent {
	uint64_t address;
	uint64_t size;
	bool has_handlers; /* exceptions may enter it at places to which nothing jumps */
};

static inline bool code_extent_has(const struct code_extent *extent, uint64_t address)
{
	return address - extent->address < extent->size;
}

/* For a return address, pass the address before it. */
struct unwind_rule unwind_table_rule(struct elf_file *file, uint64_t address);
bool unwind_table_extent(struct elf_file *file, uint64_t address, struct code_extent *extent);

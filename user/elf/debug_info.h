/* Inlined calls and lines from one file's DWARF, indexed a compilation unit at a time. */
#pragma once

#include "elf/elf_file.h"

struct debug_info;

/* The caller frees both texts. Either may be NULL. */
struct debug_frame {
	char *function;
	char *file;
	uint32_t line;
};

/* NULL if file has no usable DWARF. shared is dwz's file or NULL. Both must outlive the result. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared);
void debug_info_close(struct debug_info *info);

/* An stb_ds array, innermost first; NULL if nothing is known. */
struct debug_frame *debug_info_find(struct debug_info *info, uint64_t address);

/* The procedure linkage table: the stubs through which a file calls exported functions. */
#pragma once

#include "elf/elf_file.h"

bool plt_contains(const struct elf_file *file, uint64_t address);
/*
 * Where a stub leads, if that is a function of this file which no other file is likely to
 * replace. tcmalloc and mimalloc reach their own slow paths in this way.
 */
bool plt_own_target(const struct elf_file *file, uint64_t stub, uint64_t *target);

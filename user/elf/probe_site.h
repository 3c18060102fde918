/* Where in a function to put probes. */
#pragma once

#include "elf/elf_file.h"

struct probe_site {
	uint64_t address;
	bool emulated; /* a hit costs one trap; otherwise a single step as well */
};

/*
 * The first instruction that the kernel emulates, that each call reaches exactly once, and at
 * which the first `arguments`, memory, the stack and frame pointers and the return address are as
 * at entry. Failing that, the function's own address.
 *
 * With may_skip_null_argument, a call whose first argument is 0 need not reach the site.
 */
struct probe_site probe_site_choose_reading(struct elf_file *file,
					    const struct elf_function *function,
					    unsigned int arguments, bool may_skip_null_argument);

/*
 * For a function that cannot take a return probe: sets *addresses to a new stb_ds array of the
 * return instructions that end its calls, in its cold parts and in what it tail-calls too.
 * -ENOTSUP, with those that were found, if a call can end elsewhere: past an indirect jump, a jump
 * through the PLT to what may be in another file, or code that cannot be decoded.
 */
int probe_site_returns(struct elf_file *file, const struct elf_function *function,
		       uint64_t **addresses);
/* Its tail calls to other files' functions, as a new stb_ds array. */
uint64_t *probe_site_plt_jumps(struct elf_file *file, const struct elf_function *function);

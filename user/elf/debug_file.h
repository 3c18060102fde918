/* Separate debug files. Nothing is fetched, and no link leads out of the target's root. */
#pragma once

#include "elf/elf_file.h"

struct debug_search {
	int root_fd;	  /* the target's root directory, or -1 */
	const char *path; /* of the module, inside it */
};

/* The module's debug file, by build id or .gnu_debuglink; NULL if there is none that matches. */
struct elf_file *debug_file_find(const struct elf_file *module, const struct debug_search *search);
/* The file into which dwz moved what `debug` shares with others (.gnu_debugaltlink), or NULL. */
struct elf_file *debug_file_find_shared(const struct elf_file *debug,
					const struct debug_search *search);

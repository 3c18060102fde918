#include "elf/thread_cache.h"

#include <string.h>

#include "base/containers.h"
#include "elf/instruction.h"
#include "elf/unwind_table.h"

#define MAX_PADDING 64
#define MAX_SIZE    1024

struct neighbours {
	uint64_t free_address;
	bool is_glibc;
	uint64_t realloc_address;
};

static void note_neighbour(void *context, const struct elf_function *function)
{
	struct neighbours *found = context;

	if (!strcmp(function->name, "__libc_free"))
		found->is_glibc |= function->address == found->free_address;
	else if (!strcmp(function->name, "__libc_realloc"))
		found->realloc_address = function->address;
}

static int count_calls(struct elf_file *file, const struct code_extent *extent, uint64_t callee)
{
	struct instruction *code;
	uint8_t bytes[MAX_SIZE];
	int calls = 0;

	if (extent->size > sizeof(bytes) ||
	    !elf_file_read(file, extent->address, bytes, extent->size))
		return 0;
	code = instructions_decode(elf_file_machine(file), bytes, extent->size, extent->address);
	array_for_each(instruction, code)
		calls += instruction->flow == FLOW_CALL && instruction->target == callee;
	arrfree(code);
	return calls;
}

/* It is all that lies between free() and realloc(), and frees the blocks and then the cache. */
bool thread_cache_find_release(struct elf_file *file, const struct elf_function *free_function,
			       struct elf_function *release)
{
	struct neighbours found = { .free_address = free_function->address };
	uint64_t free_end = free_function->address + free_function->size;
	struct code_extent extent;

	elf_file_each_function(file, note_neighbour, &found);
	if (!found.is_glibc || !unwind_table_extent(file, free_end + MAX_PADDING, &extent) ||
	    extent.address < free_end ||
	    found.realloc_address - (extent.address + extent.size) > MAX_PADDING ||
	    count_calls(file, &extent, free_function->address) < 2)
		return false;
	*release = (struct elf_function){ THREAD_CACHE_RELEASE, extent.address, extent.size };
	return true;
}

#include "elf/source_names.h"

#include "base/containers.h"
#include "elf/debug_file.h"
#include "elf/debug_info.h"
#include "elf/symbol_name.h"

/* A linker can fold any number of functions into one, and each name takes a read. */
#define MAX_ALIASES 256

struct source_names {
	struct elf_file *module, *debug, *shared;
	struct debug_info *info;
	struct elf_span *symbols;
	/* The latest answer. */
	struct debug_frame *frames;
	struct source_name *found;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct elf_span *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

int source_names_open(int fd, int root_fd, const char *path, struct source_names **out)
{
	const struct debug_search search = { root_fd, path };
	struct source_names *names;
	struct elf_file *module;
	int err = elf_file_open(fd, &module);

	if (err)
		return err;
	names = xcalloc(1, sizeof(*names));
	names->module = module;
	if (!elf_file_section(module, ".debug_info"))
		names->debug = debug_file_find(module, &search);
	names->shared = debug_file_find_shared(names->debug ?: module, &search);
	names->info = debug_info_open(names->debug ?: module, names->shared);

	elf_file_list_functions(module, &names->symbols);
	if (names->debug)
		elf_file_list_functions(names->debug, &names->symbols);
	array_sort(names->symbols, compare_symbols);
	*out = names;
	return 0;
}

static void forget_answer(struct source_names *names)
{
	array_for_each(frame, names->frames) {
		free(frame->function);
		free(frame->file);
	}
	arrfree(names->frames);
	arrfree(names->found);
}

void source_names_close(struct source_names *names)
{
	if (!names)
		return;
	forget_answer(names);
	debug_info_close(names->info);
	elf_file_close(names->shared);
	elf_file_close(names->debug);
	elf_file_close(names->module);
	arrfree(names->symbols);
	free(names);
}

/* The best known name of the function that covers address, to be freed; or NULL. */
static char *find_symbol(const struct source_names *names, uint64_t address)
{
	const struct elf_span *symbols = names->symbols;
	char *best = NULL;
	size_t low = 0;

	for (size_t high = arrlenu(symbols); low < high;) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low;
	     i-- > low - MIN(low, MAX_ALIASES) && symbols[i].address == symbols[low - 1].address;) {
		char *name = address - symbols[i].address < symbols[i].size
				     ? elf_span_name(&symbols[i])
				     : NULL;

		if (name && (!best || symbol_name_compare(name, best) < 0)) {
			free(best);
			best = name;
		} else {
			free(name);
		}
	}
	return best;
}

size_t source_names_find(struct source_names *names, uint64_t address,
			 const struct source_name **found)
{
	char *symbol = find_symbol(names, address);

	forget_answer(names);
	if (names->info)
		names->frames = debug_info_find(names->info, address);
	/* So that a function has the same name with and without debug information. */
	if (symbol) {
		if (!names->frames)
			arrput(names->frames, (struct debug_frame){});
		free(arrlast(names->frames).function);
		arrlast(names->frames).function = symbol_name_readable(symbol);
		free(symbol);
	}
	array_for_each(frame, names->frames) {
		struct source_name name = { frame->function ?: "", frame->file ?: "", frame->line };

		arrput(names->found, name);
	}
	*found = names->found;
	return arrlenu(names->found);
}

#include "elf/source_names.h"

#include <string.h>

#include "base/containers.h"
#include "base/units.h"
#include "elf/debug_file.h"
#include "elf/debug_info.h"
#include "elf/symbol_name.h"

/* Symbols may share their text, so a small file can hold any amount of it. */
#define MAX_TEXT_BYTES (1024 * MIB)

struct symbol {
	uint64_t address;
	uint32_t size;
	uint32_t name; /* where in text */
};

struct source_names {
	struct elf_file *module, *debug, *shared;
	struct debug_info *info;
	struct symbol *symbols;
	char *text;
	/* The latest answer. */
	struct debug_frame *frames;
	struct source_name *found;
};

static void add_symbol(void *context, const struct elf_function *function)
{
	struct source_names *names = context;
	struct symbol symbol = { function->address, function->size, arrlenu(names->text) };
	size_t size;

	if (!symbol.size || !function->name[0] || symbol.name >= MAX_TEXT_BYTES)
		return;
	size = strlen(function->name) + 1;
	memcpy(arraddnptr(names->text, size), function->name, size);
	arrput(names->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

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

	elf_file_each_function(module, add_symbol, names);
	if (names->debug)
		elf_file_each_function(names->debug, add_symbol, names);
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
	arrfree(names->text);
	free(names);
}

/* The best known name of the function that covers address, or NULL. */
static const char *find_symbol(const struct source_names *names, uint64_t address)
{
	const struct symbol *symbols = names->symbols;
	const char *best = NULL;
	size_t low = 0;

	for (size_t high = arrlenu(symbols); low < high;) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i-- > 0 && symbols[i].address == symbols[low - 1].address;) {
		const char *name = names->text + symbols[i].name;

		if (address - symbols[i].address < symbols[i].size &&
		    (!best || symbol_name_compare(name, best) < 0))
			best = name;
	}
	return best;
}

size_t source_names_find(struct source_names *names, uint64_t address,
			 const struct source_name **found)
{
	const char *symbol = find_symbol(names, address);

	forget_answer(names);
	if (names->info)
		names->frames = debug_info_find(names->info, address);
	/* So that a function has the same name with and without debug information. */
	if (symbol) {
		if (!names->frames)
			arrput(names->frames, (struct debug_frame){});
		free(arrlast(names->frames).function);
		arrlast(names->frames).function = symbol_name_readable(symbol);
	}
	array_for_each(frame, names->frames) {
		struct source_name name = { frame->function ?: "", frame->file ?: "", frame->line };

		arrput(names->found, name);
	}
	*found = names->found;
	return arrlenu(names->found);
}

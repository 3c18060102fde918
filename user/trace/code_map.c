#include "trace/code_map.h"

#include <string.h>

#include "base/containers.h"
#include "base/range_map.h"

struct code {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;
	uint64_t mapped_ns;
	struct module *module;
};

#define RECENT_BITS 12

struct code_map {
	/* Deep stacks come in thousands, with the same few addresses. Good for the latest code. */
	struct recent {
		uint64_t address;
		struct code_location location;
	} * recent;
	uint64_t changed_ns;
	struct code *history;	  /* oldest first */
	struct range_map *latest; /* values index the history */
};

struct code_map *code_map_new(void)
{
	struct code_map *map = xcalloc(1, sizeof(*map));

	map->latest = range_map_new();
	map->recent = xcalloc(1 << RECENT_BITS, sizeof(*map->recent));
	return map;
}

void code_map_free(struct code_map *map)
{
	if (!map)
		return;
	range_map_free(map->latest);
	arrfree(map->history);
	free(map->recent);
	free(map);
}

bool code_map_has(const struct code_map *map, const struct mapping *mapping)
{
	const struct range *range = range_map_find(map->latest, mapping->start);
	const struct code *code = range ? &map->history[range->value] : NULL;

	return code && range->end >= mapping->end && code->inode == mapping->inode &&
	       (!code->inode || code->start - code->offset == mapping->start - mapping->offset);
}

bool code_map_add(struct code_map *map, const struct mapping *mapping, struct module *module,
		  uint64_t time_ns)
{
	struct code code = { mapping->start, mapping->end, mapping->offset,
			     mapping->inode, time_ns,	   module };
	struct range range = { code.start, code.end, .value = arrlen(map->history) };
	bool replaces = false;

	for (const struct range *old = range_map_next(map->latest, code.start);
	     old && old->start < code.end; old = range_map_next(map->latest, old->end))
		replaces |= map->history[old->value].module != NULL;
	/* JIT code needs no entry unless it hides a module, and a JIT never stops mapping. */
	if (!mapping->inode && !module && !replaces)
		return false;
	if (replaces) {
		memset(map->recent, 0, sizeof(*map->recent) << RECENT_BITS);
		map->changed_ns = MAX(map->changed_ns, time_ns);
	}
	arrput(map->history, code);
	range_map_remove(map->latest, &range, NULL, NULL);
	range_map_insert(map->latest, &range);
	return replaces;
}

static bool to_module_address(const struct code *code, uint64_t address, uint64_t *in_module)
{
	return code->module && elf_file_address_of(code->module->elf,
						   address - code->start + code->offset, in_module);
}

static struct code_location search(const struct code_map *map, uint64_t address, uint64_t time_ns)
{
	const struct range *range = range_map_find(map->latest, address);
	uint64_t in_module;

	for (ptrdiff_t i = range ? (ptrdiff_t)range->value : -1; i >= 0; i--) {
		const struct code *code = &map->history[i];

		if (code->mapped_ns > time_ns || address < code->start || address >= code->end)
			continue;
		if (to_module_address(code, address, &in_module))
			return (struct code_location){ code->module, in_module };
		break;
	}
	return (struct code_location){ NULL, address };
}

struct code_location code_map_locate(const struct code_map *map, uint64_t address, uint64_t time_ns)
{
	struct recent *recent = &map->recent[hash_word(0, address) >> (64 - RECENT_BITS)];

	if (time_ns < map->changed_ns)
		return search(map, address, time_ns);
	if (recent->address != address || !recent->location.module)
		*recent = (struct recent){ address, search(map, address, time_ns) };
	return recent->location;
}

bool code_map_read_constant(const struct code_map *map, uint64_t address, char *text, size_t size)
{
	for (const struct range *range = range_map_next(map->latest, 0); range;
	     range = range_map_next(map->latest, range->end)) {
		const struct code *code = &map->history[range->value];
		uint64_t known = code->start + (code->end - code->start) / 2, known_in_module, into;
		const Elf64_Shdr *constants;

		/* The middle, or for short code the start, tells how far the module was moved. */
		if (!to_module_address(code, known, &known_in_module)) {
			known = code->start;
			if (!to_module_address(code, known, &known_in_module))
				continue;
		}
		constants = elf_file_section(code->module->elf, ".rodata");
		into = constants ? address - known + known_in_module - constants->sh_addr : 0;
		if (!constants || into >= constants->sh_size)
			continue;
		memset(text, 0, size);
		return elf_file_read(code->module->elf, constants->sh_addr + into, text,
				     MIN(size - 1, constants->sh_size - into));
	}
	return false;
}

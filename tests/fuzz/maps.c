/* Maps files, and the map of code that is built from their lines. */
#include <inttypes.h>

#include "tests/fuzz/image.h"
#include "trace/code_map.h"

/* What the kernel would write for it must parse to the same. */
static void check_round_trip(const struct mapping *mapping)
{
	char *line = xasprintf("%08" PRIx64 "-%08" PRIx64 " r%c%cp %08" PRIx64 " 103:02 %-20" PRIu64
			       " %s (deleted)\n",
			       mapping->start, mapping->end, mapping->writable ? 'w' : '-',
			       mapping->executable ? 'x' : '-', mapping->offset, mapping->inode,
			       mapping->path);
	struct mapping again;

	require(mapping_parse(line, &again));
	require(again.start == mapping->start && again.end == mapping->end &&
		again.offset == mapping->offset && again.inode == mapping->inode &&
		again.writable == mapping->writable && again.executable == mapping->executable);
	require(!*mapping->path || !strcmp(again.path, mapping->path));
	free(line);
}

/* Each mapping is made at the time that is its index. The last one at an address hides the rest. */
static void check_location(const struct code_map *code, const struct mapping *mappings,
			   const struct module *module, uint64_t address, uint64_t time_ns)
{
	struct code_location found = code_map_locate(code, address, time_ns);
	struct code_location expected = { NULL, address };
	const struct mapping *top = NULL;
	uint64_t in_module;

	for (size_t i = 0; i < arrlenu(mappings) && i <= time_ns; i++)
		if (address >= mappings[i].start && address < mappings[i].end)
			top = &mappings[i];
	/* No stack holds an address from before anything lay there, and JIT code is not dated. */
	if (time_ns != UINT64_MAX && (!top || !top->inode))
		return;
	if (top && top->inode &&
	    elf_file_address_of(module->elf, address - top->start + top->offset, &in_module))
		expected = (struct code_location){ (struct module *)module, in_module };
	require(found.module == expected.module && found.address == expected.address);
}

static void run(struct input input)
{
	static const uint8_t text[0x4000];
	static struct module module;
	struct code_map *code = code_map_new();
	char *file = take_text(&input), *rest = file;
	struct mapping *mappings = NULL;

	module.elf = module.elf ?: image_take(&(struct input){ text, sizeof(text) }).file;
	for (const char *next; (next = strsep(&rest, "\n"));) {
		char *line = xasprintf("%s\n", next);
		struct mapping mapping;

		if (mapping_parse(line, &mapping)) {
			require(mapping.start < mapping.end && mapping.path > line);
			check_round_trip(&mapping);
			mapping_is_file(&mapping);
			code_map_add(code, &mapping, mapping.inode ? &module : NULL,
				     arrlenu(mappings));
			require(!mapping.inode || code_map_has(code, &mapping));
			arrput(mappings, mapping);
			/* Fills the cache, which a later line must not leave stale. */
			check_location(code, mappings, &module, mapping.start, UINT64_MAX);
		}
		free(line);
	}
	array_for_each(mapping, mappings) {
		check_location(code, mappings, &module, mapping->start, UINT64_MAX);
		check_location(code, mappings, &module, mapping->end, UINT64_MAX);
		check_location(code, mappings, &module, mapping->end - 1, mapping - mappings);
		check_location(code, mappings, &module, mapping->start, (mapping - mappings) / 2);
	}
	arrfree(mappings);
	free(file);
	code_map_free(code);
}

static void write_seeds(void)
{
	FILE *seed = seed_create();

	fputs("00400000-00402000 r-xp 00001000 fd:01 131 /usr/bin/app\n"
	      "00401000-00403000 rwxp 00000000 00:00 0 \n"
	      "00400000-00405000 r-xp 00002000 fd:01 77       /tmp/a b\\012c.so (deleted)\n"
	      "7f0000000000-7f0000001000 rw-s 00000000 00:01 9 /dev/zero (deleted)\n"
	      "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]\n",
	      seed);
	fclose(seed);
}

const struct target maps_target = { "maps", run, write_seeds };

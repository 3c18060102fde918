/*
 * libdw's own look-ups by address need .debug_aranges, which clang leaves out, and walk a whole
 * compilation unit each time. Hence the indexes here.
 */
#include "elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fnmatch.h>
#include <gelf.h>
#include <string.h>

#include "base/containers.h"
#include "base/units.h"
#include "elf/symbol_name.h"

#define MAX_DWARF_BYTES (4096ULL * MIB)
#define MAX_DEPTH	256 /* of nested entries */
#define MAX_REFERENCES	16  /* from a function to its declaration */

/* Code that belongs to a compilation unit or to a function. */
struct span {
	uint64_t start, end;
	Dwarf_Die die;
};

/* A namespace, type or function, and the index of the one that it is in, or -1. */
struct scope {
	void *entry; /* Dwarf_Die's addr */
	ptrdiff_t parent;
};

struct unit {
	Dwarf_CU *key;
	struct span *functions;
	struct scope *scopes; /* in the order of their entries */
};

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
};

struct debug_info {
	struct dwarf_file main, shared;
	struct span *spans; /* of the units */
	struct unit *units; /* a map of those indexed so far */
};

static bool is_needed(const char *section)
{
	static const char *const names[] = { "abbrev", "addr",	   "info", "line",	 "line_str",
					     "ranges", "rnglists", "str",  "str_offsets" };

	if (!section || strncmp(section, ".debug_", strlen(".debug_")) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(section + strlen(".debug_"), names[i]) == 0)
			return true;
	return false;
}

/*
 * libdw reads and inflates every section that it knows, and opens whatever path
 * .gnu_debugaltlink holds. So it is shown only what is needed. Returns the size of that.
 */
static uint64_t hide_other_sections(Elf *elf)
{
	uint64_t total = 0;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return UINT64_MAX;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Chdr inflated = {};
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header))
			return UINT64_MAX;
		if (elf_ndxscn(section) == names)
			continue;
		if (!is_needed(elf_strptr(elf, names, header.sh_name))) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
			continue;
		}
		if (header.sh_flags & SHF_COMPRESSED && header.sh_size < MAX_DWARF_BYTES)
			gelf_getchdr(section, &inflated);
		total += MIN(MAX(header.sh_size, inflated.ch_size), MAX_DWARF_BYTES);
	}
	return total;
}

/* libdw takes it on trust that the last string in a section has an end. */
static void terminate_strings(Elf *elf)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		Elf_Data *data;

		if (!is_needed(name) || (fnmatch("*_str", name, 0) && fnmatch("*_info", name, 0)))
			continue;
		data = elf_getdata(section, NULL);
		if (data && data->d_buf && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

static bool dwarf_file_open(struct dwarf_file *out, const struct elf_file *file)
{
	elf_version(EV_CURRENT);
	/* Not mapped, or a file that shrinks would raise SIGBUS. */
	out->elf = elf_begin(elf_file_fd(file), ELF_C_READ, NULL);
	if (out->elf && hide_other_sections(out->elf) < MAX_DWARF_BYTES)
		out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	if (out->dwarf)
		terminate_strings(out->elf);
	else
		log_debug("the DWARF of build '%s' is damaged or too large",
			  elf_file_build_id(file));
	return out->dwarf;
}

static void add_spans(struct span **spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		/* The linker leaves code that it discarded at 0. */
		if (start && start < end)
			arrput(*spans, ((struct span){ start, end, *die }));
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	/* Of the copies of an inline function, the linker kept the first: make it the one found. */
	return COMPARE(a->start, b->start) ?: COMPARE(b->die.addr, a->die.addr);
}

static bool find_span(const struct span *spans, uint64_t address, Dwarf_Die *die)
{
	size_t low = 0;

	for (size_t high = arrlenu(spans); low < high;) {
		size_t middle = low + (high - low) / 2;

		if (spans[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address >= spans[low - 1].end)
		return false;
	*die = spans[low - 1].die;
	return true;
}

struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared)
{
	struct debug_info *info;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	if (!elf_file_section(file, ".debug_info"))
		return NULL;
	info = xcalloc(1, sizeof(*info));
	if (!dwarf_file_open(&info->main, file)) {
		debug_info_close(info);
		return NULL;
	}
	if (shared && dwarf_file_open(&info->shared, shared))
		dwarf_setalt(info->main.dwarf, info->shared.dwarf);
	/* Asking for the last entry, a split unit's, would make libdw open files. */
	while (dwarf_get_units(info->main.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
		if (die.addr)
			add_spans(&info->spans, &die);
	array_sort(info->spans, compare_spans);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	map_for_each(unit, info->units) {
		arrfree(unit->functions);
		arrfree(unit->scopes);
	}
	hmfree(info->units);
	arrfree(info->spans);
	dwarf_end(info->main.dwarf);
	dwarf_end(info->shared.dwarf);
	elf_end(info->main.elf);
	elf_end(info->shared.elf);
	free(info);
}

/* *last is the latest entry visited: going only forwards, crafted links cannot repeat work. */
static void index_children(struct unit *unit, Dwarf_Die *parent, ptrdiff_t scope, int depth,
			   void **last)
{
	Dwarf_Die die;

	if (depth == MAX_DEPTH || dwarf_child(parent, &die))
		return;
	do {
		if (die.addr <= *last)
			return;
		*last = die.addr;
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			add_spans(&unit->functions, &die);
			/* fall through */
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
			arrput(unit->scopes, ((struct scope){ die.addr, scope }));
			index_children(unit, &die, arrlen(unit->scopes) - 1, depth + 1, last);
			break;
		case DW_TAG_lexical_block:
			index_children(unit, &die, scope, depth + 1, last);
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* The index of the unit that die is in. */
static struct unit unit_of(struct debug_info *info, Dwarf_Die *die)
{
	struct unit *known = hmgetp_null(info->units, die->cu), unit = { .key = die->cu };
	void *last = NULL;
	Dwarf_Die root;

	if (known)
		return *known;
	if (dwarf_diecu(die, &root, NULL, NULL))
		index_children(&unit, &root, -1, 0, &last);
	array_sort(unit.functions, compare_spans);
	hmputs(info->units, unit);
	return unit;
}

static int compare_scope(const void *entry, const void *scope)
{
	return COMPARE(entry, (const void *)((const struct scope *)scope)->entry);
}

/* Moves die to the scope in which it was declared. */
static bool enter_parent(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Attribute link;
	struct scope *scope;
	struct unit unit;

	for (int i = 0; i < MAX_REFERENCES && (dwarf_attr(die, DW_AT_abstract_origin, &link) ||
					       dwarf_attr(die, DW_AT_specification, &link));
	     i++)
		if (!dwarf_formref_die(&link, die))
			return false;
	unit = unit_of(info, die);
	if (!unit.scopes)
		return false;
	scope = bsearch(die->addr, unit.scopes, arrlenu(unit.scopes), sizeof(*scope),
			compare_scope);
	if (!scope || scope->parent < 0)
		return false;
	*die = (Dwarf_Die){ .addr = unit.scopes[scope->parent].entry, .cu = unit.key };
	return true;
}

/* A name that says by itself which scopes it is in. */
static const char *mangled_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name;

	if (!dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) &&
	    !dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute))
		return NULL;
	name = dwarf_formstring(&attribute);
	/* In C it is an assembler's alias, such as __GI_memcpy. */
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? name : NULL;
}

/* gcc gives no mangled name to what has internal linkage: that is named from its scopes. */
static char *function_name(struct debug_info *info, Dwarf_Die die)
{
	char *name = NULL;

	if (!dwarf_diename(&die) && !mangled_name(&die))
		return NULL;
	for (int depth = 0; depth < MAX_REFERENCES; depth++) {
		int tag = dwarf_tag(&die);
		bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
		const char *mangled = is_function ? mangled_name(&die) : NULL;
		const char *nameless =
			tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
		char *part = symbol_name_readable(mangled ?: dwarf_diename(&die) ?: nameless);
		char *longer = name ? xasprintf("%s::%s", part, name) : xstrdup(part);

		free(part);
		free(name);
		name = longer;
		if (mangled || !enter_parent(info, &die))
			break;
	}
	return name;
}

/* Appends the inlined calls inside `function` that hold address, outermost first. */
static void find_inlined(Dwarf_Die function, uint64_t address, Dwarf_Die **chain)
{
	Dwarf_Die die = function;

	for (int depth = 0; depth < MAX_DEPTH && dwarf_child(&die, &die) == 0; depth++) {
		int tag;

		while (((tag = dwarf_tag(&die)) != DW_TAG_inlined_subroutine &&
			tag != DW_TAG_lexical_block) ||
		       dwarf_haspc(&die, address) != 1)
			if (dwarf_siblingof(&die, &die))
				return;
		if (tag == DW_TAG_inlined_subroutine)
			arrput(*chain, die);
	}
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (!file)
		return NULL;
	/* libdw has already put the directory before the files that are directly in it. */
	if (file[0] == '/' || !directory ||
	    (strncmp(file, directory, strlen(directory)) == 0 && file[strlen(directory)] == '/'))
		return xstrdup(file);
	return xasprintf("%s/%s", directory, file);
}

static struct debug_frame line_at(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number))
		return (struct debug_frame){};
	return (struct debug_frame){ NULL, full_path(unit, dwarf_linesrc(line, NULL, NULL)),
				     number };
}

static struct debug_frame line_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct debug_frame frame = {};
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value) == 0)
		frame.line = value;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		frame.file = full_path(unit, dwarf_filesrc(files, value, NULL, NULL));
	return frame;
}

struct debug_frame *debug_info_find(struct debug_info *info, uint64_t address)
{
	struct debug_frame *frames = NULL, frame;
	Dwarf_Die unit, function, *chain = NULL;

	if (!find_span(info->spans, address, &unit))
		return NULL;
	frame = line_at(&unit, address);
	if (!find_span(unit_of(info, &unit).functions, address, &function)) {
		if (frame.file)
			arrput(frames, frame);
		return frames;
	}
	find_inlined(function, address, &chain);
	for (ptrdiff_t i = arrlen(chain) - 1; i >= 0; i--) {
		frame.function = function_name(info, chain[i]);
		arrput(frames, frame);
		frame = line_of_call(&unit, &chain[i]);
	}
	frame.function = function_name(info, function);
	arrput(frames, frame);
	arrfree(chain);
	return frames;
}

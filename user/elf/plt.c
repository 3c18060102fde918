#include "elf/plt.h"

#include <fnmatch.h>
#include <string.h>

#include "base/containers.h"

bool plt_contains(const struct elf_file *file, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf64_Shdr *section = elf_file_section(file, names[i]);

		if (section && address - section->sh_addr < section->sh_size)
			return true;
	}
	return false;
}

/* [endbr64;] [bnd] jmp *slot(%rip) */
static uint64_t x86_slot(const struct elf_file *file, uint64_t stub)
{
	uint8_t code[11], *at = code;
	int32_t distance;

	/* The last stub of .plt.got is short, but .text follows it. */
	if (!elf_file_read(file, stub, code, sizeof(code)))
		return 0;
	if (memcmp(at, "\xf3\x0f\x1e\xfa", 4) == 0)
		at += 4;
	if (*at == 0xf2)
		at++;
	if (memcmp(at, "\xff\x25", 2) != 0)
		return 0;
	memcpy(&distance, at + 2, sizeof(distance));
	return stub + (at + 6 - code) + distance;
}

/* [bti c;] adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t arm64_slot(const struct elf_file *file, uint64_t stub)
{
	uint32_t code[3], *at = code;
	uint64_t pages, sign = 1 << 20;

	if (!elf_file_read(file, stub, code, sizeof(code)))
		return 0;
	if (*at == 0xd503245f)
		at++;
	if ((at[0] & 0x9f00001f) != 0x90000010 || (at[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (at[0] >> 5 & 0x7ffff) << 2 | (at[0] >> 29 & 3);
	pages = (pages ^ sign) - sign + ((stub + (at - code) * sizeof(*at)) >> 12);
	return (pages << 12) + (at[1] >> 10 & 0xfff) * sizeof(uint64_t);
}

/* The index of the symbol that the dynamic linker puts in slot, or 0. */
static uint64_t slot_symbol(const struct elf_file *file, const char *table, uint64_t slot)
{
	const Elf64_Shdr *section = elf_file_section(file, table);
	Elf64_Rela *relocations = elf_file_load(file, section);
	uint64_t symbol = 0;

	for (size_t i = 0; relocations && i < section->sh_size / sizeof(*relocations); i++)
		if (relocations[i].r_offset == slot)
			symbol = ELF64_R_SYM(relocations[i].r_info);
	free(relocations);
	return symbol;
}

/* The standard allocation functions are there to be replaced. */
static bool is_replaceable(const char *name)
{
	static const char *const patterns[] = {
		"malloc", "calloc",	   "realloc*", "free",	   "memalign", "posix_memalign",
		"valloc", "aligned_alloc", "pvalloc",  "_Zn[wa]*", "_Zd[la]*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

bool plt_own_target(const struct elf_file *file, uint64_t stub, uint64_t *target)
{
	const Elf64_Shdr *symbols = elf_file_section(file, ".dynsym");
	const Elf64_Shdr *strings = elf_file_section(file, ".dynstr");
	bool is_x86 = elf_file_machine(file) == EM_X86_64;
	uint64_t slot = is_x86 ? x86_slot(file, stub) : arm64_slot(file, stub), index;
	char name[16] = "";
	Elf64_Sym symbol;

	if (!slot || !symbols || !strings)
		return false;
	index = slot_symbol(file, ".rela.plt", slot) ?: slot_symbol(file, ".rela.dyn", slot);
	if (!index ||
	    !elf_file_read(file, symbols->sh_addr + index * sizeof(symbol), &symbol,
			   sizeof(symbol)) ||
	    ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
	    !elf_file_read(file, strings->sh_addr + symbol.st_name, name, sizeof(name) - 1))
		return false;
	*target = symbol.st_value;
	return !is_replaceable(name);
}

/*
 * The sampler's wrappers of jemalloc's mallocx family. They must not be exported: programs take
 * those names as the sign that jemalloc is there, and go on to call the rest of it. So, where it
 * is there, the files that were loaded with the program have their imports pointed here.
 */
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hook/sampler.h"

#ifdef __x86_64__
#define CALL_SLOT    R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#else
#define CALL_SLOT    R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#endif

enum {
	MALLOCX,
	RALLOCX,
	DALLOCX,
	SDALLOCX,
	FUNCTIONS
};

static void *next[FUNCTIONS];

#define NEXT(index, wrapper) ((typeof(wrapper) *)next[index])

static void *wrap_mallocx(size_t size, int flags)
{
	sampler_begin();
	return sampler_count(NEXT(MALLOCX, wrap_mallocx)(size, flags), size, false);
}

static void *wrap_rallocx(void *old, size_t size, int flags)
{
	struct sampler_resize resize;

	sampler_begin_resize(&resize, old);
	return sampler_end_resize(&resize, NEXT(RALLOCX, wrap_rallocx)(old, size, flags), size);
}

static void wrap_dallocx(void *block, int flags)
{
	sampler_free(block);
	NEXT(DALLOCX, wrap_dallocx)(block, flags);
}

static void wrap_sdallocx(void *block, size_t size, int flags)
{
	sampler_free(block);
	NEXT(SDALLOCX, wrap_sdallocx)(block, size, flags);
}

static const struct {
	const char *name;
	void *wrapper;
} functions[FUNCTIONS] = {
	[MALLOCX] = { "mallocx", wrap_mallocx },
	[RALLOCX] = { "rallocx", wrap_rallocx },
	[DALLOCX] = { "dallocx", wrap_dallocx },
	[SDALLOCX] = { "sdallocx", wrap_sdallocx },
};

struct loaded_file {
	uintptr_t bias;
	uintptr_t tags[DT_NUM];
	uintptr_t sealed_start, sealed_end; /* the pages that the loader has made read-only */
};

static void *page_of(uintptr_t address)
{
	return (void *)(address & -(uintptr_t)getpagesize());
}

/* Some loaders add the bias to the dynamic section's addresses, and some do not. */
static const void *table_at(const struct loaded_file *file, int tag)
{
	uintptr_t address = file->tags[tag];

	return (const void *)(address < file->bias ? address + file->bias : address);
}

static void set_slot(const struct loaded_file *file, void **slot, void *value)
{
	void *page = page_of((uintptr_t)slot);
	bool is_sealed =
		(uintptr_t)page - file->sealed_start < file->sealed_end - file->sealed_start;

	if (is_sealed && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE))
		return;
	*slot = value;
	if (is_sealed)
		mprotect(page, getpagesize(), PROT_READ);
}

static void bind_imports(const struct loaded_file *file, int table_tag, int size_tag)
{
	const Elf64_Rela *relocations = table_at(file, table_tag);
	const Elf64_Sym *symbols = table_at(file, DT_SYMTAB);
	const char *names = table_at(file, DT_STRTAB);

	for (size_t i = 0; i < file->tags[size_tag] / sizeof(*relocations); i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		void **slot = (void **)(file->bias + relocations[i].r_offset);
		uint32_t type = ELF64_R_TYPE(relocations[i].r_info);

		if ((type != CALL_SLOT && type != ADDRESS_SLOT) || symbol->st_shndx != SHN_UNDEF)
			continue;
		/* A call's slot may still wait to be bound. */
		for (int function = 0; function < FUNCTIONS; function++)
			if ((type == CALL_SLOT || *slot == next[function]) &&
			    !strcmp(names + symbol->st_name, functions[function].name))
				set_slot(file, slot, functions[function].wrapper);
	}
}

static int bind_file(struct dl_phdr_info *info, size_t size __attribute__((unused)),
		     void *context __attribute__((unused)))
{
	struct loaded_file file = { .bias = info->dlpi_addr };

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uintptr_t start = file.bias + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO) {
			file.sealed_start = (uintptr_t)page_of(start);
			file.sealed_end = (uintptr_t)page_of(start + segment->p_memsz);
		}
		for (const Elf64_Dyn *entry = (void *)start;
		     segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if ((uint64_t)entry->d_tag < DT_NUM)
				file.tags[entry->d_tag] = entry->d_un.d_val;
	}
	bind_imports(&file, DT_JMPREL, DT_PLTRELSZ);
	bind_imports(&file, DT_RELA, DT_RELASZ);
	return 0;
}

void sampler_bind_jemalloc(void)
{
	for (int function = 0; function < FUNCTIONS; function++) {
		next[function] = sampler_next(functions[function].name);
		if (!sampler_is_allocators(next[function]))
			return;
	}
	dl_iterate_phdr(bind_file, NULL);
}

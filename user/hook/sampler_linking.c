#include "hook/sampler_linking.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hook/sampler.h"

OLDEST(dlerror);
OLDEST(dlsym);

#ifdef __x86_64__
#define CALL_SLOT    R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#else
#define CALL_SLOT    R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#endif

struct loaded_file {
	uintptr_t bias;
	uintptr_t tags[DT_NUM];
	uintptr_t sealed_start, sealed_end; /* the pages that the loader has made read-only */
};

struct search {
	uintptr_t address;
	struct dl_phdr_info found;
};

static int find_file(struct dl_phdr_info *file, size_t size __attribute__((unused)), void *context)
{
	struct search *search = context;

	for (const Elf64_Phdr *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
	     part++) {
		if (part->p_type == PT_LOAD &&
		    search->address - file->dlpi_addr - part->p_vaddr < part->p_memsz) {
			search->found.dlpi_addr = file->dlpi_addr;
			search->found.dlpi_phdr = file->dlpi_phdr;
			search->found.dlpi_phnum = file->dlpi_phnum;
			return true;
		}
	}
	return false;
}

/* dladdr() would search the file's symbols too, and add a millisecond to each program's start. */
static struct dl_phdr_info file_of(const void *address)
{
	struct search search = { .address = (uintptr_t)address };

	if (address)
		dl_iterate_phdr(find_file, &search);
	return search.found;
}

void *sampler_next(const char *name)
{
	bool was_setting_up = sampler_thread.is_setting_up;
	int saved_errno = errno;
	void *found;

	sampler_thread.is_setting_up = true;
	found = dlsym(RTLD_NEXT, name);
	/* The second call frees the message. */
	while (!found && dlerror())
		continue;
	sampler_thread.is_setting_up = was_setting_up;
	errno = saved_errno;
	return found;
}

/* A wrapper that lies between us and the allocator seldom has malloc_usable_size(). */
bool sampler_is_allocators(const void *function)
{
	const void *file = file_of(function).dlpi_phdr;

	return file && (file == file_of(sampler_next("malloc")).dlpi_phdr ||
			file == file_of(sampler_next("malloc_usable_size")).dlpi_phdr);
}

static void *page_of(uintptr_t address)
{
	return (void *)(address & -(uintptr_t)getpagesize());
}

static struct loaded_file read_file(const struct dl_phdr_info *info)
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
	return file;
}

/* Some loaders add the bias to the dynamic section's addresses, and some do not. */
static void *table_at(const struct loaded_file *file, int tag)
{
	uintptr_t address = file->tags[tag];

	return (void *)(address < file->bias ? address + file->bias : address);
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

static void redirect_imports(const struct loaded_file *file, int table_tag, int size_tag,
			     const struct sampler_redirection *functions)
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
		for (const struct sampler_redirection *one = functions; one->name; one++)
			if ((type == CALL_SLOT || *slot == one->original) &&
			    !strcmp(names + symbol->st_name, one->name))
				set_slot(file, slot, one->wrapper);
	}
}

static int redirect_file(struct dl_phdr_info *info, size_t size __attribute__((unused)),
			 void *functions)
{
	struct loaded_file file = read_file(info);

	redirect_imports(&file, DT_JMPREL, DT_PLTRELSZ, functions);
	redirect_imports(&file, DT_RELA, DT_RELASZ, functions);
	return 0;
}

void sampler_redirect(struct sampler_redirection *functions)
{
	dl_iterate_phdr(redirect_file, functions);
}

/* Loaders pass over a local symbol. We are linked with DT_HASH, and with no code in these pages. */
void sampler_withdraw(bool (*is_unwanted)(const char *name))
{
	static bool has_begun;
	struct dl_phdr_info info = file_of(&has_begun);
	struct loaded_file file = read_file(&info);
	Elf64_Sym *symbols = table_at(&file, DT_SYMTAB);
	Elf64_Sym *end = symbols + ((const uint32_t *)table_at(&file, DT_HASH))[1];
	const char *names = table_at(&file, DT_STRTAB);
	char *start = page_of((uintptr_t)symbols);

	if (__atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED) ||
	    mprotect(start, (char *)end - start, PROT_READ | PROT_WRITE))
		return;
	for (Elf64_Sym *symbol = symbols; symbol < end; symbol++)
		if (is_unwanted(names + symbol->st_name))
			symbol->st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
	mprotect(start, (char *)end - start, PROT_READ);
}

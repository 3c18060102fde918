#include "elf/elf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/units.h"

/* A sparse file can claim any size at no cost to its owner. */
#define MAX_TABLE_BYTES	   (1024 * MIB)
#define USUAL_NAME_BYTES   1024
#define MAX_NAME_BYTES	   (128 * KIB)
#define MAX_NOTE_BYTES	   4096
#define MAX_BUILD_ID_BYTES 64

/* A row of .eh_frame_hdr's search table. Both count from the table's base. */
struct fde_row {
	int32_t code;
	int32_t fde;
};

struct fde_table {
	bool prepared;
	uint64_t base;
	size_t count;
	uint64_t address;     /* of the rows, where the file has them */
	struct fde_row *rows; /* where it does not */
};

struct elf_file {
	int fd;
	uint64_t size;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	size_t segment_count;
	Elf64_Shdr *sections;
	size_t section_count;
	char *section_names;
	size_t section_names_size;
	char build_id[2 * MAX_BUILD_ID_BYTES + 1];
	struct fde_table fdes;
};

static bool read_at(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
	return TEMP_FAILURE_RETRY(pread(file->fd, buffer, size, offset)) == (ssize_t)size;
}

static void *load_at(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	char *data;

	if (size > MIN(file->size, MAX_TABLE_BYTES))
		return NULL;
	data = xrealloc(NULL, size + 1);
	if (!read_at(file, offset, data, size)) {
		free(data);
		return NULL;
	}
	data[size] = '\0';
	return data;
}

void *elf_file_load(const struct elf_file *file, const Elf64_Shdr *section)
{
	if (!section || section->sh_type == SHT_NOBITS)
		return NULL;
	return load_at(file, section->sh_offset, section->sh_size);
}

/* A program runs without section headers, so bad ones are only left out. */
static void read_sections(struct elf_file *file)
{
	const Elf64_Ehdr *header = &file->header;

	if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum)
		return;
	file->sections = load_at(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	if (!file->sections)
		return;
	file->section_count = header->e_shnum;
	file->section_names = elf_file_load(file, &file->sections[header->e_shstrndx]);
	if (file->section_names)
		file->section_names_size = file->sections[header->e_shstrndx].sh_size;
}

static void find_build_id(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment)
{
	uint64_t step = alignment == 8 ? 8 : 4;
	uint8_t notes[MAX_NOTE_BYTES];
	Elf64_Nhdr note;

	size = MIN(size, sizeof(notes));
	if (file->build_id[0] || !read_at(file, offset, notes, size))
		return;
	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name = at + sizeof(note), value;

		memcpy(&note, notes + at, sizeof(note));
		value = roundup(name + note.n_namesz, step);
		if (value + note.n_descsz > size)
			return;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 &&
		    note.n_descsz <= MAX_BUILD_ID_BYTES) {
			for (size_t i = 0; i < note.n_descsz; i++)
				sprintf(file->build_id + 2 * i, "%02x", notes[value + i]);
			return;
		}
		at = roundup(value + note.n_descsz, step);
	}
}

static void read_build_id(struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".note.gnu.build-id");

	/* The section first: the segments of a separate debug file may describe the original. */
	if (section)
		find_build_id(file, section->sh_offset, section->sh_size, section->sh_addralign);
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_NOTE)
			find_build_id(file, segment->p_offset, segment->p_filesz, segment->p_align);
	}
}

static int read_headers(struct elf_file *file)
{
	Elf64_Ehdr *header = &file->header;
	struct stat status;

	if (fstat(file->fd, &status))
		return -errno;
	file->size = status.st_size;
	if (!S_ISREG(status.st_mode) || !read_at(file, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
		return -ENOEXEC;
	file->segments = load_at(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
	if (!file->segments)
		return -ENOEXEC;
	file->segment_count = header->e_phnum;
	read_sections(file);
	read_build_id(file);
	return 0;
}

int elf_file_open(int fd, struct elf_file **out)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	int err;

	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	err = file->fd < 0 ? -errno : read_headers(file);
	if (err) {
		elf_file_close(file);
		return err;
	}
	*out = file;
	return 0;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	if (file->fd >= 0)
		close(file->fd);
	free(file->segments);
	free(file->sections);
	free(file->section_names);
	arrfree(file->fdes.rows);
	free(file);
}

int elf_file_fd(const struct elf_file *file)
{
	return file->fd;
}

int elf_file_machine(const struct elf_file *file)
{
	return file->header.e_machine;
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}

bool elf_file_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
	       elf_file_section(file, ".note.go.buildid");
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const Elf64_Shdr *section = &file->sections[i];

		if (section->sh_name < file->section_names_size &&
		    strcmp(file->section_names + section->sh_name, name) == 0)
			return section;
	}
	return NULL;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static bool locate(const struct elf_file *file, uint64_t address, size_t size, uint64_t *offset)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
			*offset = segment->p_offset + within;
			return size <= segment->p_filesz - within;
		}
	}
	return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	return locate(file, address, 1, offset);
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset;

	return locate(file, address, size, &offset) && read_at(file, offset, buffer, size);
}

/* The symbols of one type that a table defines. */
struct symbol_table {
	const Elf64_Shdr *strings;
	Elf64_Sym *symbols; /* to be freed */
	size_t count;
};

static struct symbol_table load_symbols(const struct elf_file *file, uint32_t type, int symbol_type)
{
	const Elf64_Shdr *section = NULL;
	struct symbol_table table = { 0 };

	for (size_t i = 0; i < file->section_count && !section; i++)
		if (file->sections[i].sh_type == type)
			section = &file->sections[i];
	if (!section || section->sh_link >= file->section_count)
		return table;
	table.strings = &file->sections[section->sh_link];
	table.symbols = elf_file_load(file, section);
	for (size_t i = 0; table.symbols && i < section->sh_size / sizeof(Elf64_Sym); i++) {
		Elf64_Sym symbol = table.symbols[i];

		if (ELF64_ST_TYPE(symbol.st_info) == symbol_type && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_name < table.strings->sh_size)
			table.symbols[table.count++] = symbol;
	}
	return table;
}

static void visit_table(const struct elf_file *file, uint32_t type, int symbol_type,
			void (*visit)(void *context, const struct elf_function *function),
			void *context)
{
	struct symbol_table table = load_symbols(file, type, symbol_type);
	char *names = table.count ? elf_file_load(file, table.strings) : NULL;

	/* Cut off every version in one pass. */
	for (char *at = names; at && (at = memchr(at, '@', names + table.strings->sh_size - at));)
		*at = '\0';
	for (size_t i = 0; names && i < table.count; i++)
		visit(context, &(struct elf_function){ names + table.symbols[i].st_name,
						       table.symbols[i].st_value,
						       table.symbols[i].st_size });
	free(table.symbols);
	free(names);
}

static void list_table(const struct elf_file *file, uint32_t type, struct elf_span **spans)
{
	struct symbol_table table = load_symbols(file, type, STT_FUNC);

	for (size_t i = 0; i < table.count; i++) {
		const Elf64_Sym *symbol = &table.symbols[i];

		if (symbol->st_size)
			arrput(*spans,
			       ((struct elf_span){ file, symbol->st_value, symbol->st_size,
						   table.strings->sh_offset + symbol->st_name }));
	}
	free(table.symbols);
}

void elf_file_list_functions(const struct elf_file *file, struct elf_span **spans)
{
	list_table(file, SHT_DYNSYM, spans);
	list_table(file, SHT_SYMTAB, spans);
}

char *elf_span_name(const struct elf_span *span)
{
	const struct elf_file *file = span->file;
	uint64_t most = MIN(file->size - MIN(file->size, span->name_offset), MAX_NAME_BYTES);

	for (uint64_t size = MIN(USUAL_NAME_BYTES, most);; size = most) {
		char *name = load_at(file, span->name_offset, size);
		size_t length = name ? strcspn(name, "@") : 0;

		if (length && (length < size || size == most)) {
			name[length] = '\0';
			return name;
		}
		free(name);
		if (!length)
			return NULL;
	}
}

void elf_file_each_function(const struct elf_file *file,
			    void (*visit)(void *context, const struct elf_function *function),
			    void *context)
{
	visit_table(file, SHT_DYNSYM, STT_FUNC, visit, context);
	visit_table(file, SHT_SYMTAB, STT_FUNC, visit, context);
}

static void match_object(void *context, const struct elf_function *object)
{
	struct elf_function *wanted = context;

	if (!strcmp(object->name, wanted->name))
		wanted->address = object->address;
}

bool elf_file_find_object(const struct elf_file *file, const char *name, uint64_t *address)
{
	struct elf_function wanted = { .name = name };

	visit_table(file, SHT_DYNSYM, STT_OBJECT, match_object, &wanted);
	if (!wanted.address)
		visit_table(file, SHT_SYMTAB, STT_OBJECT, match_object, &wanted);
	*address = wanted.address;
	return wanted.address;
}

/* Takes the one form of table that linkers write. */
static bool use_linker_table(struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct {
		uint8_t version, pointer_encoding, count_encoding, row_encoding;
		int32_t eh_frame;
		uint32_t count;
	} header;

	if (!segment || !elf_file_read(file, segment->p_vaddr, &header, sizeof(header)) ||
	    header.version != 1 || header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	file->fdes.base = segment->p_vaddr;
	file->fdes.address = segment->p_vaddr + sizeof(header);
	file->fdes.count = header.count;
	return true;
}

static int compare_rows(const void *left, const void *right)
{
	const struct fde_row *a = left, *b = right;

	return COMPARE(a->code, b->code);
}

/*
 * gcc links static executables without the table. An entry whose address is not encoded in the
 * usual way is misplaced here, and so never used: what it covers is checked when it is decoded.
 */
static void build_table(struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".eh_frame");
	uint8_t *data = elf_file_load(file, section);
	struct {
		uint32_t length, cie, code;
	} entry;

	if (!data)
		return;
	for (uint64_t at = 0; at + sizeof(entry) <= section->sh_size;
	     at += sizeof(entry.length) + entry.length) {
		memcpy(&entry, data + at, sizeof(entry));
		if (!entry.length)
			break;
		if (entry.cie) {
			struct fde_row row = { at + offsetof(typeof(entry), code) + entry.code,
					       at };

			arrput(file->fdes.rows, row);
		}
	}
	free(data);
	array_sort(file->fdes.rows, compare_rows);
	file->fdes.base = section->sh_addr;
	file->fdes.count = arrlenu(file->fdes.rows);
}

bool elf_file_find_fde(struct elf_file *file, uint64_t address, uint64_t *fde)
{
	struct fde_table *table = &file->fdes;
	size_t low = 0;

	if (!table->prepared && !use_linker_table(file))
		build_table(file);
	table->prepared = true;

	for (size_t high = table->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct fde_row row;

		if (table->rows)
			row = table->rows[middle];
		else if (!elf_file_read(file, table->address + middle * sizeof(row), &row,
					sizeof(row)))
			return false;
		if (table->base + row.code <= address) {
			*fde = table->base + row.fde;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low > 0;
}

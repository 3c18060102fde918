/*
 * A 64-bit little-endian ELF file that nobody vouches for. Only the parts asked for are read, and
 * never through a mapping, so the file may be huge, or shrink while it is open. Not thread-safe.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file;

struct elf_function {
	const char *name;
	uint64_t address;
	uint64_t size;
};

/* Duplicates fd. Logs nothing; -ENOEXEC for any other kind of file. */
int elf_file_open(int fd, struct elf_file **out);
void elf_file_close(struct elf_file *file);

/* The file's own descriptor. */
int elf_file_fd(const struct elf_file *file);
/* EM_X86_64, EM_AARCH64, or one for which there are no unwind rules or probe sites. */
int elf_file_machine(const struct elf_file *file);
/* In hex, or "". */
const char *elf_file_build_id(const struct elf_file *file);
bool elf_file_is_go(const struct elf_file *file);

/*
 * Between offsets in the file and the addresses that its symbols use. Ask about the very byte:
 * the page at which a mapping starts may begin with the end of another segment.
 */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Whether all size bytes that are loaded at address could be read. */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);

/* NULL if there is none. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
/* The section's sh_size bytes and then a NUL, to be freed; NULL for NULL, or if unreadable. */
void *elf_file_load(const struct elf_file *file, const Elf64_Shdr *section);

/*
 * Visits the functions that .dynsym and .symtab define, some of them twice, IFUNCs aside.
 * A name has no @version, and lasts only for its visit.
 */
void elf_file_each_function(const struct elf_file *file,
			    void (*visit)(void *context, const struct elf_function *function),
			    void *context);

/* A function whose name is left in the file: those of a large library take many megabytes. */
struct elf_span {
	const struct elf_file *file;
	uint64_t address;
	uint64_t size;
	uint64_t name_offset;
};

/* Appends the same functions, if they have a size, to a growable array. */
void elf_file_list_functions(const struct elf_file *file, struct elf_span **spans);
/* To be freed; NULL if it has none. */
char *elf_span_name(const struct elf_span *span);

/* The address of a variable that the file defines. */
bool elf_file_find_object(const struct elf_file *file, const char *name, uint64_t *address);

/* The address of the one .eh_frame entry that could cover address. */
bool elf_file_find_fde(struct elf_file *file, uint64_t address, uint64_t *fde);

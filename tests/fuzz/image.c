#include "tests/fuzz/image.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const section_names[IMAGE_SECTIONS] = {
	".text", ".eh_frame", ".eh_frame_hdr", ".plt", ".rela.plt", ".dynsym", ".dynstr",
};

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[IMAGE_SECTIONS + 1]; /* the last finds .eh_frame_hdr */
	Elf64_Shdr sections[IMAGE_SECTIONS + 1]; /* the last holds the names */
	char names[IMAGE_SECTIONS][16];
};

struct elf_file *image_open(const void *data, size_t size)
{
	int fd = memfd_create("image", MFD_CLOEXEC);
	struct elf_file *file = NULL;

	require(write(fd, data, size) == (ssize_t)size);
	elf_file_open(fd, &file);
	close(fd);
	return file;
}

static void describe_file(struct headers *headers, int machine)
{
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		.e_machine = machine,
		.e_phoff = offsetof(struct headers, segments),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = ARRAY_SIZE(headers->segments),
		.e_shoff = offsetof(struct headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(headers->sections),
		.e_shstrndx = IMAGE_SECTIONS,
	};
	headers->segments[IMAGE_SECTIONS] =
		(Elf64_Phdr){ PT_GNU_EH_FRAME, .p_vaddr = IMAGE_ADDRESS(IMAGE_EH_FRAME_HDR) };
	headers->sections[IMAGE_SECTIONS] = (Elf64_Shdr){
		.sh_offset = offsetof(struct headers, names),
		.sh_size = sizeof(headers->names),
	};
}

struct image image_take(struct input *input)
{
	struct headers *headers = xcalloc(1, sizeof(*headers) + input->size);
	size_t size = sizeof(*headers);
	struct image image = { 0 };

	describe_file(headers, take_byte(input) & 1 ? EM_AARCH64 : EM_X86_64);
	for (int i = 0; i < IMAGE_SECTIONS; i++) {
		struct input part = take_part(input);

		if (i == IMAGE_TEXT)
			image.text = part;
		strcpy(headers->names[i], section_names[i]);
		headers->segments[i] =
			(Elf64_Phdr){ PT_LOAD, .p_offset = size, .p_vaddr = IMAGE_ADDRESS(i),
				      .p_filesz = part.size };
		headers->sections[i] = (Elf64_Shdr){
			i * sizeof(*headers->names), i == IMAGE_DYNSYM ? SHT_DYNSYM : SHT_PROGBITS,
			.sh_addr = IMAGE_ADDRESS(i), .sh_offset = size,
			.sh_size = part.size,	     .sh_link = IMAGE_DYNSTR
		};
		memcpy((char *)headers + size, part.data, part.size);
		size += part.size;
	}
	image.file = image_open(headers, size);
	require(image.file);
	free(headers);
	return image;
}

/* Seeds have two functions, of which the second starts here. */
#define SECOND 32
#define SLOT   (IMAGE_ADDRESS(IMAGE_PLT) + 0x1000)

struct program {
	bool is_arm64;
	uint8_t text[2 * SECOND];
	uint8_t plt[12];
	uint8_t initial[9]; /* the CIE from its alignments on, without augmentation data */
	uint8_t rules[2][23];
};

#define WORD(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24

// clang-format off
static const struct program programs[] = {
	{
		.text = {
			0xf3, 0x0f, 0x1e, 0xfa,		/* endbr64 */
			0x48, 0x85, 0xff, 0x74, 0x11,	/* test %rdi, %rdi; je to the ret */
			0x48, 0x89, 0xf8, 0x55,		/* mov %rdi, %rax; push %rbp */
			0x48, 0x89, 0xe5,		/* mov %rsp, %rbp */
			0xf0, 0xff, 0x00, 0x5d,		/* lock incl (%rax); pop %rbp */
			0x0f, 0x85, WORD(6), 0xc3,	/* jne to the second; ret */
			0x0f, 0x1f, 0x44, 0x00, 0x00,	/* nop */
			0x31, 0xc9, 0x41, 0x54,		/* xor %ecx, %ecx; push %r12 */
			0xe8, WORD(0xffffffd7),		/* call the first */
			0xe9, WORD(0x2ffd2),		/* jmp to the PLT */
			0x48, 0xc7, 0xc0, WORD(15), 0x0f, 0x05, 0x90, /* rt_sigreturn */
		},
		.plt = { 0xff, 0x25, WORD(0x1000 - 6) },
		.initial = { 1, 0x78, 16, DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1 },
		.rules = {
			{ DW_CFA_advance_loc | 13, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 6, 2,
			  DW_CFA_advance_loc | 3, DW_CFA_remember_state, DW_CFA_def_cfa_register, 6,
			  DW_CFA_advance_loc | 4, DW_CFA_restore_state,
			  DW_CFA_advance_loc | 6, DW_CFA_undefined, 16 },
			{ DW_CFA_advance_loc | 4,
			  DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
			  DW_CFA_expression, 6, 2, DW_OP_breg6, 0, DW_CFA_advance_loc | 4,
			  DW_CFA_expression, 16, 2, DW_OP_breg6, 8, DW_CFA_register, 6, 3 },
		},
	},
	{
		.is_arm64 = true,
		.text = {
			WORD(0xd503245f), WORD(0xb40000c0), /* bti c; cbz x0, to the ret */
			WORD(0xaa0003e9), WORD(0x9000000a), /* mov x9, x0; adrp x10 */
			WORD(0xa9bf7bfd), WORD(0xa8c17bfd), /* stp and ldp x29, x30 */
			WORD(0x54000041), WORD(0xd65f03c0), /* b.ne to the second; ret */
			WORD(0xf100001f), WORD(0xf9400003), /* cmp x0, #0; ldr x3, [x0] */
			WORD(0x36000040), WORD(0x97fffff5), /* tbz w0, #0; bl the first */
			WORD(0x1400bff4),		    /* b to the PLT */
			WORD(0xd2801168), WORD(0xd4000001), /* rt_sigreturn */
		},
		.plt = { WORD(0xb0000010), WORD(0xf9400211) },
		.initial = { 4, 0x78, 30, DW_CFA_def_cfa, 31, 0 },
		.rules = {
			{ DW_CFA_advance_loc | 5, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 29, 2,
			  DW_CFA_offset | 30, 1, DW_CFA_advance_loc | 1, DW_CFA_restore | 30,
			  DW_CFA_restore | 29, DW_CFA_def_cfa_offset, 0 },
			{ DW_CFA_advance_loc | 1, DW_CFA_AARCH64_negate_ra_state,
			  DW_CFA_def_cfa, 29, 16, DW_CFA_offset | 30, 1 },
		},
	},
};
// clang-format on

struct __attribute__((packed)) eh_frame {
	uint32_t length, id;
	uint8_t version;
	char augmentation[4];
	uint8_t alignments_and_return[3], data_size, data[2], rules[9];
	struct __attribute__((packed)) fde {
		uint32_t length, cie;
		int32_t code, code_size;
		uint8_t data_size, rules[23];
	} fdes[2];
};

struct eh_frame_hdr {
	uint8_t version, encodings[3];
	int32_t eh_frame, count;
	struct {
		int32_t code, fde;
	} rows[2];
};

static void put_unwind_tables(FILE *seed, const struct program *program, const char *augmentation,
			      bool with_index)
{
	const uint8_t relative = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
	struct eh_frame frames = { offsetof(struct eh_frame, fdes) - sizeof(frames.length),
				   .version = 1, .data_size = 2, .data = { relative, relative } };
	struct eh_frame_hdr index = {
		1, { relative, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4 }, .count = 2
	};

	strcpy(frames.augmentation, augmentation);
	memcpy(frames.alignments_and_return, program->initial, 3);
	memcpy(frames.rules, program->initial + 3, sizeof(program->initial) - 3);
	for (int i = 0; i < 2; i++) {
		int at = offsetof(struct eh_frame, fdes) + i * sizeof(struct fde);
		int address = IMAGE_ADDRESS(IMAGE_EH_FRAME) + at;
		int code = IMAGE_TEXT_ADDRESS + i * SECOND;

		frames.fdes[i] =
			(struct fde){ sizeof(struct fde) - sizeof(frames.length),
				      at + offsetof(struct fde, cie),
				      code - address - (int)offsetof(struct fde, code),
				      .code_size = i ? 20 - 6 * !program->is_arm64 : SECOND };
		memcpy(frames.fdes[i].rules, program->rules[i], sizeof(program->rules[i]));
		index.rows[i].code = code - IMAGE_ADDRESS(IMAGE_EH_FRAME_HDR);
		index.rows[i].fde = address - IMAGE_ADDRESS(IMAGE_EH_FRAME_HDR);
	}
	put_part(seed, &frames, sizeof(frames));
	put_part(seed, &index, with_index * sizeof(index));
}

void image_write_seeds(void (*finish)(FILE *seed))
{
	/* Handlers, and a signal frame. */
	static const char *const augmentations[] = { "zRL", "zRS", "zRB" };
	const Elf64_Rela relocation = { SLOT, .r_info = ELF64_R_INFO(1, 0) };
	const Elf64_Sym symbols[2] = {
		[1] = { 0, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, IMAGE_TEXT_ADDRESS, SECOND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(programs) * ARRAY_SIZE(augmentations); i++) {
		const struct program *program = &programs[i % ARRAY_SIZE(programs)];
		size_t variant = i / ARRAY_SIZE(programs);
		FILE *seed = seed_create();

		fputc(program->is_arm64, seed);
		put_part(seed, program->text, sizeof(program->text));
		put_unwind_tables(seed, program, augmentations[variant], variant);
		put_part(seed, program->plt, sizeof(program->plt));
		put_part(seed, &relocation, sizeof(relocation));
		put_part(seed, symbols, sizeof(symbols));
		put_literal_part(seed, "pool_allocate_block");
		finish(seed);
		fclose(seed);
	}
}

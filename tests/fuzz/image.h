/* Small ELF files whose headers are sound, and whose sections are the fuzzer's. */
#pragma once

#include "elf/elf_file.h"
#include "tests/fuzz/fuzz.h"

enum image_section {
	IMAGE_TEXT,
	IMAGE_EH_FRAME,
	IMAGE_EH_FRAME_HDR,
	IMAGE_PLT,
	IMAGE_RELA_PLT,
	IMAGE_DYNSYM,
	IMAGE_DYNSTR,
	IMAGE_SECTIONS
};

#define IMAGE_ADDRESS(section) (0x10000 * ((section) + 1))
#define IMAGE_TEXT_ADDRESS     IMAGE_ADDRESS(IMAGE_TEXT)

struct image {
	struct elf_file *file; /* the caller closes it */
	struct input text;
};

/* Takes a byte for the machine, and a part for each section. */
struct image image_take(struct input *input);
/* NULL if these bytes are no ELF file. */
struct elf_file *image_open(const void *data, size_t size);
/* Starts a seed with each of the images, and lets `finish` write the rest. */
void image_write_seeds(void (*finish)(FILE *seed));

#include "trace/python_binary.h"

#include <stdio.h>
#include <string.h>

#include "base/containers.h"

#define MAX_EVALUATOR_SIZE   (1 << 20)
#define MAX_RELOCATIONS_SIZE (1 << 28)
#define ARGUMENT_SETUP_SIZE  48
#define RELEASE_CANDIDATE    0xc

struct exports {
	struct code_extent evaluator;
	unsigned int minor; /* at least */
	bool is_free_threaded;
};

static void note_export(void *context, const struct elf_function *function)
{
	struct exports *exports = context;

	if (strcmp(function->name, "_PyEval_EvalFrameDefault") == 0)
		exports->evaluator =
			(struct code_extent){ function->address, function->size, false };
	else if (strcmp(function->name, "_Py_DecRefShared") == 0)
		exports->is_free_threaded = true;
	/* Before 3.11 no variable holds the version, but each added to the stable ABI. */
	else if (strcmp(function->name, "PyFrame_GetCode") == 0)
		exports->minor = MAX(exports->minor, 9);
	else if (strcmp(function->name, "Py_NewRef") == 0)
		exports->minor = MAX(exports->minor, 10);
}

/* The pointer that a variable starts with; some linkers put it only in the relocation. */
static uint64_t initial_pointer(const struct elf_file *file, uint64_t address)
{
	const Elf64_Shdr *section = elf_file_section(file, ".rela.dyn");
	Elf64_Rela *relocations;
	uint64_t pointer = 0;

	if (!elf_file_read(file, address, &pointer, sizeof(pointer)) || pointer || !section ||
	    section->sh_size > MAX_RELOCATIONS_SIZE)
		return pointer;
	relocations = elf_file_load(file, section);
	for (size_t i = 0; relocations && i < section->sh_size / sizeof(*relocations); i++)
		if (relocations[i].r_offset == address && !ELF64_R_SYM(relocations[i].r_info))
			pointer = relocations[i].r_addend;
	free(relocations);
	return pointer;
}

/* Where the instruction at `code` goes if it is a long jump, else 0. Six bytes are read. */
static uint64_t jump_target(int machine, const uint8_t *code, uint64_t address)
{
	int32_t word;

	if (machine == EM_AARCH64) {
		memcpy(&word, code, sizeof(word));
		return address % 4 == 0 && (uint32_t)word >> 26 == 5
			       ? address + ((int32_t)((uint32_t)word << 6) >> 4)
			       : 0;
	}
	memcpy(&word, code + 2, sizeof(word));
	return code[1] == 0xe9 || (code[0] == 0x0f && code[1] >> 4 == 8) ? address + 6 + word : 0;
}

/*
 * Compilers move a function's unlikely paths far away, where no symbol of a stripped file names
 * them. Bytes that merely look like jumps scatter, so that part is where most jumps out of the
 * function lead, tail calls aside.
 */
static struct code_extent find_cold_part(struct elf_file *file, const struct code_extent *hot)
{
	uint8_t *code = xcalloc(1, hot->size);
	struct code_extent cold = { 0 }, extent;
	struct {
		uint64_t key;
		int value;
	} *jumps = NULL;
	int most = 1;

	if (elf_file_read(file, hot->address, code, hot->size)) {
		for (uint64_t i = 0; i + 6 <= hot->size; i++) {
			uint64_t to =
				jump_target(elf_file_machine(file), code + i, hot->address + i);
			int count;

			if (code_extent_has(&cold, to))
				extent = cold;
			else if (!to || code_extent_has(hot, to) ||
				 !unwind_table_extent(file, to, &extent))
				continue;
			if (to == extent.address)
				continue;
			count = hmget(jumps, extent.address) + 1;
			hmput(jumps, extent.address, count);
			if (count > most) {
				most = count;
				cold = extent;
			}
		}
	}
	hmfree(jumps);
	free(code);
	return cold;
}

static bool find_parts(struct python_binary *binary, struct elf_file *file,
		       const struct python_version *version)
{
	uint64_t code_type, code_size, destructor;
	struct code_extent extent;

	if (!binary->evaluator.size || binary->evaluator.size > MAX_EVALUATOR_SIZE ||
	    !elf_file_find_object(file, "_PyRuntime", &binary->runtime) ||
	    !elf_file_find_object(file, "PyCode_Type", &code_type) ||
	    !elf_file_read(file, code_type + PYTHON_TYPE_BASIC_SIZE, &code_size,
			   sizeof(code_size)) ||
	    code_size != version->code_size)
		return false;
	destructor = initial_pointer(file, code_type + PYTHON_TYPE_DESTRUCTOR);
	if (!unwind_table_extent(file, destructor, &extent) || extent.address != destructor)
		return false;
	binary->code_destructor = (struct elf_function){ "code_dealloc", destructor, extent.size };
	binary->cold_evaluator = find_cold_part(file, &binary->evaluator);
	return true;
}

struct python_binary *python_binary_read(struct elf_file *file)
{
	struct python_binary *binary = xcalloc(1, sizeof(*binary));
	const struct python_version *version;
	struct exports exports = { 0 };
	const char *oddity = "";
	unsigned int major = 3;
	uint64_t address;
	uint32_t hex;

	elf_file_each_function(file, note_export, &exports);
	binary->evaluator = exports.evaluator;
	if (elf_file_find_object(file, "Py_Version", &address) &&
	    elf_file_read(file, address, &hex, sizeof(hex))) {
		major = hex >> 24;
		exports.minor = hex >> 16 & 0xff;
		if ((hex >> 4 & 0xf) < RELEASE_CANDIDATE)
			oddity = "a pre-release of ";
	}
	if (exports.is_free_threaded)
		oddity = "a free-threaded build of ";
	version = major == 3 ? python_version_find(exports.minor) : NULL;
	if (version && !*oddity && !find_parts(binary, file, version))
		oddity = "an unusual build of ";
	if (version && !*oddity)
		binary->version = version;
	else if (exports.minor)
		snprintf(binary->refusal, sizeof(binary->refusal), "is %sPython %u.%u", oddity,
			 major, exports.minor);
	else
		snprintf(binary->refusal, sizeof(binary->refusal), "is older than Python 3.%d",
			 PYTHON_OLDEST);
	return binary;
}

bool python_binary_evaluates(const struct python_binary *binary, uint64_t address)
{
	return binary && binary->version &&
	       (code_extent_has(&binary->evaluator, address) ||
		code_extent_has(&binary->cold_evaluator, address));
}

/* Its flags are the constant MAP_PRIVATE | MAP_ANONYMOUS; the mmap module's are its caller's. */
bool python_binary_maps_arenas(const struct python_binary *binary, const struct elf_file *file,
			       uint64_t address)
{
	static const uint8_t x86[] = { 0xb9, 0x22, 0, 0, 0 };	   /* mov $0x22, %ecx */
	static const uint8_t arm64[] = { 0x43, 0x04, 0x80, 0x52 }; /* mov w3, #0x22 */
	bool is_arm64 = elf_file_machine(file) == EM_AARCH64;
	uint8_t code[ARGUMENT_SETUP_SIZE];

	return binary && binary->version &&
	       elf_file_read(file, address - sizeof(code), code, sizeof(code)) &&
	       memmem(code, sizeof(code), is_arm64 ? arm64 : x86,
		      is_arm64 ? sizeof(arm64) : sizeof(x86));
}

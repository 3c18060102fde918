/*
 * The choice of probe sites, on x86-64 and arm64. Capstone's own account of what each instruction
 * writes, which the product does not use, is the judge of what a site may lie behind.
 */
#include <capstone/capstone.h>

#include "elf/probe_site.h"
#include "tests/fuzz/image.h"

struct judge {
	struct image image;
	bool is_arm64;
	csh capstone;
};

static bool decode(const struct judge *judge, uint64_t address, cs_insn **insn)
{
	uint64_t offset = address - IMAGE_TEXT_ADDRESS;

	return offset < judge->image.text.size &&
	       cs_disasm(judge->capstone, judge->image.text.data + offset,
			 judge->image.text.size - offset, address, 1, insn);
}

/* Whether a probe, or the unwinder after it, reads this register. */
static bool is_needed(const struct judge *judge, const char *name, unsigned int arguments)
{
	static const char *const x86[] = {
		" rsp esp sp spl rbp ebp bp bpl ",
		" rdi edi di dil ",
		" rsi esi si sil ",
		" rdx edx dx dl dh ",
		" rcx ecx cx cl ch ",
		" r8 r8d r8w r8b ",
		" r9 r9d r9w r9b ",
	};
	unsigned long number = strtoul(name + 1, NULL, 10);
	char word[16];

	if (judge->is_arm64 && strchr("xw", *name) && name[1] <= '9')
		return number < arguments || number >= 29;
	snprintf(word, sizeof(word), " %s ", name);
	if (judge->is_arm64)
		return strstr(" sp wsp fp lr ", word);
	for (size_t i = 0; i <= arguments && i < ARRAY_SIZE(x86); i++)
		if (strstr(x86[i], word))
			return true;
	return false;
}

static bool only_compares(const cs_insn *insn)
{
	return !strcmp(insn->mnemonic, "cmp") || !strcmp(insn->mnemonic, "cmn") ||
	       !strcmp(insn->mnemonic, "tst") || !strcmp(insn->mnemonic, "test");
}

static void require_harmless(const struct judge *judge, const cs_insn *insn, unsigned int arguments,
			     bool may_skip_null)
{
	bool branches = cs_insn_group(judge->capstone, insn, CS_GRP_JUMP);
	uint8_t read_count, written_count;
	cs_regs read, written;
	bool harms = cs_insn_group(judge->capstone, insn, CS_GRP_CALL) ||
		     cs_insn_group(judge->capstone, insn, CS_GRP_RET) ||
		     (branches && !may_skip_null);

	require(!cs_regs_access(judge->capstone, insn, read, &read_count, written, &written_count));
	/* Capstone 4 has a comparison write its first operand. */
	for (int i = 0; i < written_count && !only_compares(insn); i++)
		harms |= is_needed(judge, cs_reg_name(judge->capstone, written[i]), arguments);
	if (harms)
		fuzz_fail(__FILE__, __LINE__, "the site lies behind harmless code",
			  xasprintf("%s %s", insn->mnemonic, insn->op_str));
}

static void check_site(const struct judge *judge, const struct elf_function *function,
		       unsigned int arguments, bool may_skip_null)
{
	struct probe_site site =
		probe_site_choose_reading(judge->image.file, function, arguments, may_skip_null);
	uint64_t address = function->address;
	cs_insn *insn;

	require(site.address == address || site.emulated);
	while (address < site.address) {
		if (decode(judge, address, &insn)) {
			require_harmless(judge, insn, MAX(arguments, may_skip_null), may_skip_null);
			address += insn->size;
			cs_free(insn, 1);
		} else {
			/* Newer than Capstone, or undefined, so that no call gets past it. */
			require(judge->is_arm64);
			address += sizeof(uint32_t);
		}
	}
	require(address == site.address);
}

static void check_returns(const struct judge *judge, const struct elf_function *function)
{
	uint64_t *addresses;
	cs_insn *insn;

	probe_site_returns(judge->image.file, function, &addresses);
	array_for_each(address, addresses) {
		require(address == addresses || address[-1] < address[0]);
		if (*address >= IMAGE_ADDRESS(IMAGE_TEXT + 1))
			continue;
		require(decode(judge, *address, &insn) && strstr(insn->mnemonic, "ret"));
		cs_free(insn, 1);
	}
	arrfree(addresses);
	addresses = probe_site_plt_jumps(judge->image.file, function);
	arrfree(addresses);
}

static void run(struct input input)
{
	/* Opening one takes longer than a run. */
	static csh capstones[2];
	struct judge judge = { .image = image_take(&input) };
	struct elf_function function = { "f", .address = IMAGE_TEXT_ADDRESS + take_byte(&input) };
	uint8_t options = take_byte(&input);

	judge.is_arm64 = elf_file_machine(judge.image.file) == EM_AARCH64;
	if (!capstones[0]) {
		require(!cs_open(CS_ARCH_X86, CS_MODE_64, &capstones[0]));
		require(!cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstones[1]));
		cs_option(capstones[0], CS_OPT_DETAIL, CS_OPT_ON);
		cs_option(capstones[1], CS_OPT_DETAIL, CS_OPT_ON);
	}
	judge.capstone = capstones[judge.is_arm64];
	function.size = take_number(&input) ?: judge.image.text.size;
	check_site(&judge, &function, options >> 1 & 7, options & 1);
	check_returns(&judge, &function);
	elf_file_close(judge.image.file);
}

static void finish_seed(FILE *seed)
{
	static int count;

	fputc(count % 3 == 2 ? 32 : 0, seed);
	fputc(3 << 1 | (count < 3), seed);
	count++;
}

static void write_seeds(void)
{
	image_write_seeds(finish_seed);
}

const struct target prologue_target = { "prologue", run, write_seeds };

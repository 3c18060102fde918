#include "tests/unit/elf_fixture.h"

#include <errno.h>

#include "elf/instruction.h"
#include "elf/probe_site.h"

/*
 * Each example is a function in assembly. SITE marks the emulated instruction to be chosen, if
 * there is one; FOUND each return to be found. PART starts another function, and a backquote
 * stands for the example's number.
 */
#define SITE  "\n.type site`, %function\nsite`: "
#define FOUND "\nfound return`\n"
#define PART  "\n.cfi_endproc\n.cfi_startproc\n"

struct example {
	const char *code;
	bool is_free;
	unsigned int arguments; /* 0 for all */
	int result;		/* of probe_site_returns() */
};

static struct elf_file *assemble(const struct example *examples, size_t count,
				 const char *const *command)
{
	char *text;
	size_t size;
	FILE *source = open_memstream(&text, &size);
	const char *path;

	fputs(".macro found name\n.type \\name\\()_\\@, %function\n\\name\\()_\\@:\n.endm\n",
	      source);
	for (size_t i = 0; i < count; i++) {
		fprintf(source, ".type f%1$zu, %%function\nf%1$zu: .cfi_startproc\n", i);
		for (const char *at = examples[i].code; *at; at++)
			if (*at == '`')
				fprintf(source, "%zu", i);
			else
				fputc(*at, source);
		fputs("\n.cfi_endproc\n", source);
	}
	fclose(source);
	path = build("a.s", text, command);
	free(text);
	return open_elf(path);
}

static void check_sites(const struct example *examples, size_t count, const char *const *command)
{
	struct elf_file *file = assemble(examples, count, command);

	for (size_t i = 0; i < count; i++) {
		const struct example *example = &examples[i];
		struct elf_function function = function_named(file, scope_printf("f%zu", i));
		bool has_site = strstr(example->code, SITE);
		uint64_t expected =
			has_site ? function_named(file, scope_printf("site%zu", i)).address
				 : function.address;
		struct probe_site site = probe_site_choose_reading(
			file, &function, example->arguments ?: MAX_ARGUMENT_REGISTERS,
			example->is_free);

		if (site.address != expected || site.emulated != has_site)
			fail_with("chose +%lu, emulated %d, in: %s",
				  site.address - function.address, site.emulated, example->code);
	}
}

TEST(x86_sites)
{
	static const struct example examples[] = {
		{ .code = SITE "push %rbx; pop %rbx; ret" },
		{ .code = "endbr64;" SITE "push %r12; pop %r12; ret" },
		{ .code = "endbr64;" SITE "jmp elsewhere@PLT" },
		{ .code = "nopl 0(%rax,%rax);" SITE "nop; ret" },
		{ .code = "mov 8(%rip), %rax; test %rax, %rax;" SITE "je 1f; jmp *%rax; 1: ret" },
		/* free() */
		{ .code = "test %rdi, %rdi;" SITE "je 1f; push %rbx; pop %rbx; 1: ret" },
		{ .code = "test %rdi, %rdi; je 1f;" SITE "push %rbx; pop %rbx; 1: ret",
		  .is_free = true },
		{ .code = "test %rdi, %rdi;" SITE "je 1f; sub $8, %rsp; push %rbx; 1: ret",
		  .is_free = true },
		{ .code = "test %rdi, %rdi;" SITE "jne 1f; push %rbx; 1: ret", .is_free = true },
		{ .code = "test %edi, %edi;" SITE "je 1f; push %rbx; 1: ret", .is_free = true },
		{ .code = "test %rsi, %rsi;" SITE "je 1f; push %rbx; 1: ret", .is_free = true },
		{ .code = "test %rdi, %rdi;" SITE "je 1f; 2: push %rbx; jmp 2b; 1: ret",
		  .is_free = true },
		/* Something is no longer as at entry. */
		{ .code = "mov %rdi, %rcx; push %rbx; ret" },
		{ .code = "mov %rdi, %rcx;" SITE "push %rbx; ret", .arguments = 3 },
		{ .code = "mov $1, %ch; push %rbx; ret", .arguments = 4 },
		{ .code = "mul %rsi; push %rbx; ret", .arguments = 3 },
		{ .code = "xchg %rdi, %rax; push %rbx; ret" },
		{ .code = "sub $8, %rsp; call elsewhere@PLT" },
		{ .code = "xor %ebp, %ebp; push %rbx; ret" },
		{ .code = "mov %rax, (%rdi); push %rbx; ret" },
		/* Not once a call. */
		{ .code = "endbr64; 1: cmp (%rdi), %eax; jne 1b; ret" },
		{ .code = "endbr64; 1: push %rbx; pop %rbx; jne 2f; ret" PART "2: jmp 1b" },
		{ .code = "endbr64; 1: push %rbx; pop %rbx; jmp *%rax; loop 1b" },
		{ .code = "endbr64; push %rbx; .byte 0x06; ret" },
		{ .code = "ret; push %rbx" },
	};

	check_sites(examples, ARRAY_SIZE(examples), ARGS(CLANG_X86, "-shared"));
}

TEST(arm64_sites)
{
	static const struct example examples[] = {
		{ .code = SITE "cbz x0, 1f; stp x29, x30, [sp, #-16]!; 1: ret", .is_free = true },
		{ .code = "cbz x0, 1f;" SITE "adrp x9, 1f; 1: ret", .is_free = true },
		{ .code = SITE "cbz w0, 1f; adrp x9, 1f; 1: ret", .is_free = true },
		{ .code = "bti c; cmp x0, #16; tst x0, #7;" SITE "b.hi 1f; nop; 1: ret" },
		{ .code = "bti c; nop; mrs x9, tpidr_el0; ldr x9, [x9, #8];" SITE
			  "tbz x9, #3, 1f; 1: ret" },
		{ .code = "bti c;" SITE "b elsewhere" },
		{ .code = "mov x2, x0;" SITE "cbz x2, 1f; 1: ret", .arguments = 2 },
		{ .code = "mov x2, x0; cbz x2, 1f; 1: ret" },
		{ .code = "paciasp; cbz x0, 1f; 1: autiasp; ret" },
		{ .code = "stp x29, x30, [sp, #-16]!; adrp x9, 1f; 1: ret" },
		{ .code = "sub sp, sp, #16; adrp x9, 1f; 1: ret" },
		{ .code = "and sp, x9, #-16; adrp x9, 1f; 1: ret" },
		{ .code = "ldr x9, [x0], #8; adrp x9, 1f; 1: ret" },
		{ .code = "mov x9, x30; bl elsewhere; ret x9" },
		{ .code = "bti c; 1: ldr x9, [x0]; cbz x9, 1b; ret" },
	};

	check_sites(examples, ARRAY_SIZE(examples), ARGS(CLANG_ARM64, "-shared"));
}

struct marks {
	const char *prefix;
	const uint64_t *returns;
	size_t marked, found;
};

static void count_mark(void *context, const struct elf_function *function)
{
	struct marks *marks = context;

	if (strncmp(function->name, marks->prefix, strlen(marks->prefix)) != 0)
		return;
	marks->marked++;
	array_for_each(address, marks->returns)
		marks->found += *address == function->address;
}

static void check_returns(const struct example *examples, size_t count, const char *const *command)
{
	struct elf_file *file = assemble(examples, count, command);

	for (size_t i = 0; i < count; i++) {
		struct elf_function function = function_named(file, scope_printf("f%zu", i));
		uint64_t *returns;
		int result = probe_site_returns(file, &function, &returns);
		struct marks marks = { .prefix = scope_printf("return%zu_", i),
				       .returns = returns };

		elf_file_each_function(file, count_mark, &marks);
		if (result != examples[i].result || marks.found != marks.marked ||
		    arrlenu(returns) != marks.marked)
			fail_with("%d, and %zu returns of which %zu are right, in: %s", result,
				  arrlenu(returns), marks.found, examples[i].code);
		arrfree(returns);
	}
}

#define EXPORT(name) PART ".globl " name "\n.type " name ", %function\n" name ": "

TEST(x86_returns)
{
	static const struct example examples[] = {
		{ .code = "mov $0xc3c3c3c3, %eax; je 1f;" FOUND "ret; 1:" FOUND "rep; ret; ret" },
		{ .code = "je 1f; 2:" FOUND "ret" PART "1: jne 2b;" FOUND "ret" },
		{ .code = "je 1f;" FOUND "ret; 1: call abort@PLT; nop" PART "ret" },
		{ .code = "call 1f; ud2; ret" PART "1: ret" },
		{ .code = "je 1f; lock; 1: incl (%rdi);" FOUND "ret" },
		{ .code = "1: jmp 1b; .byte 0xc3" },
		{ .code = ".cfi_lsda 0x1b, catch\ncall throws@PLT;" FOUND "ret; catch:" FOUND
			  "ret" },
		{ .code = "jmp slow_path@PLT" EXPORT("slow_path") FOUND "ret" },
		{ .code = "jmp malloc@PLT" EXPORT("malloc") "ret", .result = -ENOTSUP },
		{ .code = "je elsewhere@PLT;" FOUND "ret", .result = -ENOTSUP },
		{ .code = "je 1f; jmp *%rax; 1:" FOUND "ret", .result = -ENOTSUP },
		{ .code = "call 1f; 2: pause; jmp 2b; 1: mov %rax, (%rsp); ret",
		  .result = -ENOTSUP },
		{ .code = "jmp 1f + 1; 1: mov $0xc3, %al;  ret", .result = -ENOTSUP },
		{ .code = "call elsewhere@PLT; .byte 0x06; ret", .result = -ENOTSUP },
		{ .code = "inc %eax" PART "ret", .result = -ENOTSUP },
	};

	check_returns(examples, ARRAY_SIZE(examples), ARGS(CLANG_X86, "-shared"));
	check_returns(examples, ARRAY_SIZE(examples),
		      ARGS(CLANG_X86, "-shared", "-Wl,-z,force-ibt"));
}

TEST(arm64_returns)
{
	static const struct example examples[] = {
		{ .code = "cbz x0, 1f; blr x1; autiasp;" FOUND
			  "ret; 1: tbz x0, #1, 2f; bl abort" PART "ret" PART "2:" FOUND "ret" },
		{ .code = "b 2f; 1:" FOUND "ret; 2: b.eq 1b; brk #1; ret" },
		{ .code = "b slow_path" EXPORT("slow_path") FOUND "ret" },
		{ .code = "b elsewhere", .result = -ENOTSUP },
		{ .code = "cbz x0, 1f; br x1; 1:" FOUND "ret", .result = -ENOTSUP },
		{ .code = ".arch_extension pauth\nretaa; ret", .result = -ENOTSUP },
	};

	check_returns(examples, ARRAY_SIZE(examples), ARGS(CLANG_ARM64, "-shared"));
}

struct listing {
	struct elf_file *file;
	struct {
		uint64_t key;
		const char *value;
	} * instructions;
	int sites_moved, returns;
};

static void check_against_listing(void *context, const struct elf_function *function)
{
	struct listing *listing = context;
	struct probe_site site =
		probe_site_choose_reading(listing->file, function, MAX_ARGUMENT_REGISTERS, true);
	uint64_t *returns;

	assert_non_null(hmget(listing->instructions, site.address));
	listing->sites_moved += site.address != function->address;
	probe_site_returns(listing->file, function, &returns);
	array_for_each(address, returns) {
		assert_contains(hmget(listing->instructions, *address) ?: "", "ret");
		listing->returns++;
	}
	arrfree(returns);
}

TEST(every_address_in_libc_is_an_instruction_to_objdump)
{
	char *text = lines_of(ARGS("objdump", "-d", "--no-show-raw-insn", libc_path())), *line,
	     *rest;
	struct listing listing = { .file = open_elf(libc_path()) };
	struct elf_function release = function_named(listing.file, "free");

	while ((line = strsep(&text, "\n"))) {
		uint64_t address = strtoull(line, &rest, 16);

		if (*rest == ':')
			hmput(listing.instructions, address, rest);
	}
	elf_file_each_function(listing.file, check_against_listing, &listing);
	hmfree(listing.instructions);
	assert_true(listing.sites_moved > 100 && listing.returns > 1000);
	assert_true(probe_site_choose_reading(listing.file, &release, MAX_ARGUMENT_REGISTERS, true)
			    .emulated);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(x86_sites),
		SCOPED_TEST(arm64_sites),
		SCOPED_TEST(x86_returns),
		SCOPED_TEST(arm64_returns),
		SCOPED_TEST(every_address_in_libc_is_an_instruction_to_objdump),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

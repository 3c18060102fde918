#include "tests/unit/elf_fixture.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unwind.h>

#include "elf/unwind_table.h"

#define MAX_COLUMNS 40
#define MAX_FRAMES  64

/* One row of `readelf --debug-dump=frames-interp`. */
struct row {
	uint64_t address;
	const char *cfa, *ra, *fp, *sp;
};

static size_t split(char *line, char **words)
{
	size_t count = 0;

	for (char *rest, *word = strtok_r(line, " ", &rest); word && count < MAX_COLUMNS;
	     word = strtok_r(NULL, " ", &rest))
		if (word[0] != '(') /* "r5 (rdi)" is one column */
			words[count++] = word;
	return count;
}

static bool is_either(const char *word, const char *a, const char *b)
{
	return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

/* readelf writes "u" for a register that is undefined, and for one that is not yet saved. */
static struct unwind_rule rule_of_row(const struct row *row, bool has_lr)
{
	const char *plus = strpbrk(row->cfa, "+-");
	const char *base = scope_printf("%.*s", (int)(plus - row->cfa), row->cfa);
	struct unwind_rule rule = { .cfa_offset = atoi(plus) };

	if (!has_lr && row->ra[0] == 'u')
		return (struct unwind_rule){ .flags = UNWIND_OUTERMOST };
	if (is_either(base, "rbp", "x29"))
		rule.flags |= UNWIND_BASE_FP;
	else if (!is_either(base, "rsp", "sp"))
		return (struct unwind_rule){ .flags = UNWIND_UNKNOWN };
	if (row->ra[0] == 'r' || row->sp[0] != 'u')
		return (struct unwind_rule){ .flags = UNWIND_UNKNOWN };
	if (row->ra[0] == 'c')
		rule.ra_offset = atoi(row->ra + 1);
	else
		rule.flags |= UNWIND_RA_IN_LR;
	if (row->fp[0] == 'c') {
		rule.flags |= UNWIND_FP_SAVED;
		rule.fp_offset = atoi(row->fp + 1);
	} else if (row->fp[0] == 'r') {
		rule.flags |= UNWIND_FP_LOST;
	}
	return rule;
}

static void assert_rule(struct elf_file *file, uint64_t address, struct unwind_rule expected)
{
	struct unwind_rule rule = unwind_table_rule(file, address);

	if (memcmp(&rule, &expected, sizeof(rule)) != 0)
		fail_with("at %lx: cfa %d ra %d fp %d flags %x, not cfa %d ra %d fp %d flags %x",
			  address, rule.cfa_offset, rule.ra_offset, rule.fp_offset, rule.flags,
			  expected.cfa_offset, expected.ra_offset, expected.fp_offset,
			  expected.flags);
}

/* Returns how many rows were compared. Those with expressions, which readelf hides, are not. */
static int compare_with_readelf(const char *path)
{
	char *text = lines_of(ARGS("readelf", "-wN", "--debug-dump=frames-interp", path)), *line;
	char *titles[MAX_COLUMNS] = {}, *words[MAX_COLUMNS];
	struct elf_file *file = open_elf(path);
	uint64_t end = 0;
	int compared = 0;

	while ((line = strsep(&text, "\n"))) {
		struct row row = { 0, "exp", "u", "u", "u" };
		size_t count;

		if (strstr(line, " CIE") || strstr(line, " FDE ")) {
			end = strstr(line, "..") ? strtoull(strstr(line, "..") + 2, NULL, 16) : 0;
			continue;
		}
		if (strstr(line, "LOC")) {
			split(line, titles);
			continue;
		}
		count = split(line, words);
		if (!end || count < 2 || strlen(words[0]) != 16)
			continue;
		row.address = strtoull(words[0], NULL, 16);
		row.cfa = words[1];
		for (size_t i = 2; i < count && titles[i]; i++) {
			if (is_either(titles[i], "ra", "x30"))
				row.ra = words[i];
			else if (is_either(titles[i], "rbp", "x29"))
				row.fp = words[i];
			else if (is_either(titles[i], "rsp", "sp"))
				row.sp = words[i];
		}
		if (row.address >= end || row.cfa[0] == 'e' || row.fp[0] == 'e')
			continue;
		assert_rule(file, row.address,
			    rule_of_row(&row, elf_file_machine(file) == EM_AARCH64));
		compared++;
	}
	return compared;
}

TEST(all_of_libc_agrees_with_readelf)
{
	assert_true(compare_with_readelf(libc_path()) > 10000);
}

TEST(a_static_executable_needs_no_search_table)
{
	const char *path = build("a.c", "int main(void) { return 0; }", ARGS("gcc", "-static"));

	assert_null(elf_file_segment(open_elf(path), PT_GNU_EH_FRAME));
	assert_true(compare_with_readelf(path) > 1000);
}

TEST(arm64_agrees_with_readelf)
{
	static const char source[] =
		"void use(void *);\n"
		"int leaf(int n) { return n + 1; }\n"
		"int small(void) { char a[32]; use(a); return a[0]; }\n"
		"int large(void) { char a[70000]; use(a); return a[0]; }\n"
		"int sized(int n) { char a[n]; use(a); return a[0]; }\n"
		"int aligned(void) { _Alignas(64) char a[64]; use(a); return a[0]; }\n";
	static const char *const flags[] = { "-fomit-frame-pointer", "-mbranch-protection=standard",
					     "-mbranch-protection=pac-ret+leaf+b-key" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		assert_true(compare_with_readelf(
				    build("a.c", source,
					  ARGS(CLANG_ARM64, "-O2", "-shared", flags[i]))) >= 8);
}

TEST(arm64_frames_of_every_kind)
{
	static const char source[] = ".type f, @function\n"
				     "f: .cfi_startproc\n"
				     "hint #25; .cfi_negate_ra_state\n"
				     "stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32\n"
				     ".cfi_offset x29, -32; .cfi_offset x30, -24\n"
				     "ldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0\n"
				     ".cfi_restore x29; .cfi_restore x30\n"
				     "ret; .cfi_endproc\n"
				     ".cfi_startproc; .cfi_undefined x30; nop; .cfi_endproc\n"
				     "nop; mov x8, #139; svc #0\n";
	struct elf_file *file = open_elf(build("a.s", source, ARGS(CLANG_ARM64, "-shared")));
	uint64_t f = function_named(file, "f").address;
	struct unwind_rule in_lr = { .flags = UNWIND_RA_IN_LR };

	assert_rule(file, f, in_lr);
	assert_rule(file, f + 4, in_lr);
	assert_rule(file, f + 8, (struct unwind_rule){ 32, -24, -32, UNWIND_FP_SAVED });
	assert_rule(file, f + 12, in_lr);
	assert_rule(file, f + 16, (struct unwind_rule){ .flags = UNWIND_OUTERMOST });
	assert_rule(file, f + 20, (struct unwind_rule){ .flags = UNWIND_UNKNOWN });
	assert_true(unwind_table_rule(file, f + 23).flags & UNWIND_SIGNAL);
	assert_rule(file, f - 1, (struct unwind_rule){ .flags = UNWIND_UNKNOWN });
}

/* Followed to the letter, each would take gigabytes, or run off its entry. */
TEST(malformed_entries_cost_nothing_and_give_no_wrong_rule)
{
	static const char source[] =
		".type f, @function\n"
		"f: .cfi_startproc; nop\n"
		/* DW_CFA_undefined for register 2^26, which no rule needs */
		".cfi_escape 0x07, 0x80, 0x80, 0x80, 0x20; nop\n"
		".rept 1000; .cfi_remember_state; .endr; nop; .cfi_endproc\n"
		".cfi_startproc; .cfi_escape 0x0b; nop; .cfi_endproc\n" /* restores no state */
		".cfi_startproc; .cfi_escape 0x0f, 0x7f; nop; .cfi_endproc\n" /* a cut expression */
		".cfi_startproc; .cfi_escape 0x0e, 0x88, 0x80, 0x80, 0x80, 0x10; nop\n" /* 2^32 + 8
											 */
		".cfi_endproc\n";
	struct elf_file *file = open_elf(build("a.s", source, ARGS(CLANG_X86, "-shared")));
	uint64_t f = function_named(file, "f").address;

	assert_rule(file, f + 1, (struct unwind_rule){ 8, .ra_offset = -8 });
	for (int i = 2; i <= 5; i++)
		assert_rule(file, f + i, (struct unwind_rule){ .flags = UNWIND_UNKNOWN });
}

/* As glibc's rawmemchr does. */
TEST(a_return_address_in_another_register_does_not_end_the_stack)
{
	struct elf_file *file = open_elf(build(
		"a.s",
		".type f, @function\nf: .cfi_startproc; .cfi_return_column x15; nop; .cfi_endproc\n",
		ARGS(CLANG_ARM64, "-shared")));

	assert_rule(file, function_named(file, "f").address,
		    (struct unwind_rule){ .flags = UNWIND_UNKNOWN });
}

/* This program's own stack, as libgcc sees it and as the rules do. */
static struct {
	uint64_t expected[MAX_FRAMES], walked[MAX_FRAMES];
	size_t expected_count, walked_count;
	uint32_t flags_seen, last_flags;
	bool saw_realigned;
} stack;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *unused)
{
	(void)unused;
	if (_Unwind_GetIP(context) && stack.expected_count < MAX_FRAMES)
		stack.expected[stack.expected_count++] = _Unwind_GetIP(context);
	return _URC_NO_REASON;
}

static struct unwind_rule own_rule(uint64_t pc)
{
	struct link_map *module;
	Dl_info info;

	if (!dladdr1((void *)pc, &info, (void **)&module, RTLD_DL_LINKMAP))
		return (struct unwind_rule){ .flags = UNWIND_UNKNOWN };
	return unwind_table_rule(open_elf(module->l_name[0] ? module->l_name : "/proc/self/exe"),
				 pc - module->l_addr);
}

__attribute__((no_sanitize_address)) static uint64_t word_at(uint64_t address)
{
	return *(uint64_t *)address;
}

static void walk_by_rules(uint64_t pc, uint64_t sp, uint64_t fp)
{
	for (bool is_exact = false; stack.walked_count < MAX_FRAMES;) {
		struct unwind_rule rule = own_rule(pc - !is_exact);
		uint64_t base = rule.flags & UNWIND_BASE_FP ? fp : sp;

		stack.walked[stack.walked_count++] = pc;
		stack.flags_seen |= stack.last_flags = rule.flags;
		if (rule.flags & (UNWIND_UNKNOWN | UNWIND_OUTERMOST))
			return;
		is_exact = rule.flags & UNWIND_SIGNAL;
		stack.saw_realigned |= !is_exact && rule.flags & UNWIND_CFA_DEREF;
		sp = base + rule.cfa_offset;
		if (rule.flags & UNWIND_CFA_DEREF)
			sp = word_at(sp);
		pc = word_at((rule.flags & UNWIND_RA_FROM_BASE ? base : sp) + rule.ra_offset);
		if (rule.flags & UNWIND_FP_SAVED)
			fp = word_at((rule.flags & UNWIND_FP_FROM_BASE ? base : sp) +
				     rule.fp_offset);
	}
}

static void walk_both_ways(int signal)
{
	ucontext_t here;

	(void)signal;
	_Unwind_Backtrace(note_frame, NULL);
	getcontext(&here);
#ifdef __x86_64__
	walk_by_rules(here.uc_mcontext.gregs[REG_RIP], here.uc_mcontext.gregs[REG_RSP],
		      here.uc_mcontext.gregs[REG_RBP]);
#else
	walk_by_rules(here.uc_mcontext.pc, here.uc_mcontext.sp, here.uc_mcontext.regs[29]);
#endif
}

static void assert_walks_agree(void)
{
	assert_int_equal(stack.last_flags, UNWIND_OUTERMOST);
	assert_true(stack.flags_seen & UNWIND_SIGNAL);
	assert_true(stack.saw_realigned);
	assert_int_equal(stack.walked_count, stack.expected_count);
	/* The two start at different calls in walk_both_ways(). */
	assert_memory_equal(stack.walked + 1, stack.expected + 1,
			    (stack.walked_count - 1) * sizeof(*stack.walked));
	memset(&stack, 0, sizeof(stack));
}

TEST(own_stack_is_walked_through_a_signal_and_a_realigned_frame)
{
	static const char source[] = "#include <signal.h>\n"
				     "void *realigned(void *none) {\n"
				     "	_Alignas(64) volatile char a[64];\n"
				     "	volatile char b[(long)none + 8];\n"
				     "	a[0] = b[0] = raise(SIGUSR1);\n"
				     "	return (void *)(long)(a[0] + b[0]);\n"
				     "}\n";
	struct sigaction action = { .sa_handler = walk_both_ways };
	void *(*realigned)(void *);
	pthread_t thread;

#ifndef __x86_64__
	skip_because("gcc realigns the stack in this way only on x86");
#endif
	realigned = dlsym(
		dlopen(build("a.c", source, ARGS("gcc", "-O2", "-shared", "-fPIC")), RTLD_NOW),
		"realigned");
	sigaction(SIGUSR1, &action, NULL);
	realigned(NULL);
	assert_walks_agree();
	assert_int_equal(pthread_create(&thread, NULL, realigned, NULL), 0);
	pthread_join(thread, NULL);
	assert_walks_agree();
}

TEST(a_signal_trampoline_without_an_entry_gets_the_rule_that_glibc_has)
{
	struct elf_file *file =
		open_elf(build("a.s", ".type f, @function\nnop\nf: mov $15, %rax; syscall\n",
			       ARGS(CLANG_X86, "-shared")));
	struct sigaction action = { .sa_handler = walk_both_ways };

#ifndef __x86_64__
	skip_because("glibc has a trampoline of its own only on x86");
#endif
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR1, NULL, &action);
	assert_rule(file, function_named(file, "f").address - 1,
		    own_rule((uint64_t)action.sa_restorer - 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(all_of_libc_agrees_with_readelf),
		SCOPED_TEST(a_static_executable_needs_no_search_table),
		SCOPED_TEST(arm64_agrees_with_readelf),
		SCOPED_TEST(arm64_frames_of_every_kind),
		SCOPED_TEST(malformed_entries_cost_nothing_and_give_no_wrong_rule),
		SCOPED_TEST(a_return_address_in_another_register_does_not_end_the_stack),
		SCOPED_TEST(own_stack_is_walked_through_a_signal_and_a_realigned_frame),
		SCOPED_TEST(a_signal_trampoline_without_an_entry_gets_the_rule_that_glibc_has),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

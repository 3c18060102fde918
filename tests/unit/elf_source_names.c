#include "tests/unit/elf_fixture.h"

#include <sys/stat.h>

#include "elf/source_names.h"
#include "elf/symbol_name.h"

static const char program[] =
	"extern \"C\" void *malloc(unsigned long);\n"
	"#define INLINE inline __attribute__((always_inline))\n"
	"namespace shop {\n"
	"template <class T> struct Shelf {\n"
	"	INLINE T *grow(int n) { T *p = (T *)malloc(n); p[1] = 7; return p; }\n" /* 5 */
	"};\n"
	"namespace { struct Clerk { INLINE int *fetch(int n); }; }\n"
	"int *Clerk::fetch(int n) { int *p = Shelf<int>().grow(n); p[2] = n; return p; }\n"
	"int *order(int n) {\n"
	"	for (int i = 0;; i++) { int *p = Clerk().fetch(n + i); if (*p) return p; }\n" /* 10
											       */
	"}\n"
	"}\n"
	"extern \"C\" {\n"
	"static __attribute__((noinline, used)) int hidden(int n) { return n * 5; }\n"
	"int __shop_count(int n) { return hidden(n) + 1; }\n" /* 15 */
	"int count(int) __attribute__((alias(\"__shop_count\")));\n"
	"}\n";

#define LIBRARY "-O2", "-shared", "-fPIC"

static void close_names(void *names)
{
	source_names_close(names);
}

/* path is inside the test's folder, which stands for the target's root. */
static struct source_names *open_names(const char *path)
{
	int fd = open(path, O_RDONLY), root_fd = open(temp_path(""), O_PATH);
	struct source_names *names = NULL;

	assert_int_equal(source_names_open(fd, root_fd, path + strlen(temp_path("")) - 1, &names),
			 0);
	close(fd);
	close(root_fd);
	scope_defer(close_names, names);
	return names;
}

/* "function:line < caller:line" */
static const char *chain_at(struct source_names *names, uint64_t address)
{
	const struct source_name *found;
	size_t count = source_names_find(names, address, &found);
	const char *chain = "";

	for (size_t i = 0; i < count; i++)
		chain = scope_printf("%s%s%s:%u", chain, i ? " < " : "", found[i].function,
				     found[i].line);
	return chain;
}

static const char *chains_in(const char *path, struct elf_function function)
{
	struct source_names *names = open_names(path);
	const char *chains = "";

	for (uint64_t i = 0; i < function.size; i++)
		chains = scope_printf("%s%s\n", chains, chain_at(names, function.address + i));
	return chains;
}

static void assert_lines_match_addr2line(const char *path, struct elf_function function)
{
	struct source_names *names = open_names(path);

	for (uint64_t at = function.address; at < function.address + function.size; at += 3) {
		char *text = lines_of(ARGS("addr2line", "-i", "-e", path, scope_printf("%lx", at)));
		const struct source_name *found;
		size_t count = source_names_find(names, at, &found);

		for (size_t i = 0; i < count; i++) {
			char *line = strsep(&text, "\n");

			assert_non_null(line);
			if (found[i].line || !strstr(line, ":?"))
				assert_string_equal(
					strsep(&line, " "),
					scope_printf("%s:%u", found[i].file, found[i].line));
		}
		assert_string_equal(text, "");
	}
}

TEST(inlined_calls_are_named_in_full)
{
	const char *const *const commands[] = {
		ARGS("g++", "-g", LIBRARY),
		ARGS("g++", "-gdwarf-4", "-gz", LIBRARY),
		ARGS("g++", "-g", "-flto", LIBRARY),
		ARGS(CLANG_X86, "-g", LIBRARY),
		ARGS(CLANG_ARM64, "-gdwarf-4", "-ffunction-sections", LIBRARY),
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		const char *path = build("a.cc", program, commands[i]);
		const char *chains =
			chains_in(path, function_named(open_elf(path), "_ZN4shop5orderEi"));

		assert_contains(chains, "shop::Shelf<int>::grow(int):5 < "
					"shop::(anonymous namespace)::Clerk::fetch");
		assert_contains(chains, ":8 < shop::order(int):10\n");
	}
}

TEST(lines_agree_with_addr2line)
{
	const char *gcc = build("a.cc", program, ARGS("g++", "-g", LIBRARY));
	const char *clang = build("b.cc", program, ARGS("clang", "-gdwarf-4", LIBRARY));

	assert_null(elf_file_section(open_elf(clang), ".debug_aranges"));
	assert_lines_match_addr2line(gcc, function_named(open_elf(gcc), "_ZN4shop5orderEi"));
	assert_lines_match_addr2line(clang, function_named(open_elf(clang), "_ZN4shop5orderEi"));
}

TEST(a_symbol_names_only_what_it_covers)
{
	const char *path = build("a.cc", program, ARGS("g++", "-fno-toplevel-reorder", LIBRARY));
	struct elf_file *file = open_elf(path);
	struct elf_function hidden = function_named(file, "hidden");
	struct elf_function count = function_named(file, "__shop_count");
	struct source_names *names;

	assert_string_equal(chain_at(open_names(path), hidden.address), "hidden:0");
	output_of(ARGS("strip", path));
	names = open_names(path);
	assert_string_equal(chain_at(names, hidden.address), "");
	assert_string_equal(chain_at(names, count.address + count.size - 1), "count:0");
	assert_string_equal(chain_at(names, count.address + count.size), "");
}

/* Builds /lib.cc.elf and moves its debug information to /lib.debug. Returns where hidden() is. */
static uint64_t build_split(const char *build_id)
{
	const char *path = build("lib.cc", program, ARGS("g++", "-g", build_id, LIBRARY));
	uint64_t hidden = function_named(open_elf(path), "hidden").address;

	output_of(ARGS("objcopy", "--only-keep-debug", path, temp_path("lib.debug")));
	output_of(ARGS("objcopy", "--strip-all", "--add-gnu-debuglink", temp_path("lib.debug"),
		       path));
	return hidden;
}

static const char *split_chain_at(uint64_t address)
{
	return chain_at(open_names(temp_path("lib.cc.elf")), address);
}

static void move(const char *from, const char *to)
{
	output_of(ARGS("install", "-D", temp_path(from), temp_path(to)));
	assert_int_equal(unlink(temp_path(from)), 0);
}

TEST(debug_files_are_found_inside_the_root)
{
	static const char *const places[] = { "lib.debug", ".debug/lib.debug",
					      "usr/lib/debug/lib.debug",
					      "usr/lib/debug/.build-id/ab/cdef.debug",
					      "elsewhere" };
	uint64_t hidden = build_split("-Wl,--build-id=0xabcdef");

	for (size_t i = 1; i < ARRAY_SIZE(places); i++) {
		assert_string_equal(split_chain_at(hidden), "hidden:14");
		move(places[i - 1], places[i]);
	}
	assert_string_equal(split_chain_at(hidden), "");

	/* A link counts from the target's root, not from ours. */
	assert_int_equal(symlink("/elsewhere", temp_path("lib.debug")), 0);
	assert_string_equal(split_chain_at(hidden), "hidden:14");
	unlink(temp_path("lib.debug"));
	assert_int_equal(symlink(temp_path("elsewhere"), temp_path("lib.debug")), 0);
	assert_string_equal(split_chain_at(hidden), "");

	unlink(temp_path("lib.debug"));
	assert_int_equal(mkfifo(temp_path("lib.debug"), 0600), 0);
	assert_string_equal(split_chain_at(hidden), "");
}

TEST(the_debug_file_of_another_build_is_ignored)
{
	uint64_t hidden = build_split("-Wl,--build-id=0xabcdef");

	move("lib.debug", "old");
	build_split("-Wl,--build-id=0xabcd00");
	move("old", "lib.debug");
	assert_string_equal(split_chain_at(hidden), "");

	/* With no build id, the checksum decides. */
	hidden = build_split("-Wl,--build-id=none");
	assert_string_equal(split_chain_at(hidden), "hidden:14");
	assert_int_equal(truncate(temp_path("lib.debug"), 1 << 20), 0);
	assert_string_equal(split_chain_at(hidden), "");
}

TEST(what_dwz_moved_is_followed_only_inside_the_root)
{
	const char *path = build("a.cc", program, ARGS("g++", "-g", LIBRARY));
	const char *twin = temp_path("twin");
	struct elf_function order = function_named(open_elf(path), "_ZN4shop5orderEi");
	const char *before = chains_in(path, order), *shared = temp_path("shared");

	output_of(ARGS("cp", path, twin));
	output_of(ARGS("dwz", "-m", shared, path, twin));
	assert_null(strstr(chains_in(path, order), "grow"));
	move("shared", shared);
	/* libdw would block on this if it opened the path that the file names. */
	assert_int_equal(mkfifo(shared, 0600), 0);
	assert_string_equal(chains_in(path, order), before);
}

TEST(symbols_read_as_they_were_written)
{
	static const char *const cases[][2] = {
		{ "parse.part.0", "parse" },
		{ "parse.isra.0.constprop.3.cold", "parse" },
		{ "_ZN4shop5orderEi.cold", "shop::order(int)" },
		{ "_ZN4shop5orderEi.llvm.123", "shop::order(int)" },
		{ "main.partition", "main.partition" },
		{ "_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE",
		  "alloc::raw_vec::finish_grow" },
		{ "_RNvNtCs1234_4shop5shelf4grow", "shop::shelf::grow" },
		{ "_Znonsense", "_Znonsense" },
	};
	const char *doubling = "_Z1f1AIiiE";
	char *name;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		name = symbol_name_readable(cases[i][0]);
		assert_string_equal(name, cases[i][1]);
		free(name);
	}
	/* Each argument is twice as long as the one before: 60 GB in all. */
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *digit; digit++)
		doubling = scope_printf("%sS_IS%c_S%c_E", doubling, *digit, *digit);
	name = symbol_name_readable(doubling);
	assert_contains(name, "f(A<int, int>, A<A<int, int>, A<int, int> >, ");
	assert_true(strlen(name) < 5000);
	free(name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(inlined_calls_are_named_in_full),
		SCOPED_TEST(lines_agree_with_addr2line),
		SCOPED_TEST(a_symbol_names_only_what_it_covers),
		SCOPED_TEST(debug_files_are_found_inside_the_root),
		SCOPED_TEST(the_debug_file_of_another_build_is_ignored),
		SCOPED_TEST(what_dwz_moved_is_followed_only_inside_the_root),
		SCOPED_TEST(symbols_read_as_they_were_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/elf_fixture.h"

#include <errno.h>
#include <sys/mman.h>

#include "elf/instruction.h"
#include "elf/probe_site.h"
#include "elf/source_names.h"
#include "elf/unwind_table.h"

static const char program[] = "#include <stdlib.h>\n"
			      "static inline void *inner(int n) { return malloc(n * 3); }\n"
			      "void *outer(int n) { if (n > 9) abort(); return inner(n); }\n"
			      "void *tail(int n) { return n ? outer(n + 1) : 0; }\n"
			      "int main(int n, char **v) { return !tail(n); }\n";

struct tally {
	const char *key;
	int value;
};

static void count_function(void *context, const struct elf_function *function)
{
	struct tally **seen = context;
	char *key = xasprintf("%lx %lu %s", function->address, function->size, function->name);
	int count = shget(*seen, key);

	shput(*seen, key, count + 1);
	free(key);
}

static void assert_functions_match_readelf(const char *path)
{
	char *text = lines_of(ARGS("readelf", "-sW", "--sym-base=10", path)), *line;
	char type[16], section[16], name[512];
	struct tally *seen = NULL;
	uint64_t address, size;

	sh_new_strdup(seen);
	elf_file_each_function(open_elf(path), count_function, &seen);
	assert_true(shlen(seen) > 3);
	while ((line = strsep(&text, "\n"))) {
		if (sscanf(line, "%*d: %lx %lu %15s %*s %*s %15s %511[^@]", &address, &size, type,
			   section, name) == 5 &&
		    strcmp(type, "FUNC") == 0 && strcmp(section, "UND") != 0) {
			ptrdiff_t at =
				shgeti(seen, scope_printf("%lx %lu %s", address, size, name));

			if (at < 0)
				fail_with("missed %s", line);
			seen[at].value--;
		}
	}
	for (ptrdiff_t i = 0; i < shlen(seen); i++)
		if (seen[i].value)
			fail_with("readelf does not list %s as often", seen[i].key);
	shfree(seen);
}

TEST(functions_are_those_that_readelf_lists)
{
	assert_functions_match_readelf(libc_path());
	assert_functions_match_readelf(build("a.c", program, ARGS("gcc", "-static")));
}

TEST(versions_are_cut_from_names)
{
	const char *script = temp_path("versions");
	struct elf_file *file;

	file_fill(script, "OLD {};");
	file = open_elf(
		build("a.c", "__attribute__((symver(\"grab@OLD\"))) void first(void) {}",
		      ARGS("gcc", "-shared", "-Xlinker", "--version-script", "-Xlinker", script)));
	assert_int_equal(function_named(file, "grab").address,
			 function_named(file, "first").address);
}

TEST(build_id_and_go_are_recognised)
{
	struct elf_file *c =
		open_elf(build("a.c", program, ARGS("gcc", "-Wl,--build-id=0x00ff17")));
	struct elf_file *go = open_elf(build("b.s", ".section .go.buildinfo, \"aw\"\n.byte 0\n",
					     ARGS(CLANG_X86, "-shared", "-Wl,--build-id=none")));

	assert_string_equal(elf_file_build_id(c), "00ff17");
	assert_string_equal(elf_file_build_id(go), "");
	assert_false(elf_file_is_go(c));
	assert_true(elf_file_is_go(go));
}

TEST(offsets_lead_to_the_code)
{
	/* lld gives each segment its own distance between offsets and addresses. */
	const char *path = build("a.s", ".type f, @function\nf: .ascii \"here\"\n",
				 ARGS(CLANG_X86, "-shared"));
	struct elf_file *file = open_elf(path);
	uint64_t address = function_named(file, "f").address, offset, again;

	assert_true(elf_file_offset_of(file, address, &offset));
	assert_int_not_equal(offset, address);
	assert_memory_equal(file_contents(path, NULL) + offset, "here", 4);
	assert_true(elf_file_address_of(file, offset, &again));
	assert_int_equal(again, address);
	assert_false(elf_file_offset_of(file, 1 << 30, &offset));
	assert_false(elf_file_address_of(file, 1 << 30, &again));
}

TEST(other_files_are_refused)
{
	const char *paths[] = {
		temp_path("empty"),
		temp_path("text"),
		temp_path(""),
		build("a.s", "ret\n", ARGS(CLANG_FOR("i386-linux-gnu"), "-shared")),
	};
	struct elf_file *file;

	file_fill(paths[0], "");
	file_fill(paths[1], program);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int fd = open(paths[i], O_RDONLY);

		assert_int_equal(elf_file_open(fd, &file), -ENOEXEC);
		close(fd);
	}
}

TEST(a_file_may_shrink_while_open)
{
	const char *path = build("a.c", program, ARGS("gcc", "-g"));
	struct elf_file *file = open_elf(path);
	struct elf_function outer = function_named(file, "outer");
	const struct source_name *found;
	struct source_names *names;
	uint64_t *returns;

	assert_int_equal(source_names_open(elf_file_fd(file), -1, path, &names), 0);
	assert_int_equal(truncate(path, 0), 0);

	assert_int_equal(unwind_table_rule(file, outer.address).flags, UNWIND_UNKNOWN);
	assert_int_equal(
		probe_site_choose_reading(file, &outer, MAX_ARGUMENT_REGISTERS, false).address,
		outer.address);
	assert_int_equal(probe_site_returns(file, &outer, &returns), -ENOTSUP);
	assert_null(returns);
	assert_int_equal(source_names_find(names, outer.address, &found), 1);
	assert_int_equal(found->line, 3);
	source_names_close(names);
}

struct visit {
	struct elf_file *file;
	struct source_names *names;
	int functions;
};

static void ask_everything(void *context, const struct elf_function *function)
{
	struct visit *visit = context;
	struct probe_site site =
		probe_site_choose_reading(visit->file, function, MAX_ARGUMENT_REGISTERS, true);
	const struct source_name *found;
	uint64_t *returns;

	assert_true(site.address >= function->address);
	probe_site_returns(visit->file, function, &returns);
	arrfree(returns);
	for (int i = 0; i < 32; i += 8) {
		unwind_table_rule(visit->file, function->address + i);
		source_names_find(visit->names, function->address + i, &found);
	}
	visit->functions++;
}

/* The sanitizers are the judges. */
static void damage_and_read(const char *path, uint64_t seed, int rounds)
{
	size_t size;
	const char *original = file_contents(path, &size);
	int fd = memfd_create("damaged", 0);
	struct visit visit = {};

	for (int round = 0; round < rounds; round++) {
		assert_int_equal(pwrite(fd, original, size, 0), size);
		for (int i = 0; i < 12; i++) {
			uint64_t bits = test_random(&seed), value = bits & 1 ? bits >> 8 : -1ULL;

			assert_true(pwrite(fd, &value, 1 << (bits >> 1 & 3),
					   test_random(&seed) % size) > 0);
		}
		if (elf_file_open(fd, &visit.file))
			continue;
		assert_int_equal(source_names_open(fd, -1, path, &visit.names), 0);
		elf_file_each_function(visit.file, ask_everything, &visit);
		source_names_close(visit.names);
		elf_file_close(visit.file);
	}
	close(fd);
	assert_true(visit.functions > rounds);
}

TEST(damaged_files_do_no_harm)
{
	const char *body =
		scope_printf("void *malloc(unsigned long), abort(void);%s", strchr(program, '\n'));

	damage_and_read(build("a.c", body, ARGS(CLANG_X86, "-O2", "-g", "-shared", "-fPIC")), 1,
			500);
	damage_and_read(
		build("b.c", body,
		      ARGS(CLANG_ARM64, "-O2", "-g", "-shared", "-fPIC", "-Wl,--no-eh-frame-hdr")),
		2, 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(functions_are_those_that_readelf_lists),
		SCOPED_TEST(versions_are_cut_from_names),
		SCOPED_TEST(build_id_and_go_are_recognised),
		SCOPED_TEST(offsets_lead_to_the_code),
		SCOPED_TEST(other_files_are_refused),
		SCOPED_TEST(a_file_may_shrink_while_open),
		SCOPED_TEST(damaged_files_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

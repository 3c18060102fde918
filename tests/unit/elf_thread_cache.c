/* The search that a stripped glibc needs, against the symbol that a static one has. */
#include "elf/thread_cache.h"
#include "tests/unit/elf_fixture.h"

/* The address that the search gives, or 0. */
static uint64_t search(const char *path)
{
	struct elf_file *file = open_elf(path);
	struct elf_function free_function = function_named(file, "free"), release = { 0 };

	thread_cache_find_release(file, &free_function, &release);
	return release.address;
}

static const char *library_of(const char *compiler, const char *name)
{
	const char *line = output_of(ARGS(compiler, scope_printf("-print-file-name=%s", name)));

	return scope_printf("%.*s", (int)strcspn(line, "\n"), line);
}

TEST(it_is_found_in_glibc_on_both_architectures)
{
	const char *program = temp_path("program");

	for (const char *const *compiler = ARGS("cc", "aarch64-linux-gnu-gcc"); *compiler;
	     compiler++) {
		output_of(ARGS(*compiler, "-static", "-Wl,--eh-frame-hdr", "-D_GNU_SOURCE", "-I.",
			       "tests/sources/plain_leak.c", "-o", program));
		assert_int_equal(search(program),
				 function_named(open_elf(program), THREAD_CACHE_RELEASE).address);
		assert_int_not_equal(search(library_of(*compiler, "libc.so.6")), 0);
	}
}

TEST(other_allocators_have_none)
{
	assert_int_equal(search(library_of("cc", "libjemalloc.so.2")), 0);
	assert_int_equal(search(library_of("cc", "libtcmalloc_minimal.so.4")), 0);
	assert_int_equal(search(library_of("cc", "libmimalloc.so.2")), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(it_is_found_in_glibc_on_both_architectures),
		SCOPED_TEST(other_allocators_have_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

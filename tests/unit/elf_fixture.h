/* ELF files for the elf_* tests: the system's own, and small ones built on the spot. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "elf/elf_file.h"
#include "tests/support/child.h"

#define CLANG_FOR(target) "clang", "-target", target, "-fuse-ld=lld", "-nostdlib"
#define CLANG_X86	  CLANG_FOR("x86_64-linux-gnu")
#define CLANG_ARM64	  CLANG_FOR("aarch64-linux-gnu")

/* build("a.c", text, ARGS("gcc", "-O2")) returns the path of the program. */
static inline const char *build(const char *name, const char *source, const char *const *command)
{
	const char *path = temp_path(name), *program = scope_printf("%s.elf", path);
	const char *argv[32] = {};
	size_t count = 0;

	file_fill(path, source);
	while (*command)
		argv[count++] = *command++;
	argv[count++] = path;
	argv[count++] = "-o";
	argv[count] = program;
	output_of(argv);
	return program;
}

static inline void close_elf(void *file)
{
	elf_file_close(file);
}

static inline struct elf_file *open_elf(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct elf_file *file = NULL;

	assert_int_equal(elf_file_open(fd, &file), 0);
	close(fd);
	scope_defer(close_elf, file);
	return file;
}

static inline const char *libc_path(void)
{
	Dl_info info;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
	return info.dli_fname;
}

static inline void keep_if_named(void *context, const struct elf_function *function)
{
	struct elf_function *wanted = context;

	if (strcmp(function->name, wanted->name) == 0)
		*wanted = (struct elf_function){ wanted->name, function->address, function->size };
}

static inline struct elf_function function_named(const struct elf_file *file, const char *name)
{
	struct elf_function function = { .name = name };

	elf_file_each_function(file, keep_if_named, &function);
	if (!function.address)
		fail_with("no function is named %s", name);
	return function;
}

/* A copy of a program's output, to be taken apart with strsep(). */
static inline char *lines_of(const char *const *argv)
{
	return scope_printf("%s", output_of(argv));
}

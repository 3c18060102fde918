/*
 * What a test makes is undone when it ends, even by a failed assertion: strings, files, children.
 * List tests as SCOPED_TEST(name). What a group's setup makes lasts until the program exits.
 * Nothing in tests/support returns an error: it fails the test.
 */
#pragma once

#include <stdbool.h>

#include "tests/support/test.h"

#define SCOPED_TEST(name) cmocka_unit_test_setup_teardown(name, scope_enter, scope_leave)
/* setup, which may be NULL, runs once and gives the group its name. */
#define run_group(tests, setup) \
	(print_message("group %s\n", #setup), cmocka_run_group_tests(tests, setup, NULL))

int scope_enter(void **state);
int scope_leave(void **state);

/* Calls undo(argument) when the test ends, latest first. */
void scope_defer(void (*undo)(void *argument), void *argument);
NEVER_NULL PRINTF_LIKE(1) char *scope_printf(const char *format, ...);

/* build_path("tests/workloads/heap"): found from where this program lies. */
const char *build_path(const char *relative);
/* A name in the test's own temporary folder, which any user may enter and write to. */
const char *temp_path(const char *name);

/* The whole file, with a NUL after it. size may be NULL. */
char *file_contents(const char *path, size_t *size);
void file_fill(const char *path, const char *text);

/* Whether this is the emulated machine of tests/kernels, which is slow and has few programs. */
bool in_guest(void);

/*
 * When a thread exits, glibc passes the blocks of its cache to free() a second time. Finds the
 * function that does so, which has no name in a stripped library.
 */
#pragma once

#include "elf/elf_file.h"

#define THREAD_CACHE_RELEASE "__malloc_arena_thread_freeres"

/* Given the file's free(). False if there is no such function, as in other allocators. */
bool thread_cache_find_release(struct elf_file *file, const struct elf_function *free_function,
			       struct elf_function *release);

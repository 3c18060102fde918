/* What the programs that tests trace have in common. None of it allocates. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that stacks show under its own name: never inlined, cloned or merged with a twin. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define REQUIRE(condition)                                                                  \
	do {                                                                                \
		if (!(condition)) {                                                         \
			fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
			_exit(99);                                                          \
		}                                                                           \
	} while (0)

/* Hides a pointer from the optimiser, so that its allocation stays and is no tail call. */
#ifdef __clang_analyzer__
void *keep(void *pointer);
#else
static inline void *keep(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}
#endif

/* Follows a call that must not become a jump, which would take the caller off the stack. */
static inline void stay_on_stack(void)
{
	__asm__ volatile("" : : : "memory");
}

static inline void say(const char *text)
{
	REQUIRE(write(STDOUT_FILENO, text, strlen(text)) > 0);
}

/* Says "ready" and waits for a line of input. Returns false at the end of the input. */
static inline bool checkpoint(void)
{
	char byte;

	say("ready\n");
	while (read(STDIN_FILENO, &byte, 1) == 1)
		if (byte == '\n')
			return true;
	return false;
}

/* Hides a number from the optimiser, which would fold it, warn of it, or unroll by it. */
static inline size_t opaque(size_t value)
{
	__asm__ volatile("" : "+r"(value));
	return value;
}

/* A repeat count, made smaller for the emulated machine. Tests use the same rule. */
static inline long scaled(long count)
{
	return getenv("TEST_GUEST") ? count / 50 : count;
}

/* Runs body(index) on `count` new threads and waits for them. */
static inline void run_threads(long count, void *(*body)(void *index))
{
	pthread_t threads[64];

	REQUIRE(count <= 64);
	for (long i = 0; i < count; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, body, (void *)i));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

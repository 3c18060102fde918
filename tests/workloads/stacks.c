/*
 * Allocates under stacks that are hard to unwind, once for each line of input: the first round
 * meets a tracer that knows no unwind rules yet. At the end, threads contend.
 */
#include "tests/workloads/workload.h"

#include <alloca.h>
#include <signal.h>

#define INLINED static inline __attribute__((always_inline))

/* The size tells the test which line to expect. */
SITE static void on_a_known_line(void)
{
	keep(malloc(__LINE__));
}

INLINED void inner_inlined(void)
{
	keep(malloc(__LINE__));
}

INLINED void outer_inlined(void)
{
	inner_inlined();
}

SITE static void holds_inlined(void)
{
	outer_inlined();
}

SITE static void wrapper(size_t size)
{
	keep(malloc(size));
}

#define CALLER(name, call)          \
	SITE static void name(void) \
	{                           \
		call;               \
		stay_on_stack();    \
	}

CALLER(first_caller, wrapper(111))
CALLER(second_caller, wrapper(222))

SITE static void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		keep(malloc(1));
	stay_on_stack();
}

CALLER(deep, recurse(200))

SITE static void recurse_too_far(int depth)
{
	if (depth > 1)
		recurse_too_far(depth - 1);
	else
		keep(malloc(1));
	stay_on_stack();
}

CALLER(interrupted, raise(SIGUSR1))

/* kill() has no frame: on arm64 its return address is only in a register. */
CALLER(interrupted_in_leaf, kill(getpid(), SIGUSR1))

/* Raised by hand, and never inside malloc. */
SITE static void on_signal(int signal)
{
	wrapper(signal);
	stay_on_stack();
}

SITE static void with_alloca(size_t size)
{
	keep(alloca(size));
	wrapper(1);
	stay_on_stack();
}

SITE static void realigned(void)
{
	_Alignas(256) char buffer[256];

	keep(buffer);
	wrapper(1);
	keep(buffer);
}

/* On x86-64, GCC describes such a frame by a DWARF expression. */
SITE static void realigned_with_alloca(size_t size)
{
	_Alignas(256) char buffer[256];

	keep(alloca(size));
	wrapper(1);
	keep(buffer);
}

/* The frame's pages are never touched, so most of them do not exist. */
#define WITH_FRAME(name, size)      \
	SITE static void name(void) \
	{                           \
		char buffer[size];  \
                                    \
		wrapper(1);         \
		keep(buffer);       \
	}

WITH_FRAME(large_frame, 20000)
WITH_FRAME(huge_frame, 1 << 20)

SITE static int called_back(const void *a, const void *b)
{
	wrapper(1);
	return *(const char *)a - *(const char *)b;
}

SITE static void through_libc(void)
{
	char letters[] = { 'b', 'a' };

	qsort(letters, 2, 1, called_back);
	keep(letters);
}

/* Each thread has a function, a depth and a size of its own. */
#define CONTENDER(n)                                    \
	SITE static void contender_##n(int depth)       \
	{                                               \
		if (depth > 1)                          \
			contender_##n(depth - 1);       \
		else                                    \
			free(keep(malloc(1000 + (n)))); \
		stay_on_stack();                        \
	}

CONTENDER(0)
CONTENDER(1)
CONTENDER(2)
CONTENDER(3)

SITE static void *contend(void *index)
{
	static void (*const contenders[])(int) = { contender_0, contender_1, contender_2,
						   contender_3 };

	for (long i = scaled(20000); i > 0; i--)
		contenders[(long)index](30 + (int)(long)index);
	return index;
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGUSR1, &action, NULL);
	for (size_t round = opaque(1); checkpoint(); round++) {
		on_a_known_line();
		holds_inlined();
		first_caller();
		second_caller();
		deep();
		recurse_too_far(400);
		interrupted();
		interrupted_in_leaf();
		with_alloca(700 * round);
		realigned();
		realigned_with_alloca(700 * round);
		large_frame();
		huge_frame();
		through_libc();
	}
	run_threads(4, contend);
	return 0;
}

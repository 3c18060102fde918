/* One fiber, which yields once and is resumed on another thread. */
#pragma once

#include "tests/workloads/workload.h"

#include <ucontext.h>

static ucontext_t fiber, outside;

static inline void fiber_yield(void)
{
	swapcontext(&fiber, &outside);
}

static inline void *fiber_resume(void *unused)
{
	swapcontext(&outside, &fiber);
	return unused;
}

static inline void fiber_change_threads(void (*body)(void))
{
	static char stack[1 << 16];

	getcontext(&fiber);
	fiber.uc_stack.ss_sp = stack;
	fiber.uc_stack.ss_size = sizeof(stack);
	fiber.uc_link = &outside;
	makecontext(&fiber, body, 0);
	fiber_resume(NULL);
	run_threads(1, fiber_resume);
}

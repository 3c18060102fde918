/* A pool that keeps its slabs, and that throws when it is asked for too much. */
#include "tests/workloads/fiber.h"

#include <csetjmp>
#include <new>

namespace
{
constexpr size_t SLAB = 1 << 20;
char *slab;
size_t used;
std::jmp_buf escape;

enum Detour {
	NONE,
	JUMP,
	YIELD
};
} // namespace

extern "C" SITE void *pool_get(Detour detour, size_t size)
{
	if (size > SLAB)
		throw std::bad_alloc();
	if (detour == JUMP)
		std::longjmp(escape, 1);
	if (detour == YIELD)
		fiber_yield();
	if (!slab)
		slab = static_cast<char *>(malloc(SLAB));
	used += size;
	return slab + used - size;
}

extern "C" SITE void pool_put(int, void *object)
{
	keep(object);
}

extern "C" SITE void returns_its_objects()
{
	for (int i = 0; i < 100; i++)
		pool_put(0, pool_get(NONE, 64));
}

extern "C" SITE void leaks_one()
{
	keep(pool_get(NONE, 48));
}

/* Its call lies below one that an exception abandoned, yet is not inside it. */
extern "C" SITE void retries_from_deeper()
{
	pool_put(0, pool_get(NONE, 24));
	stay_on_stack();
}

extern "C" SITE void catches()
{
	for (int i = 0; i < 3; i++) {
		try {
			keep(pool_get(NONE, 2 * SLAB));
		} catch (const std::bad_alloc &) {
			say("caught\n");
		}
	}
	keep(malloc(11));
	retries_from_deeper();
	stay_on_stack();
}

extern "C" SITE void jumps()
{
	if (!setjmp(escape))
		keep(pool_get(JUMP, 32));
	keep(pool_get(NONE, 16));
}

extern "C" SITE void in_fiber()
{
	pool_put(0, pool_get(YIELD, 8));
	say("resumed\n");
}

int main()
{
	checkpoint();
	returns_its_objects();
	catches();
	jumps();
	fiber_change_threads(in_fiber);
	leaks_one();
}

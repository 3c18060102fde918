/* Allocates through the distribution's libstdc++, which keeps no frame pointers. */
#include "tests/workloads/workload.h"

#include <new>

namespace shop
{
template <typename Item> struct Cart {
	SITE void add(int count)
	{
		keep(new Item[count]);
	}
};
} // namespace shop

extern "C" SITE void calls_new()
{
	keep(new long);
}

extern "C" SITE void deletes()
{
	delete static_cast<long *>(keep(new long));
}

/* The exception passes every frame that a return probe could have rewritten. */
extern "C" SITE bool catches_bad_alloc()
{
	try {
		keep(new char[opaque(1ULL << 60)]);
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

int main()
{
	checkpoint();
	calls_new();
	deletes();
	shop::Cart<int>().add(25);
	REQUIRE(catches_bad_alloc());
	return 0;
}

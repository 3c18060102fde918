/* C++ that a C program loads, so that its operators are not among the program's own symbols. */
#include "tests/workloads/workload.h"

#include <new>

static int handled;

static void give_up()
{
	handled++;
	std::set_new_handler(nullptr);
}

extern "C" SITE void plugin_news()
{
	void *aligned = keep(operator new (4096, std::align_val_t{ 4096 }));

	REQUIRE(reinterpret_cast<size_t>(aligned) % 4096 == 0);
	keep(operator new[](30));
	operator delete(keep(operator new(7)), 7);
	operator delete[](keep(operator new[](9, std::nothrow)));
}

extern "C" void plugin_run()
{
	REQUIRE(!keep(operator new(opaque(1ULL << 60), std::nothrow)));
	std::set_new_handler(give_up);
	try {
		keep(operator new(opaque(1ULL << 60)));
	} catch (const std::bad_alloc &) {
		say(handled == 1 ? "handled and caught\n" : "caught\n");
	}
	plugin_news();
	stay_on_stack();
}

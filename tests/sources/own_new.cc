// A plug-in with operators of its own, whose blocks free() does not take.
#include "tests/workloads/workload.h"

#include <string>

static const size_t HEADER = 32;
static int news;

SITE void *operator new(size_t size)
{
	news++;
	return static_cast<char *>(keep(malloc(HEADER + size))) + HEADER;
}

SITE void operator delete(void *block) noexcept
{
	if (block)
		free(static_cast<char *>(keep(block)) - HEADER);
}

extern "C" void plugin_run()
{
	// The C++ library allocates this, and its sized delete comes back here.
	keep(std::string(opaque(100), 'x').data());
	operator delete(keep(operator new(7)), 7);
	REQUIRE(news == 2);
}

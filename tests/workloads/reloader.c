/* reloader LIBRARY: has it loaded at every other checkpoint. */
#include "tests/workloads/workload.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	do {
		void *library = dlopen(argv[1], RTLD_NOW);

		REQUIRE(library);
		checkpoint();
		REQUIRE(!dlclose(library));
	} while (checkpoint());
	return 0;
}

/* plugin_host LIBRARY...: for each line of input, loads, runs and unloads the next library. */
#include "tests/workloads/workload.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; checkpoint() && i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*run)(void);

		REQUIRE(library && (run = dlsym(library, "plugin_run")));
		run();
		REQUIRE(!dlclose(library));
	}
	return 0;
}

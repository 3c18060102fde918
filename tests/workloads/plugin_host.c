/*
 * plugin_host LIBRARY...: for each line of input, loads, runs and unloads the next library.
 * PLUGIN_BINDING may be "deep" or "apart".
 */
#include "tests/workloads/workload.h"

#include <dlfcn.h>

static void *load(const char *path)
{
	const char *binding = getenv("PLUGIN_BINDING") ?: "";

	if (!strcmp(binding, "apart"))
		return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
	return dlopen(path, RTLD_NOW | (strcmp(binding, "deep") ? 0 : RTLD_DEEPBIND));
}

int main(int argc, char **argv)
{
	for (int i = 1; checkpoint() && i < argc; i++) {
		void *library = load(argv[i]);
		void (*run)(void);

		REQUIRE(library && (run = dlsym(library, "plugin_run")));
		run();
		REQUIRE(!dlclose(library));
	}
	return 0;
}

/* The two plug-ins are loaded at one address in turn, and differ in the size of this frame. */
#include "tests/workloads/workload.h"

SITE static void leak_in_second_plugin(void)
{
	char buffer[900];

	keep(malloc(444));
	keep(buffer);
}

void plugin_run(void)
{
	leak_in_second_plugin();
	stay_on_stack();
}

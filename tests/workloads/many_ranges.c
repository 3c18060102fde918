/* many_ranges STEPS: at a line of input, runs steps of ten nested ranges and two marks each. */
#include "tests/workloads/workload.h"

#include "tests/workloads/ms_tools_ext.h"

static void run_layer(const char *name)
{
	uint64_t layer = mstxRangeStartA(name, NULL);

	mstxRangeEnd(mstxRangeStartA("attention", NULL));
	mstxRangeEnd(mstxRangeStartA("feed forward", NULL));
	mstxRangeEnd(layer);
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	while (checkpoint()) {
		for (long step = atol(argv[1]); step > 0; step--) {
			uint64_t forward = mstxRangeStartA("forward", NULL);

			mstxMarkA("batch loaded", NULL);
			run_layer("layer 1");
			run_layer("layer 2");
			run_layer("layer 3");
			mstxMarkA("loss computed", NULL);
			mstxRangeEnd(forward);
		}
	}
	return 0;
}

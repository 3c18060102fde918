/* make_requests FOLDER COUNT: the statistics of COUNT requests of about 64 steps on 4 instances. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/request_simulation.h"

int main(int argc, char **argv)
{
	struct simulation_options options = {
		.seed = 1, .mean_tokens = 64, .instances = 4, .ranks = 1, .turns = 4, .wide = true
	};
	struct simulation *simulation;

	if (argc != 3) {
		fputs("usage: make_requests FOLDER COUNT\n", stderr);
		return 2;
	}
	options.requests = strtol(argv[2], NULL, 10);
	simulation = simulation_run(&options);
	simulation_write(simulation, argv[1], REQUEST_TABLE | WORKER_FILES | WORKBOOKS);
	simulation_free(simulation);
	return 0;
}

/* The same 20,000 pseudo-random heap calls on every run, to compare tools by. */
#include "tests/workloads/workload.h"

#include <malloc.h>

#define SLOTS 512

static void *slots[SLOTS];

int main(void)
{
	unsigned int seed = 1;

	for (int i = 0; i < 20000; i++) {
		void **slot = &slots[rand_r(&seed) % SLOTS];
		size_t size = 1 + rand_r(&seed) % (i % 100 ? 2000 : 400000);
		int choice = rand_r(&seed) % 6;

		if (choice == 0) {
			*slot = keep(realloc(*slot, size));
			continue;
		}
		if (rand_r(&seed) % 50)
			free(*slot);
		*slot = keep(choice == 1   ? calloc(size, 3)
			     : choice == 2 ? memalign(64, size)
			     : choice == 3 ? NULL
					   : malloc(size));
	}
	return 0;
}

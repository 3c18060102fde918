/* Keeps replacing the blocks of a full pool, from before its checkpoint until its input ends. */
#include <stdatomic.h>

#include "tests/workloads/client_mstx.h"

#define BLOCKS 50000
#define POOL   ((char *)0x12c000000000)

static atomic_bool done;
static void *domain;

static void *churn(void *unused)
{
	for (long after = 0, round = 0; after < 100; round++, after += done) {
		const char *block = POOL + round * 7919 % BLOCKS * 512;

		framework_unregister(domain, block);
		framework_register(domain, (struct mstx_range){ 0, block, 512 });
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	domain = LIBRARY(mstxDomainCreateA)("ptaCaching");
	for (long i = 0; i < BLOCKS; i++)
		framework_register(domain, (struct mstx_range){ 0, POOL + i * 512, 512 });
	REQUIRE(!pthread_create(&thread, NULL, churn, NULL));
	checkpoint();
	done = true;
	return pthread_join(thread, NULL);
}

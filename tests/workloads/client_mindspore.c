/* Reports a pool as MindSpore does: behind the gate, given a domain, and the total last. */
#include "tests/workloads/client_mstx.h"

#define POOL ((char *)0x12c000000000)

static void *domain;
static size_t reserved;

SITE static void take(size_t offset, size_t size)
{
	if (!domain)
		return;
	framework_register(domain, (struct mstx_range){ 3, POOL + offset, size });
	while (reserved < offset + size)
		reserved += 1024 * MB;
	framework_set_total(domain, (struct mstx_range){ 3, POOL, reserved });
}

static void give_back(size_t offset)
{
	if (!domain)
		return;
	framework_unregister(domain, POOL + offset);
	framework_set_total(domain, (struct mstx_range){ 3, POOL, reserved });
}

int main(void)
{
	if (gate_is_open())
		domain = LIBRARY(mstxDomainCreateA)("mindsporeMemPool");
	for (size_t i = 0; i < 6; i++)
		take(i * 100 * MB, 100 * MB);
	give_back(0);
	checkpoint();

	take(600 * MB, 600 * MB);
	give_back(100 * MB);
	take(0, 7 * MB);
	return 0;
}

/*
 * Trains as under torch_npu: pool calls behind the gate and through the library, segments from
 * ACL, and steps from a header-only copy, as Python's mstx module sends them.
 */
#include "tests/workloads/client_fakes.h"
#include "tests/workloads/client_mstx.h"

#define SEGMENT (20 * MB)

static bool reporting;
static char *segments[2];

static void *domain_with_total(const char *name, int device, const void *block, size_t reserved)
{
	void *domain = LIBRARY(mstxDomainCreateA)(name);

	framework_set_total(domain, (struct mstx_range){ device, block, reserved });
	return domain;
}

SITE static void take(int device, size_t offset, size_t size)
{
	if (!segments[device]) {
		aclrtSetDevice(device);
		REQUIRE(!aclrtMallocAlign32((void **)&segments[device], SEGMENT, 0));
	}
	if (reporting) {
		char *block = segments[device] + offset;

		framework_register(domain_with_total("ptaCaching", device, block, SEGMENT),
				   (struct mstx_range){ device, block, size });
	}
}

static void give_back(int device, size_t offset)
{
	char *block = segments[device] + offset;

	if (reporting)
		framework_unregister(domain_with_total("ptaCaching", device, block, SEGMENT),
				     block);
}

static void use_workspace(size_t size, bool release)
{
	static size_t reserved;
	void *buffer = (void *)0x12e000000000;

	if (!reporting)
		return;
	if (size > reserved)
		domain_with_total("ptaWorkspace", 0, buffer, reserved = size);
	framework_register(LIBRARY(mstxDomainCreateA)("ptaWorkspace"),
			   (struct mstx_range){ 0, buffer, size });
	if (release)
		framework_unregister(LIBRARY(mstxDomainCreateA)("ptaWorkspace"), buffer);
}

SITE static void load_weights(int device, int count)
{
	for (int i = 0; i < count; i++)
		take(device, 2 * MB * i, 2 * MB);
	stay_on_stack();
}

SITE static void keep_loss(int step)
{
	take(0, 19 * MB + 512UL * step, 512);
	stay_on_stack();
}

SITE static void train(int step)
{
	uint64_t range = EMBEDDED(mstxRangeStartA, "step start", NULL);

	for (int layer = 0; layer < 3; layer++)
		take(0, (16 + layer) * MB, MB);
	use_workspace(3 * MB, true);
	keep_loss(step);
	for (int layer = 0; layer < 3; layer++)
		give_back(0, (16 + layer) * MB);
	EMBEDDED(mstxRangeEnd, range);
}

int main(void)
{
	/* Links the driver, which only ACL calls. */
	keep(halMemAlloc);
	reporting = gate_is_open();
	embedded_initialise();
	load_weights(0, 8);
	load_weights(1, 4);
	take(0, 16 * MB, 2 * MB);
	give_back(0, 16 * MB);
	use_workspace(MB, true);
	checkpoint();

	for (size_t step = 0; step < opaque(5); step++)
		train(step);
	give_back(0, 0);
	use_workspace(2 * MB, false);
	return 0;
}

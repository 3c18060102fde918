/*
 * Reports workspaces as ATB does: header-only, in batches, released by handle, and never again
 * once a heap has been refused. One operation spans the checkpoint, and one outlasts the program.
 */
#include "tests/workloads/client_mstx.h"

#define TENSORS 70

struct operation {
	void *heap;
	void *tensors[TENSORS];
};

static void *domain;
static bool refused;

SITE static void begin(struct operation *operation, const char *workspace)
{
	struct mstx_range whole = { 1, workspace, MB }, ranges[TENSORS];

	*operation = (struct operation){};
	if (!refused)
		operation->heap =
			EMBEDDED(mstxMemHeapRegister, domain, &(struct mstx_heap){ 0, 0, &whole });
	refused = !operation->heap;
	if (refused)
		return;
	for (int i = 0; i < TENSORS; i++)
		ranges[i] = (struct mstx_range){ 1, workspace + 512L * i, 512 };
	EMBEDDED(mstxMemRegionsRegister, domain,
		 &(struct mstx_regions){ operation->heap, 0, TENSORS, ranges, operation->tensors });
	REQUIRE(operation->tensors[TENSORS - 1]);
}

static void finish(const struct operation *operation)
{
	struct mstx_reference references[TENSORS];

	if (refused)
		return;
	for (int i = 0; i < TENSORS; i++)
		references[i] = (struct mstx_reference){ MSTX_BY_HANDLE, operation->tensors[i] };
	EMBEDDED(mstxMemRegionsUnregister, domain,
		 &(struct mstx_references){ TENSORS, references });
	EMBEDDED(mstxMemHeapUnregister, domain, operation->heap);
}

int main(void)
{
	const char *workspaces = (const char *)0x12c000000000;
	struct operation first, second;
	uint64_t range;

	embedded_initialise();
	domain = EMBEDDED(mstxDomainCreateA, "atb");
	begin(&first, workspaces);
	checkpoint();

	range = EMBEDDED(mstxDomainRangeStartA, domain, "graph", NULL);
	for (int i = 0; i < 4; i++) {
		begin(&second, workspaces + MB);
		finish(&second);
	}
	finish(&first);
	begin(&first, workspaces);
	EMBEDDED(mstxDomainRangeEnd, domain, range);
	EMBEDDED(mstxMarkA, "done", NULL);
	say(refused ? "refused\n" : "served\n");
	return 0;
}

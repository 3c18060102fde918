#include "trace/trap_costs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/log.h"
#include "target/mapping.h"

#define BATCHES	    8
#define BATCH_CALLS 32
#define RECORD_NS   200 /* the look-ups and the record that a real hit adds */

#ifdef __x86_64__
#define EMULATED_BODY "nop; ret"
#define STEPPED_BODY  "test %eax, %eax; ret"
#else
#define EMULATED_BODY "b 1f; 1: ret"
#define STEPPED_BODY  "cmp x0, x0; ret"
#endif

#define SAMPLE(name, body) \
	void name(void);   \
	__asm__(".pushsection .text; .p2align 4; " #name ": " body "; .popsection")

SAMPLE(sample_emulated, EMULATED_BODY);
SAMPLE(sample_stepped, STEPPED_BODY);
SAMPLE(sample_returning, EMULATED_BODY);

/* Turns an address into an offset in the file. */
static void find_offset(void *context, const struct mapping *mapping)
{
	uint64_t *place = context;

	if (place[0] >= mapping->start && place[0] < mapping->end)
		place[1] = place[0] - mapping->start + mapping->offset;
}

static int probe_sample(struct uprobe_request request, void (*sample)(void), int **links)
{
	uint64_t place[2] = { (uintptr_t)sample };
	int err = mapping_each(getpid(), find_offset, place);

	arrput(request.offsets, place[1]);
	err = err ?: attach_uprobes(&request, links);
	arrfree(request.offsets);
	return err;
}

/* The second best batch: the others may have been interrupted. */
static uint32_t time_sample(void (*sample)(void))
{
	uint64_t best = UINT64_MAX, second_best = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start_ns = clock_now_ns(), took_ns;

		for (int call = 0; call < BATCH_CALLS; call++)
			sample();
		took_ns = clock_now_ns() - start_ns;
		second_best = MIN(second_best, MAX(best, took_ns));
		best = MIN(best, took_ns);
	}
	return second_best / BATCH_CALLS;
}

int trap_costs_measure(struct probes *probes, bool uprobe_multi, bool allow_return_probes,
		       struct closer *closer, struct trap_costs *costs)
{
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC), *links = NULL;
	struct uprobe_request entry = { probes_uprobe_program(probes, uprobe_multi, false), self,
					.multi = uprobe_multi, .tid = getpid() };
	struct uprobe_request leave = entry;
	int err;

	leave.program_fd = probes_uprobe_program(probes, uprobe_multi, true);
	leave.at_return = true;
	err = probe_sample(entry, sample_emulated, &links)
		      ?: probe_sample(entry, sample_stepped, &links);
	if (!err && allow_return_probes)
		err = probe_sample(leave, sample_returning, &links);
	if (!err) {
		costs->emulated_ns = time_sample(sample_emulated);
		costs->stepped_ns = time_sample(sample_stepped);
		costs->return_ns = time_sample(sample_returning);
		costs->return_ns -= MIN(costs->return_ns, costs->emulated_ns);
		log_debug(
			"a probe costs %u ns, %u ns if single-stepped, and %u ns more with its return",
			costs->emulated_ns, costs->stepped_ns, costs->return_ns);
	}
	closer_add(closer, &links);
	close(self);
	return err ? log_error(err, "cannot set a probe (%s): %s", strerror(-err),
			       attach_remedy(err))
		   : 0;
}

uint32_t trap_costs_of(const struct trap_costs *costs, const struct planned_probe *probe)
{
	return (probe->emulated ? costs->emulated_ns : costs->stepped_ns) +
	       (probe->has_return_probe ? costs->return_ns + RECORD_NS : 0) + RECORD_NS;
}

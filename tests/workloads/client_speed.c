/*
 * For each line of input, prints what these take in nanoseconds: a mark, a range's start or end,
 * a pool event (torch_npu's three calls, beside 10,000 live blocks), and a bare call of the probe
 * site.
 */
#include <time.h>

#include "bpf/hook_call.h"
#include "tests/workloads/client_mstx.h"

#define LIVE_BLOCKS 10000
#define POOL	    ((char *)0x12c000000000)
/* With measure(), main() and libc's three, 16 frames. */
#define DEPTH 10

static long rounds;
static void (*probe_site)(const struct hook_call *call);

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *announce_total(const void *block)
{
	void *domain = LIBRARY(mstxDomainCreateA)("ptaCaching");

	framework_set_total(domain, (struct mstx_range){ 0, block, 1024 * MB });
	return domain;
}

static void take(const char *block)
{
	framework_register(announce_total(block), (struct mstx_range){ 0, block, 512 });
}

static void two_marks(long round __attribute__((unused)))
{
	LIBRARY(mstxMarkA)("batch loaded", NULL);
	LIBRARY(mstxMarkA)("batch copied", NULL);
}

static void one_range(long round __attribute__((unused)))
{
	LIBRARY(mstxRangeEnd)(LIBRARY(mstxRangeStartA)("forward", NULL));
}

SITE static void two_pool_events(long round)
{
	const char *block = POOL + round * 7919 % LIVE_BLOCKS * 512;

	framework_unregister(announce_total(block), block);
	take(block);
}

static void two_bare_calls(long round __attribute__((unused)))
{
	static const struct hook_call nothing;

	probe_site(&nothing);
	probe_site(&nothing);
}

SITE static double measure(int depth, void (*twice)(long round))
{
	double result, start = now_ns();

	if (depth) {
		result = measure(depth - 1, twice);
		stay_on_stack();
		return result;
	}
	for (long round = 0; round < rounds; round++)
		twice(round);
	return (now_ns() - start) / 2 / (double)rounds;
}

int main(int argc, char **argv)
{
	probe_site = dlsym(RTLD_DEFAULT, HOOK_CALL_SYMBOL);
	REQUIRE(argc == 2 && probe_site);
	rounds = atol(argv[1]);
	for (long i = 0; i < LIVE_BLOCKS; i++)
		take(POOL + i * 512);
	while (checkpoint()) {
		void (*const cases[])(long) = { two_marks, one_range, two_pool_events,
						two_bare_calls };

		for (int i = 0; i < 4; i++)
			dprintf(STDOUT_FILENO, "%.1f\n", measure(DEPTH, cases[i]));
	}
	return 0;
}

/*
 * For each line of input, prints the nanoseconds of CPU that these take: a mark, a range's start
 * or end, an allocation and a free (torch_npu's three calls each), and a bare call of the probe
 * site.
 */
#include <time.h>

#include "bpf/hook_call.h"
#include "tests/workloads/client_mstx.h"

#define LIVE_BLOCKS 10000
#define POOL	    ((char *)0x12c000000000)
/* With the frames above and below, 16. */
#define DEPTH 10

static void (*probe_site)(const struct hook_call *call);

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *announce_total(const void *block)
{
	void *domain = LIBRARY(mstxDomainCreateA)("ptaCaching");

	framework_set_total(domain, (struct mstx_range){ 0, block, 1024 * MB });
	return domain;
}

/* They come and go in no order, beside as many that stay. */
static const char *block_of(long round)
{
	return POOL + (LIVE_BLOCKS + round * 7919 % LIVE_BLOCKS) * 512;
}

static void take(const char *block)
{
	framework_register(announce_total(block), (struct mstx_range){ 0, block, 512 });
}

static void mark(long round __attribute__((unused)))
{
	LIBRARY(mstxMarkA)("batch loaded", NULL);
}

static void start_or_end(long round)
{
	static uint64_t id;

	if (round % 2)
		LIBRARY(mstxRangeEnd)(id);
	else
		id = LIBRARY(mstxRangeStartA)("forward", NULL);
}

static void allocate(long round)
{
	take(block_of(round));
}

static void release(long round)
{
	framework_unregister(announce_total(block_of(round)), block_of(round));
}

static void bare_call(long round __attribute__((unused)))
{
	static const struct hook_call nothing;

	probe_site(&nothing);
}

SITE static double measure(int depth, void (*action)(long round))
{
	double result, start = now_ns();

	if (depth) {
		result = measure(depth - 1, action);
		stay_on_stack();
		return result;
	}
	for (long round = 0; round < LIVE_BLOCKS; round++)
		action(round);
	return (now_ns() - start) / LIVE_BLOCKS;
}

int main(void)
{
	void (*const actions[])(long) = { mark, start_or_end, allocate, release, bare_call };

	probe_site = dlsym(RTLD_DEFAULT, HOOK_CALL_SYMBOL);
	REQUIRE(probe_site);
	for (long i = 0; i < LIVE_BLOCKS; i++)
		take(POOL + i * 512);
	while (checkpoint())
		for (size_t i = 0; i < sizeof(actions) / sizeof(actions[0]); i++)
			dprintf(STDOUT_FILENO, "%.1f\n", measure(DEPTH, actions[i]));
	return 0;
}

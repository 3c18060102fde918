/*
 * Writes a capture that is large in every way that a page can be: many events, stacks, functions,
 * processes, live blocks, steps, marks and block requests.
 * usage: long_capture FILE EVENTS
 */
#include <stdio.h>

#include "events/capture_writer.h"
#include "tests/support/test.h"

#define PROCESSES   20
#define FUNCTIONS   30000
#define STACKS	    50000
#define DEPTH	    40
#define SLOTS	    (1 << 20)
#define STEP_ROUNDS 2500
#define FIRST_PID   100

enum {
	HEAP = 1,
	POOL,
};

struct feed {
	struct capture_writer *writer;
	uint64_t events;
	uint64_t seed;
	uint32_t pid;
};

static void add(struct feed *feed, struct event event)
{
	event.time_ns = feed->events++ * 10 * NS_PER_US;
	event.pid = event.tid = feed->pid;
	capture_writer_add(feed->writer, &event);
}

/* Stacks share their outer frames, and part more and more on the way in. */
static void add_stacks(struct feed *feed)
{
	uint32_t frames[DEPTH];
	char name[100];

	add(feed, (struct event){ EVENT_MODULE, .module = { 1, "/usr/lib/libengine.so", "" } });
	for (uint32_t id = 1; id <= FUNCTIONS; id++) {
		snprintf(name, sizeof(name), "engine::Scheduler<float>::run_stage_%u(int)", id);
		add(feed, (struct event){ EVENT_FRAME, .frame = { id, 1, 16ULL * id } });
		add(feed,
		    (struct event){ EVENT_SYMBOL, .symbol = { id, id, name, "/src/engine.cc" } });
	}
	for (uint32_t id = 1; id <= STACKS; id++) {
		for (uint32_t level = 0; level < DEPTH; level++) {
			uint64_t seed = (uint64_t)(id >> level / 2) * DEPTH + level;

			frames[level] = 1 + test_random(&seed) % FUNCTIONS;
		}
		add(feed, (struct event){ EVENT_STACK, .stack = { id, false, { frames, DEPTH } } });
	}
}

static void begin(struct feed *feed)
{
	add(feed, (struct event){ EVENT_START,
				  .start = { 1780000000 * NS_PER_SEC, "host", "6.1", "0" } });
	add(feed, (struct event){ EVENT_ALLOCATOR, .allocator = { HEAP, LAYER_HEAP, "heap" } });
	add(feed,
	    (struct event){ EVENT_ALLOCATOR, .allocator = { POOL, LAYER_FRAMEWORK, "torch" } });
	add(feed, (struct event){ EVENT_DISK, .disk = { 1, "nvme0n1" } });
	add_stacks(feed);
	for (feed->pid = FIRST_PID; feed->pid < FIRST_PID + PROCESSES; feed->pid++)
		add(feed, (struct event){ EVENT_PROCESS, .process = { .from_birth = true,
								      .name = "worker",
								      .command_line = "worker",
								      .addresses = "" } });
}

static void run_step(struct feed *feed, uint64_t step, bool *live)
{
	uint32_t process = step % PROCESSES;

	feed->pid = FIRST_PID + process;
	add(feed, (struct event){ EVENT_RANGE_START,
				  .mark = { .range_id = step, .text = "step start" } });
	for (int round = 0; round < STEP_ROUNDS; round++) {
		uint64_t random = test_random(&feed->seed);
		uint64_t slot = random % (SLOTS / PROCESSES) * PROCESSES + process;
		uint64_t address = GIB + slot / PROCESSES * 4096;
		uint32_t allocator = slot / PROCESSES % 16 ? HEAP : POOL;
		uint32_t stack = 1 + (random >> 24) % (STACKS >> (random >> 60) % 12);

		if (live[slot])
			add(feed,
			    (struct event){ EVENT_FREE, .free = { allocator, false, address } });
		live[slot] = true;
		add(feed,
		    (struct event){ EVENT_ALLOC, .alloc = { allocator, stack, DEVICE_HOST, 0,
							    address, 1 + (random >> 48) % 4096 } });
		if (round % 100)
			continue;
		add(feed, (struct event){ EVENT_MARK, .mark = { .text = "batch done" } });
		add(feed, (struct event){ EVENT_IO, .io = { 1, IO_READ, .bytes = 4096,
							    .device_ns = (10000 + random % 10000)
									 << (random >> 61) } });
	}
	add(feed, (struct event){ EVENT_RANGE_END, .mark = { .range_id = step, .text = "" } });
}

int main(int argc, char **argv)
{
	struct feed feed = { 0 };
	uint64_t events;
	bool *live;

	if (argc != 3 || units_parse_count(argv[2], &events) ||
	    capture_writer_open(argv[1], true, &feed.writer))
		return 1;
	live = xcalloc(SLOTS, sizeof(*live));
	begin(&feed);
	for (uint64_t step = 1; feed.events < events; step++)
		run_step(&feed, step, live);
	add(&feed, (struct event){ .kind = EVENT_STOP });
	free(live);
	return capture_writer_close(feed.writer) != 0;
}

/*
 * Feeds the model made-up events with a million blocks live, freed in random order, and prints
 * one JSON object. With "capture PATH", writes a capture of 50,000 deep stacks instead.
 */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "events/capture_writer.h"
#include "model/model.h"
#include "tests/support/test.h"

#define LIVE_BLOCKS 1000000
#define ROUNDS	    3000000
#define BATCH	    1024 /* rounds; making events is kept out of the time */
#define STACKS	    50000
#define HOT_STACKS  200
#define DEPTH	    64
#define SLOT_BYTES  4096ULL
#define PID	    100

struct feed {
	struct model *model; /* one of these two */
	struct capture_writer *writer;
	uint64_t now_ns;
	uint64_t seed;
	uint64_t spent_ns;
	struct event batch[BATCH * 3];
	size_t count;
	char marks[BATCH][192];
};

static void flush(struct feed *feed)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (feed->model)
		model_apply_batch(feed->model, feed->batch, feed->count, NULL);
	for (size_t i = 0; feed->writer && i < feed->count; i++)
		capture_writer_add(feed->writer, &feed->batch[i]);
	feed->spent_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	feed->count = 0;
}

static void add(struct feed *feed, struct event event)
{
	event.pid = event.tid = PID;
	event.time_ns = feed->now_ns;
	feed->now_ns += 200;
	feed->batch[feed->count++] = event;
	if (feed->count == ARRAY_SIZE(feed->batch))
		flush(feed);
}

static uint64_t address_of(uint64_t slot)
{
	return 0x7f0000000000 + slot * SLOT_BYTES;
}

static void allocate(struct feed *feed, uint64_t slot, uint32_t stacks)
{
	add(feed, (struct event){ EVENT_ALLOC,
				  .alloc = { 1, 1 + test_random(&feed->seed) % stacks, DEVICE_HOST,
					     0, address_of(slot), 512 + slot % 3000 } });
}

static void begin(struct feed *feed, enum layer layer)
{
	uint32_t frames[DEPTH];

	add(feed, (struct event){ EVENT_START, .start = { 0, "bench", "", "" } });
	add(feed, (struct event){ EVENT_ALLOCATOR, .allocator = { 1, layer, "pool" } });
	for (uint32_t id = 1; id <= 2 * DEPTH; id++) {
		add(feed, (struct event){ EVENT_FRAME, .frame = { id, 0, id } });
		add(feed,
		    (struct event){ EVENT_SYMBOL, .symbol = { id, id, "function", "file.c" } });
	}
	for (uint32_t id = 1; id <= STACKS; id++) {
		for (uint64_t level = 0; level < DEPTH; level++)
			frames[level] = 1 + 2 * level + ((uint64_t)id >> level & 1);
		add(feed, (struct event){ EVENT_STACK, .stack = { id, false, { frames, DEPTH } } });
		flush(feed);
	}
}

/* Each access is to the middle of a block, so that only containment finds it. */
static void churn(struct feed *feed, bool with_accesses, uint32_t stacks)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t slot = test_random(&feed->seed) % LIVE_BLOCKS;
		char *mark = feed->marks[round % BATCH];

		add(feed, (struct event){ EVENT_FREE, .free = { 1, false, address_of(slot) } });
		allocate(feed, slot, stacks);
		if (!with_accesses)
			continue;
		snprintf(mark, sizeof(feed->marks[0]),
			 "memscope-aten-ac:ptr=%" PRIu64
			 ";is_write=False;is_read=True;is_output=False;"
			 "name=aten.mm;shape=(4, 8);dtype=torch.float32;tensor_size=128;device=0",
			 address_of(test_random(&feed->seed) % LIVE_BLOCKS) + 256);
		add(feed, (struct event){ EVENT_MARK, .mark = { .text = mark } });
	}
	flush(feed);
}

static void fill(struct feed *feed, uint32_t stacks)
{
	for (uint64_t slot = 0; slot < LIVE_BLOCKS; slot++)
		allocate(feed, slot * 7919 % LIVE_BLOCKS, stacks);
	flush(feed);
}

static size_t resident_bytes(void)
{
	FILE *status = xchecked(fopen("/proc/self/statm", "r"));
	char line[128] = "";

	malloc_trim(0);
	if (!fgets(line, sizeof(line), status))
		abort();
	fclose(status);
	return strtoul(line + strcspn(line, " "), NULL, 10) * getpagesize();
}

static void measure(const char *name, enum layer layer)
{
	struct feed *feed = xcalloc(1, sizeof(*feed));
	bool with_accesses = layer != LAYER_HEAP;
	size_t memory_before;

	feed->model = model_new();
	begin(feed, layer);
	memory_before = resident_bytes();
	fill(feed, HOT_STACKS);
	feed->spent_ns = 0;
	churn(feed, with_accesses, HOT_STACKS);
	printf("\"%s\": {\"events_per_s\": %.0f, \"bytes_per_block\": %.1f}", name,
	       (2.0 + with_accesses) * ROUNDS * NS_PER_SEC / feed->spent_ns,
	       (double)(resident_bytes() - memory_before) / LIVE_BLOCKS);
	model_free(feed->model);
	free(feed);
}

static int write_capture(const char *path)
{
	struct capture_writer *writer;
	struct feed *feed;

	if (capture_writer_open(path, true, &writer))
		return 1;
	feed = xcalloc(1, sizeof(*feed));
	feed->writer = writer;
	begin(feed, LAYER_HEAP);
	fill(feed, STACKS);
	churn(feed, false, HOT_STACKS);
	add(feed, (struct event){ .kind = EVENT_STOP });
	flush(feed);
	free(feed);
	return capture_writer_close(writer) != 0;
}

int main(int argc, char **argv)
{
	if (argc == 3)
		return write_capture(argv[2]);
	printf("{");
	measure("heap", LAYER_HEAP);
	printf(", ");
	measure("framework", LAYER_FRAMEWORK);
	printf("}\n");
	return 0;
}

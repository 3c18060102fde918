/* The merge of rings, against simulated probes that are interrupted at every point. */
#include "tests/support/test.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "trace/merge.h"
#include "trace/shards.h"

#define RING_SIZE (4 * MIB) /* never wraps */
#define PROBES	  12
#define STEPS	  60000

struct made_record {
	struct record head; /* tid is its number */
	uint64_t causes;    /* how many had been finished when it was begun */
};

struct probe {
	enum {
		IDLE,
		STAMPED,
		PLACED
	} phase;
	struct made_record record;
	uint32_t *header;
};

struct world {
	uint64_t seed, clock;
	size_t count;
	struct ring *rings[MAX_SHARDS + 1];
	uint64_t *producers[MAX_SHARDS + 1];
	struct probe probes[PROBES];
	uint32_t begun, finished;
	uint32_t by_finish[STEPS];
	bool is_given[STEPS];
	uint32_t given_prefix; /* of by_finish */
};

static void open_rings(struct world *world)
{
	size_t page = getpagesize();

	for (size_t i = 0; i < world->count; i++) {
		int fd = memfd_create("ring", 0);

		assert_int_equal(ftruncate(fd, 2 * page + 2 * RING_SIZE), 0);
		assert_int_equal(ring_open(fd, RING_SIZE, &world->rings[i]), 0);
		world->producers[i] =
			mmap(NULL, page + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, page);
		close(fd);
	}
}

static void free_world(struct world *world)
{
	for (size_t i = 0; i < world->count; i++) {
		ring_close(world->rings[i]);
		munmap(world->producers[i], getpagesize() + RING_SIZE);
	}
	free(world);
}

static void advance(struct world *world, struct probe *probe)
{
	uint64_t *producer = world->producers[test_random(&world->seed) % world->count];

	if (probe->phase == IDLE) {
		probe->record =
			(struct made_record){ { .tid = world->begun++, .time_ns = ++world->clock },
					      world->finished };
	} else if (probe->phase == STAMPED) {
		probe->header = (void *)((char *)producer + getpagesize() + *producer);
		*probe->header = sizeof(probe->record) | BPF_RINGBUF_BUSY_BIT;
		*producer += BPF_RINGBUF_HDR_SZ + sizeof(probe->record);
	} else {
		memcpy(probe->header + 2, &probe->record, sizeof(probe->record));
		*probe->header = sizeof(probe->record);
		world->by_finish[world->finished++] = probe->record.head.tid;
	}
	probe->phase = (probe->phase + 1) % 3;
}

/* The reader would wait for these. */
static void finish_placed(struct world *world)
{
	for (int i = 0; i < PROBES; i++)
		if (world->probes[i].phase == PLACED)
			advance(world, &world->probes[i]);
}

static void take_pass(struct world *world)
{
	const struct made_record *record;
	struct merge merge;
	uint32_t due;

	finish_placed(world);
	due = world->finished;
	merge_begin(&merge, world->rings, world->count);
	while ((record = (const void *)merge_next(&merge))) {
		assert_true(world->given_prefix >= record->causes);
		assert_false(world->is_given[record->head.tid]);
		world->is_given[record->head.tid] = true;
		while (world->given_prefix < world->finished &&
		       world->is_given[world->by_finish[world->given_prefix]])
			world->given_prefix++;
		advance(world, &world->probes[test_random(&world->seed) % PROBES]);
	}
	assert_true(world->given_prefix >= due);
}

TEST(no_record_passes_one_that_was_finished_before_it_began)
{
	static const size_t counts[] = { 1, 2, 3, 8, MAX_SHARDS + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct world *world = calloc(1, sizeof(*world));

		world->seed = i;
		world->count = counts[i];
		open_rings(world);
		for (int step = 0; step < STEPS; step++) {
			/* Some probes are far slower than others. */
			uint64_t range = 1 + test_random(&world->seed) % PROBES;

			advance(world, &world->probes[test_random(&world->seed) % range]);
			if (test_random(&world->seed) % 500 == 0)
				take_pass(world);
		}
		assert_true(world->given_prefix > STEPS / 4);
		free_world(world);
	}
}

TEST(a_stuck_record_ends_the_pass_and_holds_back_every_ring)
{
	struct world *world = calloc(1, sizeof(*world));
	struct merge merge;

	world->count = 2;
	open_rings(world);
	for (int step = 0; step < 2; step++)
		advance(world, &world->probes[0]);
	for (int step = 0; step < 3 * 10; step++)
		advance(world, &world->probes[1]);
	merge_begin(&merge, world->rings, world->count);
	assert_null(merge_next(&merge));
	assert_true(merge.is_stuck);
	take_pass(world);
	assert_true(world->given_prefix >= 11);
	free_world(world);
}

TEST(shards_follow_the_cpus_and_add_at_most_one_ring)
{
	static const struct {
		uint32_t wanted, cpus, count, cpus_each;
		size_t size;
	} rows[] = {
		{ 0, 9, 2, 5, 2 * MIB },  { 0, 128, 16, 8, 2 * MIB }, { 0, 192, 24, 8, MIB },
		{ 0, 1024, 32, 32, MIB }, { 2, 2, 2, 1, 2 * MIB },    { 32, 2, 32, 1, MIB },
	};

	assert_int_equal(shards_plan(0, 8, 32 * MIB).count, 0);
	assert_int_equal(shards_plan(1, 128, 32 * MIB).count, 0);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct shard_plan plan = shards_plan(rows[i].wanted, rows[i].cpus, 32 * MIB);

		assert_int_equal(plan.count, rows[i].count);
		assert_int_equal(plan.cpus_each, rows[i].cpus_each);
		assert_int_equal(plan.size, rows[i].size);
	}
	assert_true(shards_plan(32, 128, 64 * KIB).count * getpagesize() <= 64 * KIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_record_passes_one_that_was_finished_before_it_began),
		cmocka_unit_test(a_stuck_record_ends_the_pass_and_holds_back_every_ring),
		cmocka_unit_test(shards_follow_the_cpus_and_add_at_most_one_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

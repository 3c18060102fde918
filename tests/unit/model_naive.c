/* Seeded random events, told to the model and to a naive one that keeps every block for ever. */
#include "tests/support/story.h"

#define SEEDS	  12
#define EVENTS	  2500
#define ADDRESSES 48
#define STACKS	  4
#define OWNERS	  3
#define PAGE	  4096

/* HEAP, and TORCH and a plain domain on two devices each. */
#define POOLS 5

struct naive_block {
	int pool, stack, owner, step;
	uint64_t address, size, handle;
	bool live, at_peak;
	int steps_ended_when_freed;
};

struct naive_pool {
	uint64_t peak, allocs, frees, replaced;
};

struct naive {
	struct story *story;
	uint64_t seed;
	uint32_t domain;
	struct naive_block *blocks;
	struct naive_pool pools[POOLS];
	uint64_t unmatched;
	int steps_begun, steps_ended, owner;
};

static const char *const pool_names[POOLS] = { "heap", "torch", "torch", "plain", "plain" };

static int pick(struct naive *naive, int count)
{
	return test_random(&naive->seed) % count;
}

static int device_of(int pool)
{
	return (pool + 1) % 2;
}

static struct naive_block *live_at(struct naive *naive, int pool, uint64_t address)
{
	array_for_each(block, naive->blocks)
		if (block->live && block->pool == pool && block->address == address)
			return block;
	return NULL;
}

static void kill_block(struct naive *naive, struct naive_block *block)
{
	block->live = false;
	block->steps_ended_when_freed = naive->steps_ended;
}

static void note_peak(struct naive *naive, int pool)
{
	uint64_t live = 0;

	array_for_each(block, naive->blocks)
		live += block->pool == pool && block->live ? block->size : 0;
	if (live <= naive->pools[pool].peak)
		return;
	naive->pools[pool].peak = live;
	array_for_each(block, naive->blocks)
		if (block->pool == pool)
			block->at_peak = block->live;
}

static void allocate(struct naive *naive, int pool, uint64_t address)
{
	struct naive_block *old = live_at(naive, pool, address), block = {
		.pool = pool,
		.stack = pick(naive, STACKS),
		.owner = naive->owner,
		.step = naive->steps_begun,
		.address = address,
		.size = pick(naive, PAGE),
		.handle = arrlen(naive->blocks) + 1,
		.live = true,
	};

	if (old)
		kill_block(naive, old);
	naive->pools[pool].replaced += old != NULL;
	naive->pools[pool].allocs++;
	arrput(naive->blocks, block);
	note_peak(naive, pool);
	naive->story->device = device_of(pool);
	if (pool < 3)
		story_alloc(naive->story, pool ? TORCH : HEAP, block.stack + 1, address,
			    block.size);
	else
		story_tell(naive->story, EVENT_REGION_REGISTER,
			   .region = { naive->domain, block.stack + 1, device_of(pool), false,
				       address, block.size, block.handle, 0 });
}

static void release(struct naive *naive, int pool, uint64_t address)
{
	struct naive_block *block = live_at(naive, pool, address);
	struct event_free call = { pool ? TORCH : HEAP, pick(naive, 2), address };
	bool by_handle = block && pick(naive, 2);

	if (pool >= 3)
		story_tell(naive->story, EVENT_REGION_UNREGISTER,
			   .release = { naive->domain, by_handle,
					.reference = by_handle ? block->handle : address });
	else
		story_tell(naive->story, EVENT_FREE, .free = call);
	if (pool < 3 && call.tentative && pick(naive, 2)) {
		story_tell(naive->story, EVENT_FREE_UNDONE, .free = call);
	} else if (block) {
		kill_block(naive, block);
		naive->pools[pool].frees++;
	} else {
		naive->unmatched++;
	}
}

static void change_context(struct naive *naive)
{
	if (pick(naive, 2)) {
		story_close(naive->story, 1);
		naive->owner = pick(naive, OWNERS);
		story_open(naive->story, scope_printf("owner%d", naive->owner), 1);
	} else if (naive->steps_begun > naive->steps_ended) {
		story_close(naive->story, 2);
		naive->steps_ended++;
	} else {
		story_open(naive->story, "step start", 2);
		naive->steps_begun++;
	}
}

static const cJSON *find_row(const cJSON *rows, const char *name_key, int pool, int step)
{
	const cJSON *row;

	cJSON_ArrayForEach(row, rows)
		if (has_text(row, name_key, pool_names[pool]) &&
		    (!pool || int_at(row, "device") == device_of(pool)) &&
		    (!step || int_at(row, "step") == step))
			return row;
	return NULL;
}

/* -1 stands for any stack, or any owner. */
static void check_share(const struct naive *naive, const cJSON *row, int pool, int stack, int owner)
{
	int64_t bytes = 0, blocks = 0, allocs = 0, at_peak = 0;

	array_for_each(block, naive->blocks) {
		if (block->pool != pool || (stack >= 0 && block->stack != stack) ||
		    (owner >= 0 && block->owner != owner))
			continue;
		bytes += block->live ? block->size : 0;
		at_peak += block->at_peak ? block->size : 0;
		blocks += block->live;
		allocs++;
	}
	assert_int_equal(int_at(row, "live_bytes"), bytes);
	assert_int_equal(int_at(row, "live_blocks"), blocks);
	assert_int_equal(int_at(row, "allocs"), allocs);
	assert_int_equal(int_at(row, stack < 0 && owner < 0 ? "peak_bytes" : "bytes_at_peak"),
			 at_peak);
}

static int check_step_leak(const struct naive *naive, const cJSON *report, int pool, int step)
{
	const cJSON *row = find_row(json_at(report, "step_leaks"), "pool", pool, step);
	int64_t bytes = 0, blocks = 0, freed_later = 0;

	array_for_each(block, naive->blocks) {
		int ended = block->live ? naive->steps_ended : block->steps_ended_when_freed;

		if (!pool || block->pool != pool || block->step != step || step < 2 ||
		    ended < step + 1)
			continue;
		bytes += block->size;
		freed_later += block->live ? 0 : block->size;
		blocks++;
	}
	assert_int_equal(row ? int_at(row, "blocks") : 0, blocks);
	assert_int_equal(row ? int_at(row, "bytes") : 0, bytes);
	assert_int_equal(row ? int_at(row, "freed_later_bytes") : 0, freed_later);
	return row != NULL;
}

static void check_report(const struct naive *naive, const cJSON *report)
{
	uint64_t unmatched = 0;
	int leaks = 0;

	for (int pool = 0; pool < POOLS; pool++) {
		const cJSON *row = find_row(json_at(report, "pools"), "name", pool, 0);

		check_share(naive, row, pool, -1, -1);
		assert_int_equal(int_at(row, "frees"), naive->pools[pool].frees);
		assert_int_equal(int_at(row, "anomalies.allocation_at_live_address"),
				 naive->pools[pool].replaced);
		unmatched += int_at(row, "unmatched_frees");
		for (int stack = 0; stack < STACKS; stack++)
			check_share(naive, site_of(row, scope_printf("f%d", stack)), pool, stack,
				    -1);
		for (int owner = 0; pool && owner < OWNERS; owner++)
			check_share(naive,
				    find_with(json_at(row, "owners"), "name",
					      scope_printf("owner%d", owner)),
				    pool, -1, owner);
		for (int step = 1; step <= naive->steps_begun; step++)
			leaks += check_step_leak(naive, report, pool, step);
	}
	assert_int_equal(unmatched, naive->unmatched);
	assert_true(leaks > 0);
}

TEST(blocks_agree_with_a_naive_model)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct naive naive = { story_begin(), .seed = seed };

		naive.domain = story_domain(naive.story, "plain");
		for (int stack = 0; stack < STACKS; stack++)
			story_stack(naive.story, scope_printf("f%d main", stack));
		story_open(naive.story, "owner0", 1);
		for (int i = 0; i < EVENTS; i++) {
			int pool = pick(&naive, POOLS), action = pick(&naive, 100);
			/* Devices do not share addresses, as a free names none. */
			uint64_t address =
				(2 + 2 * pick(&naive, ADDRESSES) + device_of(pool)) * PAGE;

			if (action < 4)
				change_context(&naive);
			else if (action < 50)
				allocate(&naive, pool, address);
			else
				release(&naive, pool, address);
		}
		check_report(&naive, story_json(naive.story));
		arrfree(naive.blocks);
	}
}

#define PAGES 200

/* pages[] holds the number of the mapping that each page is of, or 0. */
static void check_mappings(const cJSON *pool, const int pages[PAGES])
{
	for (int stack = 0; stack < STACKS; stack++) {
		int64_t bytes = 0, pieces = 0;

		for (int page = 0; page < PAGES; page++) {
			if (!pages[page] || pages[page] % STACKS != stack)
				continue;
			bytes += PAGE;
			pieces += !page || pages[page - 1] != pages[page];
		}
		assert_live(pool, scope_printf("f%d", stack), pieces, bytes);
	}
}

TEST(mappings_agree_with_a_table_of_pages)
{
	for (uint64_t run = 1, seed = 0; run <= SEEDS; run++) {
		struct story *story = story_begin();
		int pages[PAGES] = { 0 };

		for (int stack = 0; stack < STACKS; stack++)
			story_stack(story, scope_printf("f%d", stack));
		for (int number = 1; number < 300; number++) {
			int count = 1 + test_random(&seed) % 30,
			    first = test_random(&seed) % (PAGES - count);
			bool maps = test_random(&seed) % 2;

			if (maps)
				story_alloc(story, MMAP, 1 + number % STACKS, (first + 1) * PAGE,
					    count * PAGE);
			else
				story_tell(story, EVENT_UNMAP,
					   .unmap = { MMAP, false, (first + 1) * PAGE, count * PAGE,
						      story->now_ns });
			while (count--)
				pages[first + count] = maps ? number : 0;
		}
		check_mappings(pool_named(story_json(story), "mmap"), pages);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(blocks_agree_with_a_naive_model),
		SCOPED_TEST(mappings_agree_with_a_table_of_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

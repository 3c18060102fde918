/* The model's containers, each against a plain array. */
#include "tests/support/test.h"

#include "model/address_tree.h"
#include "model/block_table.h"
#include "output/thinning.h"

#define SLOTS 40000

/* Fills and drains in turn, so that every size of the container is passed both ways. */
static bool wants_to_add(uint64_t *seed, int round)
{
	return test_random(seed) % 100 < (round / (SLOTS * 3) % 2 ? 2 : 90);
}

static void check_table(uint64_t stride)
{
	uint64_t *sizes = xcalloc(SLOTS, sizeof(*sizes)), seed = stride, cursor = 0, live = 0;
	struct block_table *table = block_table_new();
	const struct heap_block *block;
	struct heap_block old;

	for (int round = 0; round < SLOTS * 8; round++) {
		uint64_t slot = test_random(&seed) % SLOTS, address = (slot + 1) * stride;
		uint64_t size = wants_to_add(&seed, round) ? round + 1 : 0;
		bool found =
			size ? block_table_put(table, &(struct heap_block){ address, size, 0, 0 },
					       &old)
			     : block_table_take(table, address, &old);

		assert_int_equal(found ? (uint64_t)old.size : 0, sizes[slot]);
		live += !!size - found;
		sizes[slot] = size;
	}
	for (; (block = block_table_next(table, &cursor)); live--)
		assert_int_equal(block->size, sizes[block->address / stride - 1]);
	assert_int_equal(live, 0);
	block_table_free(table);
	free(sizes);
}

TEST(the_block_table_is_right_at_any_alignment)
{
	check_table(16);
	check_table(1 << 21);
	check_table(1ULL << 40);
}

TEST(the_block_table_takes_at_most_48_bytes_a_block)
{
	struct block_table *table = block_table_new();
	const uint64_t fewest = 12000, most = 200000;
	struct heap_block old;

	for (uint64_t live = 1; live <= most; live++) {
		block_table_put(table, &(struct heap_block){ .address = live << 12 }, &old);
		assert_true(live < fewest || block_table_memory(table) <= 48 * live);
	}
	for (uint64_t live = most; live > fewest; live--) {
		assert_true(block_table_memory(table) <= 48 * live);
		assert_true(block_table_take(table, live << 12, &old));
	}
	for (uint64_t oldest = 1; oldest < most; oldest++) {
		block_table_put(table, &(struct heap_block){ .address = (oldest + fewest) << 12 },
				&old);
		assert_true(block_table_take(table, oldest << 12, &old));
	}
	assert_true(block_table_memory(table) <= 48 * fewest);
	block_table_free(table);
}

static void check_order(void *context, void *value)
{
	char **next = context;

	while (!**next)
		++*next;
	assert_ptr_equal(value, (*next)++);
}

static void prefetch(struct address_tree *tree, uint64_t changed, uint64_t asked)
{
	struct address_probe probes[] = { { tree, .key = changed }, { tree, .key = asked } };

	address_tree_prefetch(probes, tree->root ? ARRAY_SIZE(probes) : 0);
}

static void check_tree(int prefetch_every)
{
	char *present = xcalloc(SLOTS, 1), *next = present;
	struct address_tree tree = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < SLOTS * 8; round++) {
		uint64_t slot = test_random(&seed) % SLOTS, asked = test_random(&seed) % SLOTS;
		bool add = wants_to_add(&seed, round);
		void *old;

		if (prefetch_every && round % prefetch_every == 0)
			prefetch(&tree, slot * 2, asked * 2 + 1);
		old = add ? address_tree_put(&tree, slot * 2, present + slot)
			  : address_tree_take(&tree, slot * 2);
		assert_ptr_equal(old, present[slot] ? present + slot : NULL);
		present[slot] = add;
		assert_ptr_equal(address_tree_floor(&tree, asked * 2 + 1),
				 memrchr(present, 1, asked + 1));
		assert_null(address_tree_get(&tree, asked * 2 + 1));
	}
	address_tree_visit(&tree, check_order, &next);
	assert_null(memchr(next, 1, present + SLOTS - next));
	for (uint64_t slot = 0; slot < SLOTS; slot++)
		assert_int_equal(address_tree_take(&tree, slot * 2) != NULL, present[slot]);
	assert_null(tree.root);
	address_tree_clear(&tree);
	free(present);
}

TEST(the_address_tree_finds_the_nearest_key_below)
{
	check_tree(0);
}

/* Rare ones leave hints to leaves that have since been split, merged or freed. */
TEST(prefetches_change_no_answer_of_the_address_tree)
{
	check_tree(1);
	check_tree(200);
}

TEST(a_thinned_series_keeps_its_extremes_and_its_end)
{
	uint64_t seed = 3, lowest = UINT64_MAX, highest = 0;
	struct series series = { 0 };

	/* Times repeat and step back, as those of two threads do. */
	for (uint64_t i = 0; i < 500000; i++)
		series_add(&series, 1000 + i * 50 - test_random(&seed) % 200,
			   i == 123456	 ? 9000
			   : i == 123457 ? 1
					 : 100 + test_random(&seed) % 900);
	series_add(&series, 0, 77);
	series_finish(&series, 100);
	assert_in_range(arrlen(series.points), 30, 103);
	array_for_each(point, series.points) {
		assert_true(point == series.points || point[-1].time_ns < point->time_ns);
		lowest = MIN(lowest, point->value);
		highest = MAX(highest, point->value);
	}
	assert_int_equal(lowest, 1);
	assert_int_equal(highest, 9000);
	assert_int_equal(series.points[arrlen(series.points) - 1].value, 77);
	arrfree(series.points);
}

static int lighter_first(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(a_sieve_keeps_exactly_the_heaviest)
{
	struct sieve sieve = { sizeof(uint64_t), .limit = 100 };

	for (uint64_t i = 0; i < 10007; i++)
		sieve_offer(&sieve, &(uint64_t){ i * 7919 % 10007 });
	sieve_finish(&sieve, lighter_first);
	assert_int_equal(sieve.count, 100);
	for (size_t i = 0; i < sieve.count; i++)
		assert_int_equal(((uint64_t *)sieve.items)[i], 9907 + i);
	free(sieve.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_block_table_is_right_at_any_alignment),
		cmocka_unit_test(the_block_table_takes_at_most_48_bytes_a_block),
		cmocka_unit_test(the_address_tree_finds_the_nearest_key_below),
		cmocka_unit_test(prefetches_change_no_answer_of_the_address_tree),
		cmocka_unit_test(a_thinned_series_keeps_its_extremes_and_its_end),
		cmocka_unit_test(a_sieve_keeps_exactly_the_heaviest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

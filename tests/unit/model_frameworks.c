/* MSTX domains, device allocators, and the analyses of steps and accesses. */
#include "tests/support/story.h"

#include <inttypes.h>

#include "base/units.h"
#include "model/replay.h"

#define GARBAGE 0xdeadbeef

static void heap(struct story *story, uint32_t domain, uint64_t address, uint64_t size,
		 uint64_t handle)
{
	story_tell(story, EVENT_HEAP_REGISTER,
		   .region = { domain, 0, story->device, false, address, size, handle, 0 });
}

static void region(struct story *story, uint32_t domain, uint64_t address, uint64_t size,
		   uint64_t handle, uint64_t in_heap)
{
	story_tell(story, EVENT_REGION_REGISTER,
		   .region = { domain, story->stacks, story->device, false, address, size, handle,
			       in_heap });
}

static void release(struct story *story, uint32_t domain, bool by_handle, uint64_t reference)
{
	story_tell(story, EVENT_REGION_UNREGISTER,
		   .release = { domain, by_handle, .reference = reference });
}

static void assert_pool(const cJSON *pool, int64_t live, int64_t peak, int64_t reserved)
{
	assert_int_equal(int_at(pool, "live_bytes"), live);
	assert_int_equal(int_at(pool, "peak_bytes"), peak);
	assert_int_equal(int_at(pool, "reserved_bytes"), reserved);
}

static void assert_no_anomaly(const cJSON *pool)
{
	const cJSON *count;

	cJSON_ArrayForEach(count, json_at(pool, "anomalies"))
		assert_int_equal(count->valueint, 0);
}

TEST(a_caching_pools_heap_is_its_total_and_its_releases_are_by_pointer)
{
	static const char *const names[][2] = {
		{ "ptaCaching", "ptaCaching" },
		{ "msleaks", "ptaCaching" },
		{ "mindsporeMemPool", "mindsporeMemPool" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct story *story = story_begin();
		uint32_t domain = story_domain(story, names[i][0]);
		const cJSON *pool;

		heap(story, domain, 0x1000, 2 * MIB, 0);
		region(story, domain, 0x1000, 512, 0, GARBAGE);
		heap(story, domain, 0x9000000, 22 * MIB, 0);
		region(story, domain, 0x9000000, 20 * MIB, 0, GARBAGE);
		heap(story, domain, 0x1000, 21 * MIB, 0);
		release(story, domain, true, 0x1000);
		pool = pool_named(story_json(story), names[i][1]);
		assert_pool(pool, 20 * MIB, 20 * MIB + 512, 21 * MIB);
		assert_int_equal(int_at(pool, "peak_reserved_bytes"), 22 * MIB);
		assert_true(cJSON_IsNull(json_at(pool, "fragmentation")));
		assert_no_anomaly(pool);
	}
}

TEST(a_workspace_region_supersedes_the_one_before)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "ptaWorkspace");
	const cJSON *pool;

	heap(story, domain, 0x1000, 8000, 0);
	region(story, domain, 0x1000, 5000, 0, 0);
	region(story, domain, 0x1000, 3000, 0, 0);
	region(story, domain, 0x8000, 4000, 0, 0);
	pool = pool_named(story_json(story), "ptaWorkspace");
	assert_pool(pool, 4000, 5000, 8000);
	assert_no_anomaly(pool);
}

TEST(atb_heaps_add_up_and_its_releases_are_by_handle)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "atb");

	heap(story, domain, 0x10000, 4096, 1);
	heap(story, domain, 0x20000, 8192, 2);
	region(story, domain, 0x10000, 512, 7, 1);
	region(story, domain, 0x20000, 1024, 8, 2);
	release(story, domain, false, 7);
	story_tell(story, EVENT_HEAP_UNREGISTER, .release = { domain, true, .reference = 2 });
	assert_pool(pool_named(story_json(story), "atb"), 1024, 1536, 4096);
}

TEST(a_plain_heap_takes_its_regions_with_it_even_without_handles)
{
	for (uint64_t handle = 0; handle < 2; handle++) {
		struct story *story = story_begin();

		heap(story, DOMAIN_GLOBAL, 0x10000, 4096, handle);
		region(story, DOMAIN_GLOBAL, 0x10000, 512, 0, handle);
		region(story, DOMAIN_GLOBAL, 0x10fff, 1, 0, handle);
		story_tell(story, EVENT_HEAP_UNREGISTER,
			   .release = { DOMAIN_GLOBAL, true, .reference = handle });
		assert_pool(pool_named(story_json(story), "mstx"), 0, 513, 0);
	}
}

TEST(a_nested_heap_takes_only_its_own_regions)
{
	for (uint64_t gone = 1; gone <= 2; gone++) {
		struct story *story = story_begin();

		heap(story, DOMAIN_GLOBAL, 0x10000, 4096, 1);
		region(story, DOMAIN_GLOBAL, 0x10400, 1024, 0, 1);
		heap(story, DOMAIN_GLOBAL, 0x10400, 1024, 2);
		region(story, DOMAIN_GLOBAL, 0x10410, 16, 0, 2);
		story_tell(story, EVENT_HEAP_UNREGISTER,
			   .release = { DOMAIN_GLOBAL, true, .reference = gone });
		assert_int_equal(int_at(pool_named(story_json(story), "mstx"), "live_bytes"),
				 gone == 1 ? 16 : 1024);
	}
}

TEST(two_layers_in_one_domain_are_not_added_up_silently)
{
	struct story *story = story_begin();

	heap(story, DOMAIN_GLOBAL, 0x10000, 4096, 1);
	/* Neighbours that touch are not nested. */
	heap(story, DOMAIN_GLOBAL, 0x11000, 4096, 2);
	heap(story, DOMAIN_GLOBAL, 0xf000, 4096, 3);
	for (uint64_t inner = 1; inner <= 2; inner++) {
		region(story, DOMAIN_GLOBAL, 0x10000 + inner * 1024, 1024, 0, 1);
		heap(story, DOMAIN_GLOBAL, 0x10000 + inner * 1024, 1024, 10 + inner);
	}
	assert_int_equal(int_at(pool_named(story_json(story), "mstx"), "anomalies.nested_heap"), 2);
	assert_contains(story_text(story), "2 heaps nested in another");
}

TEST(misuse_is_counted_and_changes_no_total_twice)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "mine");
	const cJSON *pool;

	heap(story, domain, 0x10000, 4096, 1);
	region(story, domain, 0x10000, 100, 0, 1);
	region(story, domain, 0x10000, 200, 0, 1);
	region(story, domain, 0x10f00, 300, 0, 1);
	region(story, domain, 0x50000, 400, 0, 99); /* in a heap from before the capture */
	release(story, domain, false, 0x10000);
	release(story, domain, false, 0x10000);
	release(story, domain, false, 0x70000);
	pool = pool_named(story_json(story), "mine");
	assert_pool(pool, 700, 900, 4096);
	assert_int_equal(int_at(pool, "anomalies.allocation_at_live_address"), 1);
	assert_int_equal(int_at(pool, "anomalies.region_outside_heap"), 1);
	assert_int_equal(int_at(pool, "anomalies.double_release"), 1);
	assert_int_equal(int_at(pool, "unmatched_frees"), 2);
	assert_contains(story_text(story), "1 double release");
}

TEST(fragmentation_is_of_the_heaps_or_else_of_the_layer_below)
{
	struct story *story = story_begin();
	uint32_t mine = story_domain(story, "mine"), caching = story_domain(story, "ptaCaching");
	const cJSON *report, *own, *nested;

	heap(story, mine, 1000, 1000, 1);
	heap(story, mine, 2000, 500, 2);
	region(story, mine, 1100, 100, 0, 1);
	region(story, mine, 1800, 100, 0, 1);
	story_alloc(story, HAL, 0, 10000, 4000);
	story_alloc(story, HAL, 0, 20000, 9000); /* another library's */
	heap(story, caching, 11000, 4000, 0);
	region(story, caching, 11000, 500, 0, 0);
	report = story_json(story);
	own = json_at(pool_named(report, "mine"), "fragmentation");
	nested = json_at(pool_named(report, "ptaCaching"), "fragmentation");
	assert_int_equal(int_at(own, "free_bytes"), 1300);
	assert_int_equal(int_at(own, "largest_gap_bytes"), 600);
	assert_string_equal(text_at(nested, "inside"), "hal");
	assert_int_equal(int_at(nested, "free_bytes"), 3500);
	assert_int_equal(int_at(nested, "largest_gap_bytes"), 2500);
}

TEST(inherited_regions_are_live_but_have_no_age_stack_or_step)
{
	struct story *story = story_begin();
	const cJSON *report, *pool, *site;

	for (int step = 1; step <= 5; step++) {
		story_open(story, "step start", step);
		story->now_ns += NS_PER_SEC;
		story_tell(story, EVENT_REGION_REGISTER,
			   .region = { .inherited = true, .address = step * 0x1000, .size = 100 });
	}
	release(story, DOMAIN_GLOBAL, false, 0x2000);
	report = story_json(story);
	pool = pool_named(report, "mstx");
	site = json_at(pool, "sites")->child;
	assert_int_equal(int_at(pool, "live_bytes"), 400);
	assert_int_equal(int_at(pool, "allocs"), 0);
	assert_true(bool_at(site, "inherited") && !bool_at(site, "growing"));
	assert_true(cJSON_IsNull(json_at(site, "oldest_ns")));
	assert_null(json_at(report, "step_leaks")->child);
}

/* As in PyTorch, a step's loss is dropped in the next step, unless a list keeps it. */
static struct story *train(bool keeps_loss, bool frees_at_exit)
{
	struct story *story = story_begin();
	uint32_t state = story_stack(story, "adam"), forward = story_stack(story, "forward");

	for (uint64_t step = 1; step <= 6; step++) {
		story_tell(story, EVENT_RANGE_START,
			   .mark = { .nvtx = step % 2, .text = "step start" });
		if (step == 1)
			story_alloc(story, TORCH, state, 0x100, 1000);
		story_alloc(story, TORCH, forward, 0x200, step == 4 ? 9000 : 2000);
		story_open(story, "loss", 9);
		story_alloc(story, TORCH, forward, step << 20, 4);
		story_close(story, 9);
		story_alloc(story, HEAP, forward, step << 20, 64);
		story_free(story, TORCH, 0x200);
		if (!keeps_loss && step > 1)
			story_free(story, TORCH, (step - 1) << 20);
		story_tell(story, EVENT_RANGE_END, .mark = { .nvtx = step % 2, .text = "" });
	}
	for (uint64_t step = 1; frees_at_exit && step <= 6; step++)
		story_free(story, TORCH, step << 20);
	story->now_ns += NS_PER_SEC;
	return story;
}

TEST(a_loop_that_keeps_its_losses_leaks_and_the_fixed_one_does_not)
{
	struct story *leaky = train(true, false), *fixed = train(false, false);
	const cJSON *leaks = json_at(story_json(leaky), "step_leaks"), *leak;
	int step = 2;

	cJSON_ArrayForEach(leak, leaks) {
		assert_string_equal(text_at(leak, "pool"), "torch");
		assert_int_equal(int_at(leak, "step"), step++);
		assert_int_equal(int_at(leak, "freed_later_bytes"), 0);
		assert_int_equal(int_at(site_of(leak, "forward"), "bytes"), 4);
	}
	assert_int_equal(step, 6);
	assert_contains(story_text(leaky),
			"16 B from steps 2-5 outlived the following step (never freed)");
	assert_contains(story_text(leaky), "All of it was allocated in the range loss.");
	assert_null(json_at(story_json(fixed), "step_leaks")->child);
	assert_contains(story_text(fixed), "nothing leaked across steps");
}

TEST(fail_on_leak_counts_what_outlived_the_last_step)
{
	const char *leaky = story_capture(train(true, false));
	struct story *tidy = train(true, true), *resumed = train(true, true);

	child_expect(child_start(TIDELINE("report", leaky, "--fail-on-leak", "15")), 3);
	output_of(TIDELINE("report", leaky, "--fail-on-leak", "16"));
	assert_int_equal(int_at(story_json(tidy), "leaked_bytes"), 16);
	assert_contains(story_text(tidy), "(all freed later)");
	assert_int_equal(int_at(story_json(train(false, true)), "leaked_bytes"), 0);
	story_open(resumed, "step start", 1);
	story_close(resumed, 1);
	assert_int_equal(int_at(story_json(resumed), "leaked_bytes"), 0);
}

TEST(what_two_framework_pools_report_leaks_once)
{
	struct story *story = story_begin();
	uint32_t domain = story_domain(story, "ptaCaching"), stack = story_stack(story, "forward");

	for (uint64_t step = 1; step <= 3; step++) {
		story_open(story, "step start", step);
		for (story->device = 0; step == 2 && story->device < 2; story->device++) {
			story_alloc(story, TORCH, stack, 0x1000 << story->device, 100);
			region(story, domain, 0x1000 << story->device, 100, 0, 0);
		}
		story_close(story, step);
	}
	assert_int_equal(int_at(story_json(story), "leaked_bytes"), 200);
}

TEST(steps_that_never_end_take_no_level_of_an_owner)
{
	struct story *story = story_begin();
	const cJSON *owners;

	for (uint64_t step = 1; step <= 40; step++) {
		story_open(story, "step start", step);
		story_open(story, "forward", 99);
		story_alloc(story, TORCH, 0, step << 12, 100);
		story_close(story, 99);
	}
	owners = json_at(pool_named(story_json(story), "torch"), "owners");
	assert_int_equal(cJSON_GetArraySize(owners), 1);
	assert_int_equal(int_at(owners->child, "live_bytes"), 4000);
}

TEST(a_heap_that_replaces_another_is_counted)
{
	struct story *story = story_begin();

	heap(story, DOMAIN_GLOBAL, 0x100000, MIB, 1);
	heap(story, DOMAIN_GLOBAL, 0x100000, MIB, 1);
	heap(story, DOMAIN_GLOBAL, 0x100000, 4 * KIB, 2);
	region(story, DOMAIN_GLOBAL, 0x100000, 100, 0, 2);
	assert_int_equal(int_at(pool_named(story_json(story), "mstx"), "anomalies.replaced_heap"),
			 1);
}

TEST(a_long_start_before_a_few_steps_is_not_growth)
{
	struct story *story = story_begin();
	uint32_t import = story_stack(story, "import");

	for (uint64_t i = 1; i <= 100; i++, story->now_ns += 10 * NS_PER_MS) {
		if (i <= 90)
			story_alloc(story, HEAP, import, i << 12, 100);
		else
			story_open(story, "step start", i);
	}
	assert_false(bool_at(site_of(pool_named(story_json(story), "heap"), "import"), "growing"));
}

TEST(steps_have_a_balance_and_a_fluctuation)
{
	struct story *story = train(true, false);
	const cJSON *fourth =
		cJSON_GetArrayItem(json_at(pool_named(story_json(story), "torch"), "steps"), 3);

	assert_int_equal(int_at(fourth, "balance_bytes"), 4);
	assert_int_equal(int_at(fourth, "min_bytes"), 1012);
	assert_int_equal(int_at(fourth, "max_bytes"), 10016);
	assert_contains(story_text(story), "5 of 5 ended at another level than they began, +20 B");
	assert_contains(story_text(story), "Step 4 fluctuated most (its low was 10% of its high)");
}

static void begin(struct story *story, const char *name)
{
	story_mark(story, scope_printf("memscope-aten-b: name=torch._ops.aten.%s", name));
}

static void end(struct story *story)
{
	story_mark(story, "leaks-aten-e: {name=torch._ops.aten.any}");
}

static void touch(struct story *story, uint64_t address, uint64_t size)
{
	story_mark(story,
		   scope_printf("memscope-aten-ac:ptr=%" PRIu64 ";is_write=False;is_read=True;"
				"shape=torch.Size([2, 3]);tensor_size=%" PRIu64 ";device=0",
				address, size));
}

static void operate_on(struct story *story, uint64_t address)
{
	begin(story, "relu");
	touch(story, address, 10);
	end(story);
}

static void assert_waste(const cJSON *pool, const char *function, const char *kind)
{
	const cJSON *amount;

	cJSON_ArrayForEach(amount, json_at(site_of(pool, function), "inefficiency"))
		assert_int_equal(int_at(amount, "bytes"), strcmp(amount->string, kind) ? 0 : 100);
}

TEST(the_three_inefficiencies_are_found_and_nothing_else)
{
	struct story *story = story_begin();
	uint32_t tight = story_stack(story, "tight");
	const cJSON *report, *pool;

	story_alloc(story, HAL, 0, 1000, 9000);
	story_alloc(story, TORCH, story_stack(story, "early"), 1000, 100);
	begin(story, "add");
	story_alloc(story, TORCH, tight, 2000, 100);
	touch(story, 2000, 100);
	story_free(story, TORCH, 2000);
	end(story);
	operate_on(story, 1050);
	story_free(story, TORCH, 1000);

	story_alloc(story, TORCH, story_stack(story, "late"), 3000, 100);
	operate_on(story, 3000);
	story_alloc(story, TORCH, story_stack(story, "idle"), 4000, 100);
	story_alloc(story, TORCH, tight, 5000, 100);
	operate_on(story, 4000);
	operate_on(story, 5000);
	story_free(story, TORCH, 3000);
	for (int i = 0; i < 2998; i++)
		operate_on(story, 0);
	operate_on(story, 5000); /* 3000 operations on, which is not more than that */
	operate_on(story, 4000);
	operate_on(story, 4095); /* in no block but the driver's */
	operate_on(story, 99999);

	report = story_json(story);
	pool = pool_named(report, "torch");
	assert_waste(pool, "early", "early_allocation");
	assert_waste(pool, "late", "late_deallocation");
	assert_waste(pool, "idle", "temporary_idleness");
	assert_null(cJSON_GetObjectItem(site_of(pool, "tight"), "inefficiency"));
	assert_int_equal(int_at(pool, "accesses"), 7);
	assert_int_equal(int_at(pool_named(report, "hal"), "accesses"), 1);
	assert_int_equal(int_at(json_at(report, "processes")->child, "unmatched_accesses"), 1);
	assert_int_equal(
		int_at(find_with(json_at(pool, "operators"), "name", "aten.add"), "allocs"), 1);
	assert_contains(story_text(story), "held while not in use");
}

TEST(a_replay_of_large_pools_gives_the_live_report)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "main"), domain = story_domain(story, "mine");
	struct model *replayed = model_new();
	uint64_t seed = 5;

	for (uint64_t i = 1; i <= 40000; i++) {
		uint64_t slot = 1 + test_random(&seed) % 30000;

		story_alloc(story, i % 2 ? HEAP : TORCH, stack, slot << 12, 1000);
		region(story, domain, slot << 32, 1000, i, 0);
		if (i % 8)
			continue;
		touch(story, (1 + test_random(&seed) % 30000) << 12 | 16, 16);
		story_free(story, i % 16 ? HEAP : TORCH, (1 + test_random(&seed) % 30000) << 12);
		release(story, domain, true, 1 + test_random(&seed) % i);
	}
	story_mark(story, scope_printf("%2000s", "long"));
	assert_int_equal(model_replay(replayed, story_capture(story), NULL, NULL), 0);
	assert_string_equal(json_shown(story_json(&(struct story){ .model = replayed })),
			    json_shown(story_json(story)));
	model_free(replayed);
}

TEST(an_owner_is_the_ranges_that_its_thread_has_open)
{
	struct story *story = story_begin();
	const cJSON *owners;

	story_open(story, "step start", 1);
	story_open(story, "forward", 2);
	story_open(story, "attention", 3);
	story_alloc(story, TORCH, 0, 1000, 1);
	story_close(story, 2);
	story_alloc(story, TORCH, 0, 2000, 2);
	story->tid++;
	story_alloc(story, TORCH, 0, 3000, 4);
	owners = json_at(pool_named(story_json(story), "torch"), "owners");
	assert_int_equal(int_at(find_with(owners, "name", "forward/attention"), "live_bytes"), 1);
	assert_int_equal(int_at(find_with(owners, "name", "attention"), "live_bytes"), 2);
	assert_true(cJSON_IsNull(json_at(owners->child, "name")));
}

TEST(a_failure_keeps_the_state_of_its_moment)
{
	struct story *story = story_begin();
	uint32_t stack = story_stack(story, "grow_cache");
	const cJSON *report, *failure, *then;

	story_tell(story, EVENT_WINDOW, .window = { HAL, .open = true });
	for (uint64_t i = 1; i <= 30; i++)
		story_tell(
			story, EVENT_ALLOC,
			.alloc = { HAL, stack, 3, (1 << 8 | 33) + 1, i << 20, i == 5 ? 9000 : i });
	for (int i = 1; i <= 100; i++)
		story_tell(story, EVENT_ALLOC_FAILED, .alloc = { HAL, stack, 3, .size = i * GIB });
	story_free(story, HAL, 5 << 20);
	report = story_json(story);
	failure = cJSON_GetArrayItem(json_at(report, "failed_allocs"), 7);
	then = json_at(failure, "pools")->child;
	assert_int_equal(int_at(pool_named(report, "hal"), "failed_allocs"), 100);
	assert_int_equal(int_at(pool_named(report, "hal"), "device"), 3);
	assert_int_equal(int_at(failure, "bytes"), 100 * GIB);
	assert_int_equal(int_at(then, "live_blocks"), 30);
	assert_int_equal(int_at(json_at(then, "largest")->child, "bytes"), 9000);
	assert_int_equal(int_at(cJSON_GetArrayItem(json_at(then, "newest"), 9), "bytes"), 21);
	assert_contains(story_text(story), "could not allocate 100 GiB from hal on device 3");
	assert_contains(story_text(story), "APP (device memory)");
}

TEST(an_allocators_own_totals_stand_beside_what_was_seen)
{
	struct story *story = story_begin();
	const cJSON *pool;

	story_alloc(story, TORCH, 0, 1000, 512);
	story_tell(story, EVENT_POOL_TOTALS, .pool_totals = { TORCH, 0, 3 * GIB, 4 * GIB });
	pool = pool_named(story_json(story), "torch");
	assert_pool(pool, 512, 512, 4 * GIB);
	assert_int_equal(int_at(pool, "own_count_bytes"), 3 * GIB);
	assert_contains(story_text(story), "512 B 4.00 GiB 1.00 GiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_caching_pools_heap_is_its_total_and_its_releases_are_by_pointer),
		SCOPED_TEST(a_workspace_region_supersedes_the_one_before),
		SCOPED_TEST(atb_heaps_add_up_and_its_releases_are_by_handle),
		SCOPED_TEST(a_plain_heap_takes_its_regions_with_it_even_without_handles),
		SCOPED_TEST(a_nested_heap_takes_only_its_own_regions),
		SCOPED_TEST(two_layers_in_one_domain_are_not_added_up_silently),
		SCOPED_TEST(misuse_is_counted_and_changes_no_total_twice),
		SCOPED_TEST(fragmentation_is_of_the_heaps_or_else_of_the_layer_below),
		SCOPED_TEST(inherited_regions_are_live_but_have_no_age_stack_or_step),
		SCOPED_TEST(a_loop_that_keeps_its_losses_leaks_and_the_fixed_one_does_not),
		SCOPED_TEST(fail_on_leak_counts_what_outlived_the_last_step),
		SCOPED_TEST(what_two_framework_pools_report_leaks_once),
		SCOPED_TEST(steps_that_never_end_take_no_level_of_an_owner),
		SCOPED_TEST(a_heap_that_replaces_another_is_counted),
		SCOPED_TEST(a_long_start_before_a_few_steps_is_not_growth),
		SCOPED_TEST(steps_have_a_balance_and_a_fluctuation),
		SCOPED_TEST(the_three_inefficiencies_are_found_and_nothing_else),
		SCOPED_TEST(a_replay_of_large_pools_gives_the_live_report),
		SCOPED_TEST(an_owner_is_the_ranges_that_its_thread_has_open),
		SCOPED_TEST(a_failure_keeps_the_state_of_its_moment),
		SCOPED_TEST(an_allocators_own_totals_stand_beside_what_was_seen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

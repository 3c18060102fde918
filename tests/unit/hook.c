/* The hook library, built into this program, with a breakpoint where a tracer's probe would be. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "bpf/hook_table.h"
#include "hook/names.h"
#include "target/hook_state.h"
#include "tests/support/story.h"
#include "tests/workloads/client_mstx.h"
#include "tests/workloads/client_nvtx.h"

int InitInjectionMstx(mstx_get_table_fn *get_table);
int InitializeInjectionNvtx2(typeof(&nvtx_get_export_table) get_export_table);
extern unsigned char tideline_hook_call[];
extern struct hook_table tideline_hook_state;

#define AT(address) ((const void *)(uintptr_t)(address))

static struct trap {
	struct hook_call call;
	struct hook_item items[HOOK_MAX_ITEMS];
	char text[HOOK_MAX_TEXT + 1];
} traps[64];
static volatile int trap_count;

static void on_trap(int signal __attribute__((unused)), siginfo_t *info __attribute__((unused)),
		    void *context)
{
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
	struct trap *trap = &traps[trap_count++ % ARRAY_SIZE(traps)];

#ifdef __x86_64__
	*trap = (struct trap){ .call = *(const struct hook_call *)registers->gregs[REG_RDI] };
#else
	*trap = (struct trap){ .call = *(const struct hook_call *)registers->regs[0] };
	registers->pc += 4;
#endif
	if (trap->call.kind >= HOOK_HEAP_REGISTER)
		memcpy(trap->items, AT(trap->call.items), trap->call.count * sizeof(*trap->items));
	else if (trap->call.text)
		memcpy(trap->text, AT(trap->call.text), trap->call.count);
}

static void set_breakpoint(void *on)
{
#ifdef __x86_64__
	static const uint8_t instructions[] = { 0x90, 0xcc }; /* nop, int3 */
#else
	static const uint32_t instructions[] = { 0x14000001, 0xd4200000 }; /* b, brk */
#endif
	void *page = (void *)((uintptr_t)tideline_hook_call & -getpagesize());

	assert_memory_equal(tideline_hook_call, &instructions[!on], sizeof(*instructions));
	assert_int_equal(mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
	memcpy(tideline_hook_call, &instructions[!!on], sizeof(*instructions));
	__builtin___clear_cache((char *)tideline_hook_call, (char *)tideline_hook_call + 4);
}

static void listen_to_site(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	trap_count = 0;
	set_breakpoint(traps);
	scope_defer(set_breakpoint, NULL);
}

static void *domain_named(const char *name)
{
	return EMBEDDED(mstxDomainCreateA, name);
}

static void *add_heap(void *domain, uint32_t device, uint64_t address, uint64_t size)
{
	struct mstx_range range = { device, AT(address), size };

	return EMBEDDED(mstxMemHeapRegister, domain,
			&(struct mstx_heap){ GARBAGE, GARBAGE, &range });
}

static void *add_region(void *domain, void *heap, uint32_t device, uint64_t address, uint64_t size)
{
	struct mstx_range range = { device, AT(address), size };
	void *handle = NULL;

	EMBEDDED(mstxMemRegionsRegister, domain,
		 &(struct mstx_regions){ heap, 0, 1, &range, &handle });
	return handle;
}

static void drop_region(void *domain, uint32_t type, const void *value)
{
	struct mstx_reference reference = { type, value };

	EMBEDDED(mstxMemRegionsUnregister, domain, &(struct mstx_references){ 1, &reference });
}

struct kept {
	const char *domain;
	struct hook_snapshot snapshot;
	struct hook_registration *heaps, *regions;
};

static void keep_registration(void *context, const struct hook_registration *registration)
{
	struct kept *kept = context;

	if (!registration->domain || strcmp(registration->domain, kept->domain) != 0)
		return;
	if (registration->is_heap)
		arrput(kept->heaps, *registration);
	else
		arrput(kept->regions, *registration);
}

/* It lasts until the next call. */
static const struct kept *kept_in(pid_t pid, const char *domain)
{
	static struct kept kept;

	kept.domain = domain;
	array_clear(kept.heaps);
	array_clear(kept.regions);
	assert_int_equal(hook_state_read(pid, (uintptr_t)&tideline_hook_state, keep_registration,
					 &kept, &kept.snapshot),
			 0);
	return &kept;
}

static long regions_in(const char *domain)
{
	const struct kept *kept = kept_in(getpid(), domain);

	return arrlen(kept->regions);
}

TEST(marks_and_ranges_reach_the_site_once_each)
{
	void *domain = domain_named("network");
	uint64_t first, second;

	listen_to_site();
	assert_ptr_equal(domain_named(scope_printf("net%s", "work")), domain);
	assert_ptr_not_equal(domain_named("networks"), domain);
	EMBEDDED(mstxMarkA, scope_printf("%5000s", ""), (void *)0x5700);
	first = EMBEDDED(mstxRangeStartA, NULL, NULL);
	second = EMBEDDED(mstxDomainRangeStartA, domain, "send", NULL);
	EMBEDDED(mstxDomainRangeEnd, domain, second);
	EMBEDDED(mstxRangeEnd, 0);
	EMBEDDED(mstxDomainMarkA, (void *)GARBAGE, "stray", NULL);

	assert_int_equal(trap_count, 5);
	assert_int_equal(traps[0].call.version, HOOK_VERSION);
	assert_int_equal(traps[0].call.count, HOOK_MAX_TEXT);
	assert_int_equal(traps[0].call.stream, 0x5700);
	assert_true(first && second && first != second);
	assert_int_equal(traps[1].call.range_id, first);
	assert_string_equal(traps[2].text, "send");
	assert_string_equal(AT(traps[2].call.domain), "network");
	assert_int_equal(traps[3].call.kind, HOOK_RANGE_END);
	assert_int_equal(traps[3].call.range_id, second);
	assert_int_equal(traps[4].call.domain, 0);
}

TEST(a_framework_event_is_one_trap_and_its_garbage_is_left_alone)
{
	static const char *const names[] = { "ptaCaching", "msleaks", "mindsporeMemPool" };

	listen_to_site();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct kept *kept;

		trap_count = 0;
		for (int block = 1; block <= 10; block++) {
			assert_non_null(add_heap(domain_named(names[i]), block % 2, block, MB));
			assert_null(
				add_region(domain_named(names[i]), (void *)GARBAGE, 0, block, 1));
		}
		add_heap(domain_named(names[i]), 1, 0, 2 * MB);
		drop_region(domain_named(names[i]), GARBAGE, AT(3));
		assert_int_equal(trap_count, 2 + 10 + 1 + 1);
		assert_int_equal(traps[1].call.heap, 0);
		assert_false(traps[13].items[0].by_handle);

		kept = kept_in(getpid(), names[i]);
		assert_int_equal(kept->snapshot.sequence, traps[13].call.sequence);
		assert_int_equal(arrlen(kept->regions), 9);
		assert_int_equal(arrlen(kept->heaps), 2);
		assert_int_equal(kept->heaps[0].size, MB);
		assert_int_equal(kept->heaps[1].size, 2 * MB);
	}
}

TEST(a_large_batch_is_split_and_every_region_gets_a_handle)
{
	struct mstx_range ranges[70];
	struct mstx_reference references[70];
	void *domain = domain_named("atb"), *heap = add_heap(domain, 0, 0, MB), *handles[70] = {};

	listen_to_site();
	for (int i = 0; i < 70; i++)
		ranges[i] = (struct mstx_range){ 0, AT(i * 512), i == 69 ? UINT64_MAX : 512 };
	EMBEDDED(mstxMemRegionsRegister, domain,
		 &(struct mstx_regions){ heap, 0, 70, ranges, handles });
	assert_int_equal(trap_count, 3);
	assert_int_equal(traps[2].call.count, 6);
	assert_int_equal(traps[2].items[5].size, UINT64_MAX - 69UL * 512);
	assert_ptr_equal(traps[2].call.heap, heap);
	for (int i = 0; i < 70; i++) {
		assert_ptr_equal(traps[i / 32].items[i % 32].handle, handles[i]);
		references[i] = (struct mstx_reference){ MSTX_BY_POINTER, handles[i] };
	}
	EMBEDDED(mstxMemHeapUnregister, domain, heap);
	assert_int_equal(regions_in("atb"), 70);
	EMBEDDED(mstxMemRegionsUnregister, domain, &(struct mstx_references){ 70, references });
	assert_int_equal(regions_in("atb"), 0);

	/* Entries are used again, but an old handle does not lead to the new tenant. */
	add_region(domain, NULL, 0, 0, 1);
	EMBEDDED(mstxMemRegionsUnregister, domain, &(struct mstx_references){ 70, references });
	assert_int_equal(regions_in("atb"), 1);
}

TEST(regions_go_with_their_heap_or_with_the_next_workspace)
{
	void *domain = domain_named("arena"), *workspace = domain_named("ptaWorkspace");
	void *heap = add_heap(domain, 0, 0x1000, 0x1000),
	     *other = add_heap(domain, 0, 0x2000, 0x1000);

	add_region(domain, heap, 0, 0x1000, 16);
	add_region(domain, NULL, 0, 0x1ff0, 16);
	add_region(domain, heap, 0, 0x2000, 16);
	add_region(domain, NULL, 1, 0x1000, 16);
	EMBEDDED(mstxMemHeapUnregister, domain, heap);
	assert_int_equal(regions_in("arena"), 2);
	EMBEDDED(mstxMemHeapUnregister, domain, other);
	assert_int_equal(regions_in("arena"), 1);

	for (int i = 1; i <= 4; i++)
		add_region(workspace, NULL, i % 2, i, 16);
	assert_int_equal(regions_in("ptaWorkspace"), 2);
}

static void tell_trap(struct story *story, uint32_t domain, const struct trap *trap)
{
	const struct hook_item *item = trap->items;
	struct event_region region = {
		domain,	       STACK_UNKNOWN, item->device, false,
		item->address, item->size,    item->handle, trap->call.heap
	};
	struct event_release release = { domain, item->by_handle, .reference = item->reference };

	if (trap->call.kind == HOOK_HEAP_REGISTER)
		story_tell(story, EVENT_HEAP_REGISTER, .region = region);
	else if (trap->call.kind == HOOK_REGIONS_REGISTER)
		story_tell(story, EVENT_REGION_REGISTER, .region = region);
	else if (trap->call.kind == HOOK_HEAP_UNREGISTER)
		story_tell(story, EVENT_HEAP_UNREGISTER, .release = release);
	else
		story_tell(story, EVENT_REGION_UNREGISTER, .release = release);
}

/* Heaps nest and overlap, and regions name the right heap, a wrong one, a stale one or none. */
static void call_at_random(void *domain, void *heaps[8], uint64_t *seed)
{
	void **heap = &heaps[test_random(seed) % 8];
	uint64_t place = test_random(seed) % 64, size = 1 + test_random(seed) % 40;
	uint64_t choice = test_random(seed) % 10;

	if (choice < 2)
		*heap = add_heap(domain, 0, place, size);
	else if (choice < 4)
		EMBEDDED(mstxMemHeapUnregister, domain, *heap);
	else if (choice < 9)
		add_region(domain, choice == 4 ? NULL : *heap, 0, place, size);
	else
		drop_region(domain, MSTX_BY_POINTER, AT(place));
}

TEST(a_late_attach_finds_what_a_launch_would_have_seen)
{
	static const char *const names[] = { "nested", "nested again" };
	struct story *story = story_begin();
	uint64_t seed = 5;

	listen_to_site();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint32_t domain = story_domain(story, names[i]);
		void *heaps[8] = {};

		for (int round = 0; round < 1500; round++) {
			uint64_t live = 0, reserved = 0;
			const struct kept *kept;
			const struct pool *pool;

			trap_count = 0;
			call_at_random(domain_named(names[i]), heaps, &seed);
			if (trap_count)
				tell_trap(story, domain, traps);
			kept = kept_in(getpid(), names[i]);
			array_for_each(region, kept->regions)
				live += region->size;
			array_for_each(heap, kept->heaps)
				reserved += heap->size;
			pool = story->model->processes[0]->recent_family->recent_pool;
			assert_int_equal(live, pool ? pool->live_bytes : 0);
			assert_int_equal(reserved, pool ? pool->reserved_bytes : 0);
		}
	}
}

TEST(missing_arguments_are_ignored)
{
	listen_to_site();
	assert_null(EMBEDDED(mstxMemHeapRegister, NULL, NULL));
	assert_null(EMBEDDED(mstxMemHeapRegister, NULL, &(struct mstx_heap){}));
	EMBEDDED(mstxMemRegionsRegister, NULL, NULL);
	EMBEDDED(mstxMemRegionsRegister, NULL, &(struct mstx_regions){ .count = 1 });
	EMBEDDED(mstxMemRegionsUnregister, NULL, NULL);
	EMBEDDED(mstxMemRegionsUnregister, NULL, &(struct mstx_references){ .count = 1 });
	assert_non_null(domain_named(NULL));
	assert_int_equal(trap_count, 0);
}

TEST(nvtx_pushes_become_ranges_with_ids)
{
	char text[] = "copied";
	void *domain, *registered;

	assert_true(InitializeInjectionNvtx2(nvtx_get_export_table));
	domain = nvtx_domain.create_wide(L"NCCL");
	registered = nvtx_domain.register_string(domain, text);
	text[0] = '\0';
	listen_to_site();
	assert_int_equal(nvtx.pop(), -1);
	assert_int_equal(nvtx.push("outer"), 0);
	assert_int_equal(nvtx_domain.push(domain, NVTX_EVENT(NVTX_REGISTERED, registered)), 0);
	assert_int_equal(nvtx.push_wide(L"a\u00e9\u4e2d\U0001f30a"), 1);
	assert_int_equal(nvtx_domain.pop(domain), 0);
	assert_int_equal(nvtx.pop(), 1);
	assert_int_equal(nvtx.pop(), 0);
	nvtx.mark_event(NVTX_EVENT(0, (void *)GARBAGE));

	assert_int_equal(trap_count, 7);
	assert_true(traps[0].call.nvtx);
	assert_string_equal(traps[1].text, "copied");
	assert_string_equal(AT(traps[1].call.domain), "NCCL");
	assert_string_equal(traps[2].text, "a\u00e9\u4e2d\U0001f30a");
	assert_int_equal(traps[3].call.range_id, traps[1].call.range_id);
	assert_int_equal(traps[4].call.range_id, traps[2].call.range_id);
	assert_int_equal(traps[5].call.range_id, traps[0].call.range_id);
	assert_int_not_equal(traps[0].call.range_id, traps[1].call.range_id);
	assert_int_not_equal(traps[0].call.range_id, traps[2].call.range_id);
}

/* Call n registers a block, of size n, at a random one of these places or releases what is there.
 */
#define PLACES 30000

struct churn {
	uint64_t seed, calls;
	uint64_t sizes[PLACES];
};

static uint64_t churn_next(struct churn *churn)
{
	uint64_t place = test_random(&churn->seed) % PLACES;

	churn->calls++;
	churn->sizes[place] = churn->sizes[place] ? 0 : churn->calls;
	return place;
}

static atomic_bool stop_churning;

static void *churn_flat_out(void *name)
{
	struct churn *churn = xcalloc(1, sizeof(*churn));
	void *domain = domain_named(name);

	while (!stop_churning) {
		uint64_t place = churn_next(churn);

		if (churn->sizes[place])
			add_region(domain, NULL, 0, place, churn->sizes[place]);
		else
			drop_region(domain, MSTX_BY_POINTER, AT(place));
	}
	free(churn);
	return NULL;
}

static void stop_churn(void *thread)
{
	stop_churning = true;
	pthread_join((pthread_t)thread, NULL);
}

static void start_churn(const char *domain)
{
	pthread_t thread;

	stop_churning = false;
	assert_int_equal(pthread_create(&thread, NULL, churn_flat_out, (void *)domain), 0);
	scope_defer(stop_churn, (void *)thread);
}

static uint64_t sequence_now(void)
{
	return __atomic_load_n(&tideline_hook_state.sequence, __ATOMIC_ACQUIRE);
}

TEST(a_snapshot_and_the_later_calls_give_the_true_state)
{
	static struct churn truth;
	static uint64_t seen[PLACES];
	uint64_t base = sequence_now();

	start_churn("busy");
	while (truth.calls < 500000) {
		const struct kept *kept = kept_in(getpid(), "busy");
		/* The call in progress may have done its work. */
		uint64_t end = sequence_now() + 1;

		while (base + truth.calls < kept->snapshot.sequence)
			churn_next(&truth);
		memset(seen, 0, sizeof(seen));
		array_for_each(region, kept->regions) {
			assert_int_equal(region->size, truth.sizes[region->address]);
			assert_int_equal(region->sequence, base + region->size);
			seen[region->address] = region->size;
		}
		while (base + truth.calls < end) {
			uint64_t place = churn_next(&truth);

			seen[place] = truth.sizes[place];
		}
		assert_true(!memcmp(seen, truth.sizes, sizeof(seen)));
		while (sequence_now() < end)
			sched_yield();
	}
}

TEST(a_child_forked_in_mid_call_keeps_the_table_and_can_use_it)
{
	void *domain = domain_named("inherited"), *heap = add_heap(domain, 0, 0, 100);
	uint64_t started;

	for (int i = 0; i < 150; i++)
		add_region(domain, i < 50 ? heap : NULL, 0, i, 1);
	started = sequence_now();
	start_churn("busy again");
	/* A thread that is still starting holds ASan's locks, which a child would wait for. */
	while (sequence_now() < started + 1000)
		sched_yield();
	for (int round = 0; round < 20; round++) {
		pid_t child = fork();
		int status;

		if (!child) {
			alarm(30);
			drop_region(domain, MSTX_BY_POINTER, AT(120));
			EMBEDDED(mstxMemHeapUnregister, domain, heap);
			_exit(regions_in("inherited"));
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, W_EXITCODE(49, 0));
	}
	assert_int_equal(regions_in("inherited"), 150);
}

static void *fill_shared_domains(void *index)
{
	for (long i = 0; i < 20000; i++) {
		char name[32];
		void *handle;

		snprintf(name, sizeof(name), "shared %ld", i % 100);
		handle = add_region(domain_named(name), NULL, 0, i * 4 + (long)index, 1);
		if (i % 200 >= 100)
			drop_region(domain_named(name), MSTX_BY_HANDLE, handle);
	}
	return NULL;
}

TEST(threads_share_domains_and_the_table)
{
	run_threads(4, fill_shared_domains);
	assert_int_equal(regions_in("shared 0"), 400);
	assert_int_equal(regions_in("shared 99"), 400);
}

static void never_visited(void *context __attribute__((unused)),
			  const struct hook_registration *registration)
{
	fail_with("visited %lu", registration->address);
}

TEST(a_damaged_table_is_refused)
{
	static struct hook_entry entries[2];
	static struct hook_table table;
	static const struct hook_table sound = { HOOK_VERSION, .sequence = 1, .last_index = 1 };
	struct hook_snapshot snapshot;

	for (int damage = 0; damage < 6; damage++) {
		table = sound;
		table.chunks[0] = damage == 0 ? 8 : (uintptr_t)entries;
		table.version += damage == 1;
		table.last_index = damage == 2 ? UINT64_MAX : 1;
		entries[1] = (struct hook_entry){ 1, damage == 3 ? 8 : 0, 2,
						  .size = damage == 4 ? UINT64_MAX : 1 };
		assert_int_equal(hook_state_read(getpid(), damage == 5 ? 8 : (uintptr_t)&table,
						 never_visited, NULL, &snapshot),
				 -EPROTO);
	}
}

/* Last, as it uses up the domains. */
TEST(domains_past_the_limit_share_one_that_says_so)
{
	void *first = domain_named("first"), *last = NULL;

	for (int i = 0; i < HOOK_MAX_DOMAINS; i++)
		last = domain_named(scope_printf("domain %d", i));
	assert_ptr_equal(domain_named("first"), first);
	add_region(last, NULL, 0, 1, 1);
	assert_int_equal(regions_in("(too many names)"), 1);
}

static int inject(void **state __attribute__((unused)))
{
	return InitInjectionMstx(embedded_get_table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(marks_and_ranges_reach_the_site_once_each),
		SCOPED_TEST(a_framework_event_is_one_trap_and_its_garbage_is_left_alone),
		SCOPED_TEST(a_large_batch_is_split_and_every_region_gets_a_handle),
		SCOPED_TEST(regions_go_with_their_heap_or_with_the_next_workspace),
		SCOPED_TEST(a_late_attach_finds_what_a_launch_would_have_seen),
		SCOPED_TEST(missing_arguments_are_ignored),
		SCOPED_TEST(nvtx_pushes_become_ranges_with_ids),
		SCOPED_TEST(a_snapshot_and_the_later_calls_give_the_true_state),
		SCOPED_TEST(a_child_forked_in_mid_call_keeps_the_table_and_can_use_it),
		SCOPED_TEST(threads_share_domains_and_the_table),
		SCOPED_TEST(a_damaged_table_is_refused),
		SCOPED_TEST(domains_past_the_limit_share_one_that_says_so),
	};

	return cmocka_run_group_tests(tests, inject, NULL);
}

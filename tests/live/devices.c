/* Device allocators without the hook, on stand-ins for their libraries. */
#include "base/units.h"
#include "tests/support/pools.h"
#include "tests/support/traced.h"
#include "tests/workloads/client_fakes.h"

static const cJSON *report;
static const char *first_line;

static int attach(const char *scenario)
{
	struct traced traced = traced_attach(WORKLOAD("client_devices", scenario), NULL);
	const char *said;

	report = traced_finish(traced);
	said = strstr(child_err(traced.tracer), "tideline: tracing");
	first_line = scope_printf("%.*s", (int)strcspn(said, "\n"), said);
	return 0;
}

#define SCENARIO(name)                                        \
	static int name(void **state __attribute__((unused))) \
	{                                                     \
		return attach(#name);                         \
	}

SCENARIO(ascend)
SCENARIO(cuda)
SCENARIO(torch)
SCENARIO(torch_npu)

static void assert_counts(const cJSON *pool, int allocs, int frees, int unmatched)
{
	assert_int_equal(int_at(pool, "allocs"), allocs);
	assert_int_equal(int_at(pool, "frees"), frees);
	assert_int_equal(int_at(pool, "unmatched_frees"), unmatched);
}

/* The one failed allocation of that pool, which must have been made in function. */
static const cJSON *failure_of(const char *pool, const char *function)
{
	const cJSON *failure, *found = NULL;

	cJSON_ArrayForEach(failure, json_at(report, "failed_allocs")) {
		if (!has_text(failure, "pool", pool))
			continue;
		assert_null(found);
		found = failure;
	}
	assert_non_null(found);
	assert_int_equal(int_at(found, "bytes"), 2 * FAKE_DEVICE_BYTES);
	assert_true(frame_index(found, function) >= 0);
	return found;
}

TEST(nothing_is_lost)
{
	assert_nothing_lost(report);
}

TEST(a_device_runtime_turns_the_default_to_pools)
{
	assert_null(find_with(json_at(report, "pools"), "name", "heap"));
	assert_contains(first_line, "pools");
}

TEST(a_driver_call_counts_once_by_either_twin)
{
	const cJSON *pool = pool_on(report, "hal", 2);

	assert_live(pool, "use_driver", 3, 205 * MIB);
	assert_counts(pool, 6, 3, 0);
	assert_int_equal(int_at(pool, "peak_bytes"), 207 * MIB);
	assert_contains(json_shown(json_at(pool, "driver_modules")), "HCCL");
}

TEST(acl_and_the_driver_below_it_each_have_their_own_figures)
{
	assert_live(pool_on(report, "acl", NO_DEVICE), "use_acl", 1, 4 * MIB);
	assert_live(pool_on(report, "hal", 1), "use_acl", 1, 4 * MIB + ACL_PADDING);
	assert_live(pool_on(report, "hal", 1), "aclrtMalloc", 1, 4 * MIB + ACL_PADDING);
	assert_pool(pool_on(report, "acl", 5), 1, 20 * MIB);
	assert_pool(pool_on(report, "hal", 5), 1, 20 * MIB);
}

TEST(pinned_host_memory_is_kept_apart)
{
	assert_pool(pool_on(report, "acl", HOST_MEMORY), 2, 72 * KIB);
	assert_pool(pool_on(report, "hal", HOST_MEMORY), 1, 64 * KIB);
}

TEST(a_failed_allocation_is_shown_with_the_blocks_of_that_moment)
{
	assert_contains(json_shown(json_at(failure_of("hal", "overreach"), "pools")),
			scope_printf("\"bytes\":%llu", 4 * MIB + ACL_PADDING));
	failure_of("acl", "overreach");
	assert_live(pool_on(report, "acl", NO_DEVICE), "overreach", 0, 0);
}

TEST(a_runtime_call_and_its_driver_call_count_once)
{
	const cJSON *pool = pool_on(report, "cuda", NO_DEVICE);

	assert_live(pool, "use_cuda_driver", 2, 8 * MIB + 10UL * 1024);
	assert_live(pool, "use_cuda_runtime", 1, 5 * MIB);
	assert_counts(pool, 6, 3, 0);
	assert_pool(pool_on(report, "cuda", 3), 1, 2 * MIB);
	assert_pool(pool_on(report, "cuda", HOST_MEMORY), 1, 64 * KIB);
	failure_of("cuda", "use_cuda_runtime");
}

static void assert_first_is_left(const cJSON *pool, int made)
{
	assert_pool(pool, 1, MIB);
	assert_counts(pool, made, made - 1, 0);
	assert_int_equal(int_at(pool, "peak_bytes"), made * (made + 1) / 2 * MIB);
}

TEST(released_ascend_memory_lives_while_it_is_mapped)
{
	assert_first_is_left(pool_on(report, "acl", 6), 2);
	assert_first_is_left(pool_on(report, "hal", 6), 2);
}

TEST(released_cuda_memory_lives_while_it_is_mapped_or_retained)
{
	assert_first_is_left(pool_on(report, "cuda", 4), 4);
}

TEST(device_tensors_are_exact_and_the_totals_include_the_past)
{
	const cJSON *pool = pool_on(report, "torch", 1);

	assert_live(pool, "make_device_tensors", 10, 10 * 512);
	assert_counts(pool, 20, 10, 0);
	assert_int_equal(int_at(pool, "own_count_bytes"), 16 * MIB + 10UL * 512);
	assert_int_equal(int_at(pool, "reserved_bytes"), FAKE_CACHE_BYTES);
	assert_pool(pool_on(report, "torch", 0), 1, 2 * MIB);
}

/* That the program ended well shows that its exceptions were still caught. */
TEST(cpu_tensors_count_once_and_may_throw)
{
	const cJSON *pool = pool_on(report, "torch", HOST_MEMORY);

	assert_live(pool, "make_cpu_tensors", 10, 10 * 400);
	assert_counts(pool, 20, 10, 0);
}

TEST(the_caching_allocator_reports_its_failure)
{
	assert_int_equal(int_at(failure_of("torch", "fake_cuda_tensor"), "device"), 1);
}

static struct traced trace_busy_tensors(const char *preload, const char *level)
{
	struct traced traced = traced_attach(ARGS("env", scope_printf("LD_PRELOAD=%s", preload),
						  build_path("tests/workloads/client_tensors")),
					     ARGS("--level", level, "--max-overhead", "0.5"));

	child_send(traced.target, "\n");
	return traced;
}

TEST(only_without_a_device_do_tensors_share_the_heaps_windows)
{
	struct traced cpu = trace_busy_tensors("", "heap");
	struct traced gpu =
		trace_busy_tensors(build_path("tests/workloads/libfake_cuda.so"), "heap");
	const cJSON *pool;

	child_await_err(cpu.tracer, "its torch pool is now traced in windows");
	pool = pool_on(traced_interrupt(cpu), "torch", HOST_MEMORY);
	assert_int_equal(cJSON_GetArraySize(json_at(pool, "windows")), 1);
	assert_true(int_at(pool, "allocs") > 0);

	child_await_err(gpu.tracer, "which stay on");
	assert_true(cJSON_IsNull(
		json_at(pool_on(traced_interrupt(gpu), "torch", HOST_MEMORY), "windows")));
}

TEST(cpu_tensors_keep_to_the_budget_where_no_heap_is_traced)
{
	struct traced cpu = trace_busy_tensors("", "pools");
	const cJSON *pool;

	child_await_err(cpu.tracer, "its torch pool is now traced in windows");
	pool = pool_on(traced_interrupt(cpu), "torch", HOST_MEMORY);
	assert_int_equal(cJSON_GetArraySize(json_at(pool, "windows")), 1);
}

int main(void)
{
	const struct CMUnitTest ascend_tests[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(a_device_runtime_turns_the_default_to_pools),
		SCOPED_TEST(a_driver_call_counts_once_by_either_twin),
		SCOPED_TEST(acl_and_the_driver_below_it_each_have_their_own_figures),
		SCOPED_TEST(released_ascend_memory_lives_while_it_is_mapped),
		SCOPED_TEST(pinned_host_memory_is_kept_apart),
		SCOPED_TEST(a_failed_allocation_is_shown_with_the_blocks_of_that_moment),
	};
	const struct CMUnitTest cuda_tests[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(a_device_runtime_turns_the_default_to_pools),
		SCOPED_TEST(released_cuda_memory_lives_while_it_is_mapped_or_retained),
		SCOPED_TEST(a_runtime_call_and_its_driver_call_count_once),
	};
	const struct CMUnitTest torch_tests[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(device_tensors_are_exact_and_the_totals_include_the_past),
		SCOPED_TEST(cpu_tensors_count_once_and_may_throw),
		SCOPED_TEST(the_caching_allocator_reports_its_failure),
	};
	const struct CMUnitTest npu_tests[] = {
		SCOPED_TEST(nothing_is_lost),
		SCOPED_TEST(device_tensors_are_exact_and_the_totals_include_the_past),
	};
	const struct CMUnitTest budget_tests[] = {
		SCOPED_TEST(only_without_a_device_do_tensors_share_the_heaps_windows),
		SCOPED_TEST(cpu_tensors_keep_to_the_budget_where_no_heap_is_traced),
	};

	return (in_guest() ? 0 : run_group(budget_tests, NULL)) + run_group(ascend_tests, ascend) +
	       run_group(cuda_tests, cuda) + run_group(torch_tests, torch) +
	       run_group(npu_tests, torch_npu);
}

/* Clients that behave as torch_npu, MindSpore and ATB do: launched, and attached to late. */
#include <unistd.h>

#include "base/units.h"
#include "tests/support/pools.h"
#include "tests/support/traced.h"

#define CLIENT(name) build_path("tests/workloads/client_" name)
#define PROFILER     build_path("tests/workloads/libfake_profiler.so")

static bool late;

/* Either way the figures at the end are the same: the hook tells what came before. */
static struct traced trace(const char *const *argv)
{
	const char *dormant[16] = { build_path("tideline"), "env", "--" };

	if (!late)
		return traced_launch(argv, NULL);
	for (int i = 0; argv[i]; i++)
		dormant[3 + i] = argv[i];
	return traced_attach(dormant, NULL);
}

static int64_t range_count(const cJSON *report, const char *name)
{
	const cJSON *range = find_with(json_at(report, "ranges"), "name", name);

	return range ? int_at(range, "count") : 0;
}

static bool has_pool(const cJSON *report, const char *name)
{
	return find_with(json_at(report, "pools"), "name", name);
}

TEST(torch_npu_gives_exact_pools_and_step_leaks)
{
	const cJSON *report = traced_finish(trace(ARGS(CLIENT("torch_npu"))));
	const cJSON *pool = pool_on(report, "ptaCaching", 0), *leak;
	int64_t step = 2;

	assert_nothing_lost(report);
	assert_pool(pool, 7 + 5, 14 * MIB + 5UL * 512);
	assert_int_equal(int_at(pool, "peak_bytes"), 19 * MIB + 5UL * 512);
	/* Its total never changes after the checkpoint, so a late tracer has only the snapshot's.
	 */
	assert_int_equal(int_at(pool, "reserved_bytes"), 20 * MIB);
	assert_int_equal(int_at(pool, "unmatched_frees"), 0);
	assert_live(pool, "keep_loss", 5, 5 * 512);
	assert_int_equal(sum_sites(pool, "train").allocs, 5 * 4);
	assert_int_equal(frame_index(site_of(pool, "keep_loss"), "register_regions"), -1);
	assert_true(frame_index(site_of(pool, "keep_loss"), "main") > 0);

	assert_pool(pool_on(report, "ptaCaching", 1), 4, 8 * MIB);
	assert_pool(pool_on(report, "ptaWorkspace", 0), 1, 2 * MIB);
	assert_int_equal(int_at(pool_on(report, "ptaWorkspace", 0), "reserved_bytes"), 3 * MIB);

	assert_int_equal(range_count(report, "step start"), 5);
	cJSON_ArrayForEach(leak, json_at(report, "step_leaks")) {
		assert_string_equal(text_at(leak, "pool"), "ptaCaching");
		assert_int_equal(int_at(leak, "step"), step++);
		assert_int_equal(int_at(leak, "bytes"), 512);
	}
	assert_int_equal(step, 5);
}

TEST(mindspore_gives_an_exact_pool)
{
	const cJSON *report = traced_finish(trace(ARGS(CLIENT("mindspore"))));
	const cJSON *pool = pool_on(report, "mindsporeMemPool", 3);

	assert_nothing_lost(report);
	assert_pool(pool, 6, 1007 * MIB);
	assert_int_equal(int_at(pool, "peak_bytes"), 1100 * MIB);
	assert_int_equal(int_at(pool, "reserved_bytes"), 2 * GIB);
	assert_int_equal(int_at(pool, "frees"), late ? 1 : 2);
}

static void assert_atb_is_exact(const cJSON *report)
{
	const cJSON *pool = pool_on(report, "atb", 1);

	assert_nothing_lost(report);
	assert_pool(pool, 70, 70 * 512);
	assert_live(pool, "begin", 70, 70 * 512);
	assert_int_equal(int_at(pool, "peak_bytes"), 2 * 70 * 512);
	assert_int_equal(int_at(pool, "reserved_bytes"), MIB);
	assert_int_equal(int_at(pool, "frees"), 5 * 70);
	assert_int_equal(int_at(pool, "unmatched_frees"), 0);
	assert_int_equal(range_count(report, "graph"), 1);
}

TEST(atb_gives_an_exact_pool)
{
	assert_atb_is_exact(traced_finish(trace(ARGS(CLIENT("atb")))));
}

TEST(a_profiler_and_the_tracer_both_see_the_ranges)
{
	const char *preload = scope_printf("LD_PRELOAD=%s", PROFILER);
	struct traced traced =
		trace(ARGS("env", preload, build_path("tideline"), "env", CLIENT("atb")));

	assert_atb_is_exact(traced_finish(traced));
	assert_contains(child_out(traced.target), "profiler: start graph\nprofiler: end\n");
}

TEST(nvtx_ranges_are_paired)
{
	const cJSON *report = traced_finish(trace(ARGS(CLIENT("nvtx"))));

	assert_nothing_lost(report);
	assert_int_equal(range_count(report, "epoch"), 1);
	assert_int_equal(range_count(report, "forward"), 20);
	assert_int_equal(range_count(report, "layer"), 20);
	assert_int_equal(range_count(report, "allreduce"), 20);
	assert_int_equal(range_count(report, "begun early"), !late);
	assert_true(
		has_text(find_with(json_at(report, "ranges"), "name", "allreduce"), "api", "nvtx"));
}

TEST(a_pool_that_is_busy_at_the_attach_ends_exact)
{
	struct child *target = workload_start(TIDELINE("env", CLIENT("churn")));
	const cJSON *report =
		traced_finish(traced_attach_to(target, ARGS("--max-overhead", "off")));
	const cJSON *pool = pool_on(report, "ptaCaching", 0);

	/* No stack is unwound while so large a table is being read. */
	assert_int_equal(int_at(report, "lost.total"), int_at(report, "lost.stack"));
	assert_pool(pool, 50000, 50000 * 512);
	assert_int_equal(int_at(pool, "peak_bytes"), 50000 * 512);
	assert_int_equal(int_at(pool, "unmatched_frees"), 0);
	assert_int_equal(int_at(pool, "anomalies.allocation_at_live_address"), 0);
}

TEST(an_attach_leaves_malloc_alone_and_says_so)
{
	struct traced traced = trace(ARGS(CLIENT("atb")));

	assert_false(has_pool(traced_finish(traced), "heap"));
	assert_contains(child_err(traced.tracer), "pools");
}

TEST(segments_are_shown_in_each_layer)
{
	const cJSON *report = traced_finish(trace(ARGS(CLIENT("torch_npu"))));

	assert_pool(pool_on(report, "acl", NO_DEVICE), 2, 40 * MIB);
	assert_pool(pool_on(report, "hal", 0), 1, 20 * MIB);
	assert_pool(pool_on(report, "hal", 1), 1, 20 * MIB);
}

TEST(without_the_hook_the_gate_stays_shut)
{
	const cJSON *report =
		traced_finish(traced_launch(ARGS(CLIENT("torch_npu")), ARGS("--no-hook")));

	assert_false(has_pool(report, "ptaCaching"));
	assert_pool(pool_on(report, "hal", 0), 1, 20 * MIB);
}

TEST(a_named_tool_is_kept_and_the_exports_are_read)
{
	const char *tool = build_path("tests/workloads/libmstx_tool.so");
	struct traced traced;

	/* The library is loaded at the first call, so this needs the launcher's hold on dlopen. */
	setenv("MSTX_INJECTION_PATH", tool, 1);
	traced = trace(ARGS(CLIENT("mindspore")));
	unsetenv("MSTX_INJECTION_PATH");
	assert_pool(pool_on(traced_finish(traced), "mindsporeMemPool", 3), 6, 1007 * MIB);
	assert_contains(child_err(traced.tracer), "another tool");
}

TEST(the_example_reports_its_pool)
{
	const char *capture = temp_path("example.tide");
	const cJSON *pool;

	output_of(TIDELINE("record", "-o", capture, "--", build_path("examples/mstx_pool")));
	pool = pool_named(report_of(capture), "arena");
	assert_live(pool, "take", 3, 3 * 4096);
	assert_int_equal(int_at(pool, "allocs"), 256);
	assert_int_equal(int_at(pool, "reserved_bytes"), MIB);
}

TEST(python_steps_and_ranges_arrive)
{
	const char *script = "import tideline\n"
			     "print('ready', flush=True); input()\n"
			     "for i in range(3):\n"
			     "    with tideline.step(), tideline.range('forward'): pass\n"
			     "for i in range(3): tideline.step()\n"
			     "with tideline.step(): tideline.range('called')(len)('')\n";
	struct traced traced;
	const cJSON *report;

	if (in_guest())
		skip_because("the guest has no Python");
	traced = trace(ARGS("python3", "-Bc", script));
	child_send(traced.target, "\n");
	report = traced_finish(traced);
	assert_int_equal(range_count(report, "step start"), 7);
	assert_int_equal(range_count(report, "forward"), 3);
	assert_int_equal(range_count(report, "called"), 1);
}

/* Six steps of real training. `kept` is what the loop keeps of each loss. */
static const cJSON *train_with_pytorch(const char *around, const char *kept)
{
	const char *python = "/usr/bin/python3";
	const char *script = scope_printf("import contextlib, torch, tideline\n"
					  "model, losses = torch.nn.Linear(64, 1), []\n"
					  "sgd = torch.optim.SGD(model.parameters(), lr=0.01)\n"
					  "print('ready', flush=True); input()\n"
					  "with %s:\n"
					  "  for _ in range(6):\n"
					  "    with tideline.step():\n"
					  "      loss = model(torch.randn(32, 64)).pow(2).mean()\n"
					  "      sgd.zero_grad(); loss.backward(); sgd.step()\n"
					  "      losses.append(%s)\n",
					  around, kept);
	struct traced traced;

	if (access("/usr/lib/python3/dist-packages/torch", F_OK))
		skip_because("python3-torch is not installed");
	traced = trace(ARGS(python, "-Bc", script));
	child_send(traced.target, "\n");
	return traced_finish(traced);
}

TEST(pytorch_leaks_the_losses_that_it_keeps)
{
	const cJSON *report = train_with_pytorch("contextlib.nullcontext()", "loss"), *leak;
	int64_t step = 2;

	cJSON_ArrayForEach(leak, json_at(report, "step_leaks")) {
		assert_string_equal(text_at(leak, "pool"), "torch");
		assert_int_equal(int_at(leak, "step"), step++);
		assert_int_equal(int_at(leak, "bytes"), sizeof(float));
	}
	assert_int_equal(step, 6);
}

TEST(a_sound_pytorch_loop_shows_its_operators_and_no_leak)
{
	const cJSON *report = train_with_pytorch("tideline.operators()", "loss.item()");
	const cJSON *pool = pool_on(report, "torch", HOST_MEMORY);

	assert_int_equal(cJSON_GetArraySize(json_at(report, "step_leaks")), 0);
	assert_contains(json_shown(json_at(pool, "operators")), "aten.addmm");
	assert_true(int_at(pool, "accesses") > 0);
}

static int launched(void **state __attribute__((unused)))
{
	late = false;
	return 0;
}

static int attached_late(void **state __attribute__((unused)))
{
	late = true;
	return 0;
}

#define EITHER_WAY                                                                                \
	SCOPED_TEST(torch_npu_gives_exact_pools_and_step_leaks),                                  \
		SCOPED_TEST(mindspore_gives_an_exact_pool), SCOPED_TEST(atb_gives_an_exact_pool), \
		SCOPED_TEST(a_profiler_and_the_tracer_both_see_the_ranges),                       \
		SCOPED_TEST(nvtx_ranges_are_paired), SCOPED_TEST(python_steps_and_ranges_arrive)

int main(void)
{
	const struct CMUnitTest from_birth[] = {
		EITHER_WAY,
		SCOPED_TEST(segments_are_shown_in_each_layer),
		SCOPED_TEST(without_the_hook_the_gate_stays_shut),
		SCOPED_TEST(a_named_tool_is_kept_and_the_exports_are_read),
		SCOPED_TEST(the_example_reports_its_pool),
	};
	const struct CMUnitTest running[] = {
		EITHER_WAY,
		SCOPED_TEST(a_pool_that_is_busy_at_the_attach_ends_exact),
		SCOPED_TEST(an_attach_leaves_malloc_alone_and_says_so),
		SCOPED_TEST(pytorch_leaks_the_losses_that_it_keeps),
		SCOPED_TEST(a_sound_pytorch_loop_shows_its_operators_and_no_leak),
	};

	return run_group(from_birth, launched) + run_group(running, attached_late);
}

#include "tests/fuzz/stories.h"

#include "base/histogram.h"
#include "base/units.h"
#include "events/python_frames.h"
#include "model/carry.h"

static void tell_heap(struct story *story)
{
	uint32_t leak = story_stack(story, "std::vector<int>::push_back(int) grow grow main");
	uint32_t churn = story_stack(story, "parse main");

	story_tell(story, EVENT_THREAD, .thread = { "worker" });
	for (uint64_t i = 1; i <= 12; i++) {
		story->now_ns += 5 * NS_PER_SEC;
		story_alloc(story, HEAP, leak, 16 * i, MIB);
		if (i % 6 == 1)
			story_tell(story, EVENT_RSS, .rss = { 4 * i * MIB, MIB, 0 });
	}
	story_alloc(story, HEAP, churn, 1, 100);
	story_tell(story, EVENT_FREE, .free = { HEAP, .tentative = true, .address = 1 });
	story_tell(story, EVENT_FREE_UNDONE, .free = { HEAP, .address = 1 });
	story_free(story, HEAP, 1);
	story_free(story, HEAP, 1);
	story_tell(story, EVENT_EXIT, .exit = { EXIT_BY_OOM_KILL, 9 });
}

static void tell_mappings(struct story *story)
{
	uint32_t stack = story_stack(story, "load main");

	story_tell(story, EVENT_MAP, .alloc = { MMAP, stack, DEVICE_HOST, 0, 16, 128 });
	story_tell(story, EVENT_MAP, .alloc = { MMAP, stack, DEVICE_HOST, 0, 128, 64 });
	story_tell(story, EVENT_UNMAP, .unmap = { MMAP, false, 32, 16, story->now_ns });
	story_tell(story, EVENT_LOSS, .loss = { 0, SOURCE_ALLOCATOR, MMAP, 3 });
	story_tell(story, EVENT_NOTICE, .notice = { NOTICE_MEMORY, "Some memory is not seen." });
	story_tell(story, EVENT_EXEC, .process = { .name = "next", .command_line = "next -v" });
	story_process(story, STORY_PID + 1, "child");
	story_alloc(story, HEAP, stack, 16, 8);
}

static void tell_windows(struct story *story)
{
	uint32_t stack = story_stack(story, "cache main");

	for (uint64_t i = 1; i <= 4; i++) {
		story_alloc(story, HEAP, stack, 32 * i, MIB);
		story->now_ns += NS_PER_SEC;
		story_alloc(story, HEAP, stack, 32 * i + 16, MIB);
		story->now_ns += 9 * NS_PER_SEC;
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
		story->now_ns += 9 * NS_PER_SEC;
		story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
	}
}

static void tell_sample(struct story *story)
{
	uint32_t stack = story_stack(story, "cache main");

	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = false });
	story_tell(story, EVENT_WINDOW, .window = { HEAP, true, .sample_period = 4096 });
	story_tell(story, EVENT_INHERITED, .alloc = { HEAP, 0, DEVICE_HOST, 0, 8, 100 });
	for (uint64_t i = 1; i <= 10; i++) {
		story->now_ns += 5 * NS_PER_SEC;
		story_alloc(story, HEAP, stack, 16 * i, 1000 * i);
	}
	story_free(story, HEAP, 16);
}

static void tell_steps(struct story *story)
{
	uint32_t stack = story_stack(story, "forward train");

	story->device = 0;
	story_tell(story, EVENT_ALLOC, .alloc = { HAL, stack, 0, 0x121, 8, 200 });
	for (uint64_t step = 1; step <= 4; step++) {
		story->now_ns += NS_PER_SEC;
		story_open(story, "step start", step);
		story_mark(story, "leaks-aten-b: {name=aten.add}");
		story_alloc(story, TORCH, stack, 16 * step, 8);
		story_mark(story, "leaks-aten-ac:ptr=16;tensor_size=8");
		story_mark(story, "leaks-aten-e:");
		story_close(story, step);
	}
	story_free(story, TORCH, 32);
	story_mark(story, "done");
	story_tell(story, EVENT_POOL_TOTALS, .pool_totals = { TORCH, 0, 64, 128 });
	story_tell(story, EVENT_ALLOC_FAILED, .alloc = { TORCH, stack, 0, .size = 100 });
}

static void tell_regions(struct story *story)
{
	uint32_t stack = story_stack(story, "reserve main");
	uint32_t domains[] = { story_domain(story, "kv"), story_domain(story, "ptaCaching") };

	story_open(story, "prefill", 0);
	for (int i = 0; i < 2; i++) {
		uint32_t domain = domains[i];

		story_tell(story, EVENT_HEAP_REGISTER,
			   .region = { domain, .address = 16, .size = 128, .handle = 1 });
		story_tell(story, EVENT_REGION_REGISTER,
			   .region = { domain, stack, 0, false, 32, 16, 2, 1 });
		story_tell(story, EVENT_REGION_REGISTER,
			   .region = { domain, 0, 0, true, 64, 16, 3, 1 });
		story_tell(story, EVENT_REGION_UNREGISTER,
			   .release = { domain, true, .reference = 2 });
	}
	story_tell(story, EVENT_HEAP_UNREGISTER, .release = { domains[1], true, .reference = 1 });
}

static void tell_disk(struct story *story)
{
	struct histogram latencies = { 0 };
	struct u64_list list;
	uint64_t *packed;

	histogram_add(&latencies, 100);
	histogram_add(&latencies, 90000);
	packed = histogram_pack(&latencies);
	list = (struct u64_list){ packed, arrlenu(packed) };
	story_tell(story, EVENT_DISK, .disk = { 1, "sda" });
	for (uint32_t op = IO_READ; op <= IO_WRITE; op++) {
		story->now_ns += NS_PER_SEC;
		story_tell(story, EVENT_IO, .io = { 1, op, op, 8, 4096, 10, 100 });
		story_tell(story, EVENT_IO_INTERVAL,
			   .io_interval = { 1, op, false, 8192, op, list, list });
	}
	story_tell(story, EVENT_IO_INTERVAL,
		   .io_interval = { 1, IO_WRITE, true, 8, 0, list, list });
	story_tell(story, EVENT_LOSS, .loss = { 0, SOURCE_IO, 0, 1 });
	arrfree(packed);
	histogram_clear(&latencies);
}

static void tell_python(struct story *story)
{
	uint32_t frames[3];

	story_stack(story, "_PyEval_EvalFrameDefault");
	story_tell(story, EVENT_MODULE, .module = { 2, PYTHON_MODULE, "" });
	frames[0] = story->frames;
	for (int i = 1; i < 3; i++) {
		frames[i] = ++story->frames;
		story_tell(story, EVENT_FRAME, .frame = { frames[i], 2, i });
		story_tell(story, EVENT_SYMBOL,
			   .symbol = { frames[i], 7, "forward", "/lib/site-packages/torch/nn.py" });
	}
	story_tell(story, EVENT_STACK, .stack = { ++story->stacks, true, { frames, 3 } });
	story_alloc(story, TORCH, story->stacks, 16, 64);
	story_alloc(story, HEAP, story->stacks, 16, 64);
}

static void retell(void *context, const struct event *event)
{
	struct story *story = context;

	story->now_ns = event->time_ns;
	story_event(story, *event);
}

static void tell_carried(struct story *story)
{
	struct story *earlier = story_begin();

	tell_steps(earlier);
	story_alloc(earlier, HEAP, 1, 16, 8);
	story_tell(earlier, EVENT_MAP, .alloc = { MMAP, 1, DEVICE_HOST, 0, 16, 128 });
	story_stack(story, "forward train");
	carry_restate(earlier->model, &(struct event_sink){ retell, story });
	story_free(story, TORCH, 48);
}

void (*const seed_stories[])(struct story *story) = {
	tell_heap,    tell_mappings, tell_windows, tell_sample,	 tell_steps,
	tell_regions, tell_disk,     tell_python,  tell_carried, NULL,
};

#include "tests/support/story.h"

#include <ctype.h>

#include "events/capture_writer.h"
#include "output/report_json.h"

void story_event(struct story *story, struct event event)
{
	event.time_ns = story->now_ns++;
	event.pid = story->pid;
	event.tid = story->tid;
	model_apply(story->model, &event);
	capture_writer_add(story->writer, &event);
}

static void story_undo(void *argument)
{
	struct story *story = argument;

	capture_writer_close(story->writer);
	model_free(story->model);
	free(story);
}

void story_process(struct story *story, uint32_t pid, const char *name)
{
	story->pid = story->tid = pid;
	story_tell(story, EVENT_PROCESS,
		   .process = { .start_ns = story->now_ns,
				.from_birth = true,
				.name = name,
				.command_line = name,
				.addresses = "" });
	story_tell(story, EVENT_WINDOW, .window = { HEAP, .open = true });
	story_tell(story, EVENT_WINDOW, .window = { MMAP, .open = true });
}

struct story *story_begin_on(const char *host, uint64_t start_unix_ns)
{
	static int stories;
	struct story *story = xcalloc(1, sizeof(*story));

	story->model = model_new();
	story->path = temp_path(scope_printf("story%d.tide", ++stories));
	scope_defer(story_undo, story);
	assert_int_equal(capture_writer_open(story->path, false, &story->writer), 0);
	story_tell(story, EVENT_START, .start = { start_unix_ns, host, "6.1", "0" });
	story_tell(story, EVENT_ALLOCATOR, .allocator = { HEAP, LAYER_HEAP, "heap" });
	story_tell(story, EVENT_ALLOCATOR, .allocator = { MMAP, LAYER_MAPPING, "mmap" });
	story_tell(story, EVENT_ALLOCATOR, .allocator = { HAL, LAYER_DRIVER, "hal" });
	story_tell(story, EVENT_ALLOCATOR, .allocator = { TORCH, LAYER_FRAMEWORK, "torch" });
	story_tell(story, EVENT_MODULE, .module = { 1, "/bin/app", "" });
	story_process(story, STORY_PID, "app");
	return story;
}

struct story *story_begin(void)
{
	return story_begin_on("host", STORY_START_NS);
}

uint32_t story_stack(struct story *story, const char *functions)
{
	char *rest = scope_printf("%s", functions);
	uint32_t *frames = NULL;

	for (const char *function; (function = strsep(&rest, " "));) {
		uint32_t frame = ++story->frames;

		story_tell(story, EVENT_FRAME, .frame = { frame, 1, 0x1000 + frame });
		story_tell(story, EVENT_SYMBOL, .symbol = { frame, frame, function, "/src/app.c" });
		arrput(frames, frame);
	}
	story->stacks++;
	story_tell(story, EVENT_STACK,
		   .stack = { story->stacks, false, { frames, arrlen(frames) } });
	arrfree(frames);
	return story->stacks;
}

uint32_t story_domain(struct story *story, const char *name)
{
	story->domains++;
	story_tell(story, EVENT_DOMAIN, .domain = { story->domains, name });
	return story->domains;
}

void story_alloc(struct story *story, uint32_t allocator, uint32_t stack, uint64_t address,
		 uint64_t size)
{
	int32_t device = allocator <= MMAP ? DEVICE_HOST : story->device;

	story_tell(story, allocator == MMAP ? EVENT_MAP : EVENT_ALLOC,
		   .alloc = { allocator, stack, device, 0, address, size });
}

void story_free(struct story *story, uint32_t allocator, uint64_t address)
{
	story_tell(story, EVENT_FREE, .free = { allocator, false, address });
}

void story_mark(struct story *story, const char *text)
{
	story_tell(story, EVENT_MARK, .mark = { .text = text });
}

void story_open(struct story *story, const char *name, uint64_t id)
{
	story_tell(story, EVENT_RANGE_START, .mark = { .range_id = id, .text = name });
}

void story_close(struct story *story, uint64_t id)
{
	story_tell(story, EVENT_RANGE_END, .mark = { .range_id = id, .text = "" });
}

const char *story_capture(struct story *story)
{
	struct capture_writer *writer = story->writer;

	if (writer) {
		story_event(story, (struct event){ .kind = EVENT_STOP });
		story->writer = NULL;
		assert_int_equal(capture_writer_close(writer), 0);
	}
	return story->path;
}

static const char *printed(struct story *story, typeof(report_text_print) *print)
{
	char *text = NULL;
	size_t size;
	FILE *out = xchecked(open_memstream(&text, &size));

	story_capture(story);
	print(story->model, &(struct report_options){ 0 }, out);
	fclose(out);
	scope_defer(free, text);
	return text;
}

const cJSON *story_json(struct story *story)
{
	return parse_json(printed(story, report_json_print));
}

char *squeezed(const char *text)
{
	char *result = scope_printf("%s", text), *out = result;

	for (; *text; text++)
		if (!isspace((unsigned char)*text))
			*out++ = *text;
		else if (out > result && out[-1] != ' ')
			*out++ = ' ';
	*out = '\0';
	return result;
}

const char *story_text(struct story *story)
{
	return squeezed(printed(story, report_text_print));
}

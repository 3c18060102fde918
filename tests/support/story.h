/*
 * Made-up events, told to a model and written to a capture at once. A story begins with one
 * process, traced from its birth, whose heap and mappings are announced. It lasts for the test.
 */
#pragma once

#include "model/state.h"
#include "output/report_text.h"
#include "tests/support/child.h"
#include "tests/support/results.h"

#define STORY_PID      100
#define STORY_START_NS 1780000000000000000ULL

/* The allocators that every story has. */
enum {
	HEAP = 1,
	MMAP,
	HAL,
	TORCH,
};

struct story {
	struct model *model;
	/* Of the next event. Each event takes a nanosecond. */
	uint64_t now_ns;
	uint32_t pid;
	uint32_t tid;
	int32_t device; /* of regions, and of what is not from HEAP or MMAP */

	const char *path;
	struct capture_writer *writer;
	uint32_t frames, stacks, domains;
};

struct story *story_begin(void);
struct story *story_begin_on(const char *host, uint64_t start_unix_ns);
void story_event(struct story *story, struct event event);
#define story_tell(story, event_kind, ...) \
	story_event(story, (struct event){ .kind = event_kind, __VA_ARGS__ })

/* Also makes it the process of the events that follow. */
void story_process(struct story *story, uint32_t pid, const char *name);
/* Function names, innermost first, parted by blanks. Each is in "app.c", at a line of its own. */
uint32_t story_stack(struct story *story, const char *functions);
uint32_t story_domain(struct story *story, const char *name);

void story_alloc(struct story *story, uint32_t allocator, uint32_t stack, uint64_t address,
		 uint64_t size);
void story_free(struct story *story, uint32_t allocator, uint64_t address);
void story_mark(struct story *story, const char *text);
void story_open(struct story *story, const char *name, uint64_t id);
void story_close(struct story *story, uint64_t id);

/* Each of these ends the story, if it has not ended. */
const char *story_capture(struct story *story);
const cJSON *story_json(struct story *story);
/* With every run of blanks and line ends made one blank, so that wrapping does not matter. */
const char *story_text(struct story *story);

char *squeezed(const char *text);

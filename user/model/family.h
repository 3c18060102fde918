/* The pools that one allocator or MSTX domain makes in one process: one for each device. */
#pragma once

#include "events/event.h"
#include "model/pool.h"

#define WINDOW_OPEN	UINT64_MAX
#define RECENT_RELEASES 1024

struct window {
	uint64_t start_ns;
	uint64_t end_ns; /* or WINDOW_OPEN */
};

struct family {
	struct process *process;
	const char *name;
	char *printable_name;
	enum layer layer;
	uint32_t allocator;		/* 0 for a domain */
	const struct domain_rule *rule; /* NULL for an allocator */
	struct pool **pools;
	struct pool *recent_pool;
	bool device_is_guess; /* its only pool was announced before any event named a device */

	struct window *windows;
	bool closed; /* its probes are off, and it stays as it was when they came off */
	uint32_t steps_ended_at_close;
	bool is_withdrawn; /* its pools are not among the process's until a window opens */

	struct pending_free *pending_frees;
	uint64_t *recent_releases; /* direct-mapped, to tell a double release from a stranger */
	struct nameless_heap *nameless_heaps;
};

/* A driver's, runtime's or framework's pool. Only these have owners, operators and failures. */
static inline bool layer_may_be_on_device(enum layer layer)
{
	return layer >= LAYER_DRIVER && layer <= LAYER_FRAMEWORK;
}

void family_free(struct family *family);
struct pool *family_pool(struct family *family, int32_t device);
/* For an event that names no device: the pool that was used last. */
struct pool *family_recent_pool(struct family *family);

/* Each returns the pool that it changed. */

/* Frees the block that starts at address, on whichever device it is. NULL if there is none. */
struct pool *family_release(struct family *family, uint64_t address, const struct moment *moment,
			    struct release *release);
struct pool *family_apply_free(struct family *family, const struct event *event,
			       const struct moment *moment);
struct pool *family_apply_undo(struct family *family, const struct event *event);
struct pool *family_apply_unmap(struct family *family, const struct event *event,
				const struct moment *moment);

/* reference is the address or the handle that a release named. */
void family_count_matched(struct family *family, uint64_t reference);
struct pool *family_count_unmatched(struct family *family, uint64_t reference);

void family_open_window(struct family *family, uint64_t time_ns, uint32_t sample_period);
void family_close_window(struct family *family, uint64_t time_ns, uint32_t steps_ended);
bool family_traced_throughout(const struct family *family);
/* By the moment that its blocks are of. */
uint32_t family_steps_ended(const struct family *family);
void family_forget_blocks(struct family *family);
/* After an exec: a heap that was sampled must not pass for empty in a program that is not. */
void family_withdraw_if_sampled(struct family *family);

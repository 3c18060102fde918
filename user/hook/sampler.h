/*
 * The sampler: a preloaded library that wraps the program's allocator, picks blocks by bytes, and
 * passes a probe site for those and their frees. It runs alike with and without a tracer.
 *
 * A wrapper keeps no state across the call that it wraps, so exceptions and longjmp pass through.
 * Where one allocator function calls another, the inner one counts, and the outer one knows the
 * block by its address.
 */
#pragma once

#include "hook/portable.h"
#include "hook/sampler_table.h"

#pragma GCC visibility push(hidden)

struct sampler_thread {
	uint64_t gap;	    /* bytes until the next sample */
	void *last;	    /* the block counted since the current wrapper began */
	uint64_t seed;	    /* 0 while the gap is not drawn */
	bool is_setting_up; /* what is allocated meanwhile is the sampler's own */
};

/* Any other model may call malloc. */
extern __thread struct sampler_thread sampler_thread __attribute__((tls_model("initial-exec")));

/* is_basic: by malloc or calloc, which shows that the program's calls do come here. */
void *sampler_pick(void *block, size_t size, bool is_basic);
/* Whether the block was sampled; its size is then in *size. */
bool sampler_drop(void *block, enum sampler_call call, size_t *size);
void sampler_restore(void *block, size_t size);

/* Call this before the allocator, and then sampler_count() with its result, which may be NULL. */
static inline void sampler_begin(void)
{
	sampler_thread.last = NULL;
}

static inline void *sampler_count(void *block, size_t size, bool is_basic)
{
	struct sampler_thread *thread = &sampler_thread;

	if (__builtin_expect(!block || block == thread->last, 0))
		return block;
	thread->last = block;
	/* An empty block takes one byte, or it could never be picked. */
	if (__builtin_expect(__builtin_sub_overflow(thread->gap, size + !size, &thread->gap), 0))
		return sampler_pick(block, size, is_basic);
	return block;
}

/* Before the allocator has it, and can hand it to another thread. */
static inline void sampler_free(void *block)
{
	if (sampler_table_may_have(block))
		sampler_drop(block, SAMPLER_FREEING, NULL);
}

struct sampler_resize {
	void *old;
	size_t old_size;
	bool was_sampled;
};

/* A resize is a free and an allocation, even in place. If it fails, the old block stays. */
static inline void sampler_begin_resize(struct sampler_resize *resize, void *old)
{
	resize->old = old;
	resize->was_sampled = sampler_table_may_have(old) &&
			      sampler_drop(old, SAMPLER_RESIZING, &resize->old_size);
	sampler_begin();
}

static inline void *sampler_end_resize(const struct sampler_resize *resize, void *block,
				       size_t size)
{
	if (!block && size && resize->was_sampled)
		sampler_restore(resize->old, resize->old_size);
	return sampler_count(block, size, false);
}

/* The parts of the set-up. Each finds the functions that it wraps, and may be called again. */
void sampler_find_malloc(void);
void sampler_find_operators(void);
void sampler_bind_jemalloc(void);

/* The program loads code that will call the allocator directly. */
void sampler_note_evasion(void);

#pragma GCC visibility pop

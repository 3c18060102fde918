/*
 * The sampler: a preloaded library that wraps the program's allocator, picks blocks by bytes, and
 * passes a probe site for those and their frees. It runs alike with and without a tracer.
 *
 * A wrapper draws its lot before the call, so that the usual one has nothing to do after it, and
 * leaves no state that an exception or a longjmp would have to undo. Where one allocator function
 * calls another, the inner one's lot counts: an outer one that wins leaves no gap, so that the
 * inner one takes the slow path too, and leaves its block's address there.
 */
#pragma once

#include "hook/portable.h"
#include "hook/sampler_table.h"

#pragma GCC visibility push(hidden)

struct sampler_thread {
	uint64_t gap;  /* bytes until the next sample; 0 while it is not drawn */
	void *last;    /* the block that a slow path has seen since the last one began */
	uint64_t seed; /* 0 before the first draw */
	bool has_gap;
	bool is_setting_up; /* what is allocated meanwhile is the sampler's own */
};

/* Any other model may call malloc. */
extern __thread struct sampler_thread sampler_thread __attribute__((tls_model("initial-exec")));

/*
 * The slow path, around the allocator's call, whose result may be NULL. sampler_begin() says
 * whether it is picked. is_basic: by malloc or calloc, which shows that the program's calls do come
 * here.
 */
bool sampler_begin(size_t size, bool is_basic);
void *sampler_end(void *block, size_t size, bool is_picked);
/* Whether the block was sampled; its size is then in *size. */
bool sampler_drop(void *block, enum sampler_call call, size_t *size);
void sampler_restore(void *block, size_t size);

/* True if the block fits in the gap. An empty one takes a byte, or it could never be picked. */
static inline bool sampler_skips(size_t size)
{
	uint64_t rest;

	if (__builtin_expect(__builtin_sub_overflow(sampler_thread.gap, size + !size, &rest), 0))
		return false;
	sampler_thread.gap = rest;
	return true;
}

/* Prevents a tail call: a tracer tells the allocator's mappings by our frame on their stacks. */
static inline void *sampler_stay(void *block)
{
	__asm__ volatile("" : "+r"(block));
	return block;
}

#define SAMPLER_SLOWLY(call, size, is_basic)                    \
	({                                                      \
		bool is_picked = sampler_begin(size, is_basic); \
		sampler_end(call, size, is_picked);             \
	})
#define SAMPLER_COUNT(call, size, is_basic) \
	(sampler_skips(size) ? sampler_stay(call) : SAMPLER_SLOWLY(call, size, is_basic))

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
}

static inline void *sampler_end_resize(const struct sampler_resize *resize, void *block,
				       size_t size)
{
	if (!block && size && resize->was_sampled)
		sampler_restore(resize->old, resize->old_size);
	return block;
}

/* The parts of the set-up. Each finds the functions that it wraps, and may be called again. */
void sampler_find_malloc(void);
void sampler_find_operators(void);
void sampler_bind_jemalloc(void);

/* The program loads code that will call the allocator directly. */
void sampler_note_evasion(void);

#pragma GCC visibility pop

#include "hook/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "hook/sampler_gap.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* What pthread_atfork() calls in glibc. Weak, as musl has none and must still load us. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner)
	__attribute__((weak));
size_t __sanitizer_get_allocated_size(const void *block) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier) */

__thread struct sampler_thread sampler_thread __attribute__((tls_model("initial-exec")));

static struct sampler_state state;
EXPORT extern struct sampler_state tideline_sampler_state __attribute__((alias("state")));

static uint64_t process_seed;

void probe_site(enum sampler_call call, void *address, size_t size)
	__attribute__((visibility("hidden")));
PROBE_SITE(probe_site, SAMPLER_CALL_SYMBOL);

/* Not by strtoull(), which needs a locale that may not be set up yet. */
static uint64_t period_asked_for(void)
{
	const char *text = getenv(SAMPLER_VARIABLE) ?: "";
	uint64_t period = 0;

	for (; *text >= '0' && *text <= '9' && period <= SAMPLER_MAX_PERIOD; text++)
		period = period * 10 + (*text - '0');
	return !*text && period && period <= SAMPLER_MAX_PERIOD ? period : SAMPLER_DEFAULT_PERIOD;
}

/* Each child would otherwise pick the very blocks that its siblings do. */
static void before_fork(void)
{
	__atomic_add_fetch(&process_seed, 1, __ATOMIC_RELAXED);
}

static void in_child(void)
{
	process_seed = ~process_seed;
	process_seed = sampler_random(&process_seed);
	sampler_thread.gap = sampler_thread.seed = 0;
	sampler_thread.has_gap = false;
}

/* It makes no system call, which a seccomp filter might kill the program for. */
static uint64_t start(void)
{
	const uint32_t *noise;
	uint64_t period;

	/* The loader allocates before the C library has the environment. A sanitizer allocates
	 * behind our back, and would take the blocks in our table for reachable. */
	if (!environ || __sanitizer_get_allocated_size)
		return 0;
	period = period_asked_for();
	/* Folded, so that the choice of samples gives away no stack canary. */
	noise = (const uint32_t *)getauxval(AT_RANDOM);
	process_seed = (uint64_t)(noise[0] ^ noise[1] ^ noise[2] ^ noise[3]) << 32;
	__atomic_store_n(&state.period, period, __ATOMIC_RELEASE);
	probe_site(SAMPLER_STARTED, NULL, period);
	return period;
}

static void draw_gap(struct sampler_thread *thread, uint64_t period)
{
	if (!thread->seed) {
		uint64_t ticket = __atomic_add_fetch(&process_seed, 1, __ATOMIC_RELAXED);

		thread->seed = sampler_random(&ticket);
	}
	thread->gap = sampler_gap(&thread->seed, period);
	thread->has_gap = true;
}

/* Gaps have no memory: a fresh one serves as well as the rest of an old one, and the bytes of calls
 * that fail or do not count change no other block's chance. */
bool sampler_begin(size_t size, bool is_basic)
{
	struct sampler_thread *thread = &sampler_thread;
	uint64_t period = __atomic_load_n(&state.period, __ATOMIC_ACQUIRE);

	if (!period && is_basic)
		period = start();
	thread->last = NULL;
	if (period > 1 && !thread->has_gap)
		draw_gap(thread, period);
	if (sampler_skips(size))
		return false;
	thread->gap = 0;
	thread->has_gap = false;
	return period && !thread->is_setting_up;
}

void *sampler_end(void *block, size_t size, bool is_picked)
{
	if (!block || block == sampler_thread.last)
		return block;
	sampler_thread.last = block;
	if (!is_picked)
		return block;
	/* Its last tenant was freed by a function that is not wrapped. */
	sampler_free(block);
	probe_site(sampler_table_put(&state, block, size) ? SAMPLER_ALLOCATED : SAMPLER_TABLE_FULL,
		   block, size);
	return block;
}

bool sampler_drop(void *block, enum sampler_call call, size_t *size)
{
	size_t found;

	if (!sampler_table_take(&state, block, &found))
		return false;
	if (size)
		*size = found;
	probe_site(call, block, found);
	return true;
}

void sampler_restore(void *block, size_t size)
{
	probe_site(sampler_table_put(&state, block, size) ? SAMPLER_NOT_RESIZED
							  : SAMPLER_TABLE_FULL,
		   block, size);
}

void sampler_note_evasion(void)
{
	__atomic_store_n(&state.is_evaded, true, __ATOMIC_RELAXED);
}

/* Other constructors run first, and what they call is found on demand. This leaves nothing that
 * would take the loader's lock later, when the program may hold locks of its own. */
__attribute__((constructor)) static void set_up(void)
{
	int saved_errno = errno;

	sampler_find_malloc();
	sampler_find_operators();
	sampler_thread.is_setting_up = true;
	/* The malloc that the program gets, which is not ours if it has its own. */
	if (!state.period)
		free(malloc(1));
	state.is_bypassed = !state.period;
	if (state.period)
		sampler_bind_jemalloc();
	if (__register_atfork)
		__register_atfork(before_fork, NULL, in_child, NULL);
	sampler_thread.is_setting_up = false;
	errno = saved_errno;
}

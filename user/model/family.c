#include "model/family.h"

#include "base/containers.h"
#include "model/process.h"

/* More can only be garbage; they share the pool of the unknown device. */
#define MAX_DEVICES 256

/* A thread's last tentative free. */
struct pending_free {
	uint32_t key; /* tid */
	struct pool *pool;
	bool matched;
	struct release release;
};

void family_free(struct family *family)
{
	array_for_each(pool, family->pools)
		pool_free(*pool);
	arrfree(family->pools);
	arrfree(family->windows);
	arrfree(family->nameless_heaps);
	hmfree(family->pending_frees);
	free(family->recent_releases);
	free(family->printable_name);
	free(family);
}

static struct pool *add_pool(struct family *family, int32_t device)
{
	struct pool *pool = pool_new(family, device, family->layer == LAYER_HEAP);
	struct process *process = family->process;

	pool->number = process->pools_made++;
	arrput(family->pools, pool);
	arrput(process->pools, pool);
	if (process->steps_begun > process->steps_ended)
		pool_begin_step(pool, process->steps_begun);
	return pool;
}

static struct pool *find_or_add_pool(struct family *family, int32_t device)
{
	array_for_each(pool, family->pools)
		if ((*pool)->device == device)
			return *pool;
	if (arrlen(family->pools) >= MAX_DEVICES && device != DEVICE_UNKNOWN)
		return find_or_add_pool(family, DEVICE_UNKNOWN);
	return add_pool(family, device);
}

struct pool *family_pool(struct family *family, int32_t device)
{
	if (family->device_is_guess) {
		family->device_is_guess = false;
		family->recent_pool->device = device;
	}
	if (!family->recent_pool || family->recent_pool->device != device)
		family->recent_pool = find_or_add_pool(family, device);
	return family->recent_pool;
}

struct pool *family_recent_pool(struct family *family)
{
	if (!family->recent_pool) {
		family->recent_pool = find_or_add_pool(family, layer_may_be_on_device(family->layer)
								       ? DEVICE_UNKNOWN
								       : DEVICE_HOST);
		family->device_is_guess = true;
	}
	return family->recent_pool;
}

struct pool *family_release(struct family *family, uint64_t address, const struct moment *moment,
			    struct release *release)
{
	struct pool *recent = family_recent_pool(family);

	if (pool_release(recent, address, moment, release))
		return recent;
	array_for_each(pool, family->pools)
		if (*pool != recent && pool_release(*pool, address, moment, release))
			return *pool;
	return NULL;
}

static uint64_t *recent_release(struct family *family, uint64_t reference)
{
	if (!family->recent_releases)
		family->recent_releases = xcalloc(RECENT_RELEASES, sizeof(uint64_t));
	return &family->recent_releases[(reference * 0x9e3779b97f4a7c15ULL >> 32) %
					RECENT_RELEASES];
}

/* A heap is left out: its allocator would have aborted, so a repeat there means a lost event. */
void family_count_matched(struct family *family, uint64_t reference)
{
	if (family->layer != LAYER_HEAP)
		*recent_release(family, reference) = reference;
}

static bool was_released(struct family *family, uint64_t reference)
{
	return reference && family->recent_releases &&
	       *recent_release(family, reference) == reference;
}

struct pool *family_count_unmatched(struct family *family, uint64_t reference)
{
	struct pool *pool = family_recent_pool(family);

	pool->unmatched_frees++;
	pool->anomalies[ANOMALY_DOUBLE_RELEASE] += was_released(family, reference);
	return pool;
}

struct pool *family_apply_free(struct family *family, const struct event *event,
			       const struct moment *moment)
{
	uint64_t address = event->free.address;
	struct pending_free done;

	done.key = event->tid;
	done.pool = family_release(family, address, moment, &done.release);
	done.matched = done.pool;
	if (done.matched)
		family_count_matched(family, address);
	else
		done.pool = family_count_unmatched(family, address);
	if (event->free.tentative) {
		done.release.block.address = address;
		hmputs(family->pending_frees, done);
	}
	return done.pool;
}

/* A double release that the allocator refused still counts as one. */
struct pool *family_apply_undo(struct family *family, const struct event *event)
{
	struct pending_free *pending = hmgetp_null(family->pending_frees, event->tid);
	struct pool *pool = pending ? pending->pool : NULL;

	/* The free itself may have been lost, leaving an earlier one here. */
	if (!pool || (event->free.address && event->free.address != pending->release.block.address))
		return NULL;
	if (pending->matched)
		pool_restore(pool, &pending->release, event->time_ns);
	else
		pool->unmatched_frees--;
	pending->pool = NULL;
	return pool;
}

struct pool *family_apply_unmap(struct family *family, const struct event *event,
				const struct moment *moment)
{
	const struct event_unmap *unmap = &event->unmap;
	struct pool *changed = NULL;

	array_for_each(pool, family->pools)
		if (pool_unmap(*pool, unmap->address, unmap->size, unmap->called_ns, moment))
			changed = *pool;
	if (!changed && !unmap->replaced)
		family_recent_pool(family)->unmatched_frees++;
	return changed;
}

void family_forget_blocks(struct family *family)
{
	array_for_each(pool, family->pools)
		pool_forget_blocks(*pool);
	hmfree(family->pending_frees);
	arrfree(family->nameless_heaps);
	free(family->recent_releases);
	family->recent_releases = NULL;
}

static void keep_survival(struct pool *pool, const struct window *window)
{
	struct survival *sites = survival_with_window(pool, window->start_ns, window->end_ns);

	array_for_each(site, pool->sites)
		site->survival = sites[site - pool->sites];
	free(sites);
}

void family_withdraw_if_sampled(struct family *family)
{
	struct process *process = family->process;

	if (!family->pools || !family->pools[0]->sample_period)
		return;
	for (ptrdiff_t i = arrlen(process->pools) - 1; i >= 0; i--)
		if (process->pools[i]->family == family)
			arrdel(process->pools, i);
	arrfree(family->windows);
	family->closed = false;
	family->is_withdrawn = true;
}

static void set_sample_period(struct pool *pool, uint32_t period)
{
	if (!pool->is_heap || pool->sample_period == period)
		return;
	/* A block must leave at the weight that it came with. */
	pool_forget_blocks(pool);
	hmfree(pool->family->pending_frees);
	pool->sample_period = period;
}

void family_open_window(struct family *family, uint64_t time_ns, uint32_t sample_period)
{
	array_for_each(pool, family->pools)
		if (family->is_withdrawn)
			arrput(family->process->pools, *pool);
	family->is_withdrawn = false;
	family_recent_pool(family);
	if (family->closed) {
		array_for_each(pool, family->pools)
			keep_survival(*pool, &arrlast(family->windows));
		family_forget_blocks(family);
	}
	if (family->closed || !family->windows)
		arrput(family->windows, ((struct window){ time_ns, WINDOW_OPEN }));
	family->closed = false;
	array_for_each(pool, family->pools)
		set_sample_period(*pool, sample_period);
}

void family_close_window(struct family *family, uint64_t time_ns, uint32_t steps_ended)
{
	if (family->closed || !family->windows)
		return;
	arrlast(family->windows).end_ns = MAX(time_ns, arrlast(family->windows).start_ns);
	family->closed = true;
	family->steps_ended_at_close = steps_ended;
}

bool family_traced_throughout(const struct family *family)
{
	return !family->closed && arrlen(family->windows) <= 1;
}

uint32_t family_steps_ended(const struct family *family)
{
	return family->closed ? family->steps_ended_at_close : family->process->steps_ended;
}

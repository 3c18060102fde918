#include "iobench/offsets.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/containers.h"

/* Consecutive slots in one extent. */
struct run {
	uint64_t first_slot;
	uint64_t offset;
};

struct bench_offsets {
	struct run *runs;
	uint64_t slots;
	uint64_t stride;
	uint64_t seed;
	_Atomic uint64_t handed_out;
	pthread_mutex_t held_lock;
	uint64_t *held;
};

struct bench_offsets *bench_offsets_new(const struct bench_file *file, uint64_t chunk,
					uint64_t seed)
{
	struct bench_offsets *offsets = xcalloc(1, sizeof(*offsets));

	offsets->stride = roundup(chunk, file->page_size);
	offsets->seed = seed;
	pthread_mutex_init(&offsets->held_lock, NULL);
	array_for_each(extent, file->data) {
		if (extent->end - extent->start < chunk)
			continue;
		arrput(offsets->runs, ((struct run){ offsets->slots, extent->start }));
		offsets->slots += (extent->end - extent->start - chunk) / offsets->stride + 1;
	}
	return offsets;
}

void bench_offsets_free(struct bench_offsets *offsets)
{
	if (!offsets)
		return;
	arrfree(offsets->runs);
	arrfree(offsets->held);
	free(offsets);
}

uint64_t bench_offsets_slots(const struct bench_offsets *offsets)
{
	return offsets->slots;
}

bool bench_offsets_repeated(const struct bench_offsets *offsets)
{
	return offsets->handed_out > offsets->slots;
}

/*
 * A permutation of 0..count-1 that needs no table. Each step is reversible on `bits` bits, and a
 * result that is out of range is put through again.
 */
static uint64_t shuffle(uint64_t index, uint64_t count, uint64_t seed)
{
	int bits = 64 - __builtin_clzll(count);
	uint64_t mask = UINT64_MAX >> (64 - bits);

	do {
		for (int round = 0; round < 4; round++) {
			index = (index + (seed >> 16 * round)) * 0x9e3779b97f4a7c15ULL & mask;
			index ^= index >> (bits + 1) / 2;
		}
	} while (index >= count);
	return index;
}

uint64_t bench_offsets_next(struct bench_offsets *offsets)
{
	uint64_t turn = atomic_fetch_add(&offsets->handed_out, 1);
	uint64_t slot = shuffle(turn % offsets->slots, offsets->slots, offsets->seed);
	size_t low = 0, high = arrlenu(offsets->runs);

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (offsets->runs[middle].first_slot <= slot)
			low = middle;
		else
			high = middle;
	}
	return offsets->runs[low].offset + (slot - offsets->runs[low].first_slot) * offsets->stride;
}

static uint64_t *find_held(struct bench_offsets *offsets, uint64_t offset)
{
	array_for_each(held, offsets->held)
		if (*held == offset)
			return held;
	return NULL;
}

uint64_t bench_offsets_hold(struct bench_offsets *offsets)
{
	uint64_t offset;

	pthread_mutex_lock(&offsets->held_lock);
	do
		offset = bench_offsets_next(offsets);
	while (find_held(offsets, offset));
	arrput(offsets->held, offset);
	pthread_mutex_unlock(&offsets->held_lock);
	return offset;
}

void bench_offsets_release(struct bench_offsets *offsets, uint64_t offset)
{
	uint64_t *held;

	pthread_mutex_lock(&offsets->held_lock);
	held = find_held(offsets, offset);
	*held = arrpop(offsets->held);
	pthread_mutex_unlock(&offsets->held_lock);
}

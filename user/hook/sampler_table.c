#include "hook/sampler_table.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

uint16_t sampler_filter[SAMPLER_FILTER_SIZE];

/* Enough for a heap of about a gigabyte at the usual period, with no system call. */
static struct sampler_bucket first_level[SAMPLER_BUCKETS(0)] __attribute__((aligned(64)));

static struct sampler_bucket *bucket_of(uint64_t buckets, int level, const void *block)
{
	uint64_t hash = (uintptr_t)block * 0x9e3779b97f4a7c15ULL;

	return (struct sampler_bucket *)buckets + (hash >> (64 - SAMPLER_LEVEL_BITS(level)));
}

/* Not through mmap(), which an allocator may hook. 0 if there is no memory. */
static uint64_t add_level(struct sampler_state *state, int level)
{
	size_t size = SAMPLER_BUCKETS(level) * sizeof(struct sampler_bucket);
	int saved_errno = errno;
	long ours = level ? syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L)
			  : (long)first_level;

	if (ours != -1 && !__sync_bool_compare_and_swap(&state->levels[level], 0, ours) && level)
		syscall(SYS_munmap, ours, size);
	errno = saved_errno;
	return __atomic_load_n(&state->levels[level], __ATOMIC_ACQUIRE);
}

bool sampler_table_put(struct sampler_state *state, const void *block, size_t size)
{
	for (int level = 0; level < SAMPLER_LEVELS; level++) {
		uint64_t buckets = __atomic_load_n(&state->levels[level], __ATOMIC_ACQUIRE)
					   ?: add_level(state, level);
		struct sampler_bucket *bucket;

		if (!buckets)
			break;
		bucket = bucket_of(buckets, level, block);
		for (int way = 0; way < SAMPLER_WAYS; way++) {
			__u64 *address = &bucket->addresses[way];

			if (__atomic_load_n(address, __ATOMIC_RELAXED) ||
			    !__sync_bool_compare_and_swap(address, 0, (uintptr_t)block))
				continue;
			bucket->sizes[way] = size;
			__atomic_fetch_add(sampler_filter_of(block), 1, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

/* Only the block's owner calls this, so nobody else can take the entry. */
bool sampler_table_take(struct sampler_state *state, const void *block, size_t *size)
{
	for (int level = 0; block && level < SAMPLER_LEVELS; level++) {
		uint64_t buckets = __atomic_load_n(&state->levels[level], __ATOMIC_ACQUIRE);
		struct sampler_bucket *bucket;

		if (!buckets)
			break;
		bucket = bucket_of(buckets, level, block);
		for (int way = 0; way < SAMPLER_WAYS; way++) {
			__u64 *address = &bucket->addresses[way];

			if (__atomic_load_n(address, __ATOMIC_RELAXED) != (uintptr_t)block)
				continue;
			*size = bucket->sizes[way];
			__atomic_store_n(address, 0, __ATOMIC_RELEASE);
			__atomic_fetch_sub(sampler_filter_of(block), 1, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

#include "target/sampler_state.h"

#include <errno.h>

#include "base/containers.h"
#include "target/peek.h"

/* Every level is a multiple of the first. */
#define PORTION SAMPLER_BUCKETS(0)

int sampler_state_read(pid_t pid, uint64_t address, struct sampler_state *state)
{
	return peek_all(pid, address, state, sizeof(*state))
		       ?: state->period > SAMPLER_MAX_PERIOD ? -EPROTO
							     : 0;
}

int sampler_state_each_block(pid_t pid, const struct sampler_state *state,
			     void (*visit)(void *context, uint64_t address, uint64_t size),
			     void *context)
{
	struct sampler_bucket *buckets = xcalloc(PORTION, sizeof(*buckets));
	int err = 0;

	for (int level = 0; level < SAMPLER_LEVELS && state->levels[level]; level++) {
		for (uint64_t first = 0; !err && first < SAMPLER_BUCKETS(level); first += PORTION) {
			err = peek_all(pid, state->levels[level] + first * sizeof(*buckets),
				       buckets, PORTION * sizeof(*buckets));
			for (size_t i = 0; !err && i < PORTION * SAMPLER_WAYS; i++) {
				const struct sampler_bucket *bucket = &buckets[i / SAMPLER_WAYS];
				int way = i % SAMPLER_WAYS;

				if (bucket->addresses[way])
					visit(context, bucket->addresses[way], bucket->sizes[way]);
			}
		}
	}
	free(buckets);
	return err;
}

#include "base/key_hash.h"

#include <string.h>

#include "base/containers.h"

static size_t mix(size_t word)
{
	word *= 0x9e3779b97f4a7c15ULL;
	return word ^ word >> 32;
}

size_t key_hash(void *key, size_t size, size_t seed)
{
	for (size_t at = 0; at < size; at += sizeof(size_t)) {
		size_t word = 0;

		if (size - at >= sizeof(word))
			memcpy(&word, (char *)key + at, sizeof(word));
		else
			memcpy(&word, (char *)key + at, size - at);
		seed = mix(mix(seed ^ word));
	}
	return seed;
}

size_t stbds_hash_bytes(void *p, size_t len, size_t seed) __attribute__((alias("key_hash")));

/*
 * Items of one size, aligned to cache lines and, once there are many, in huge pages: among a
 * million blocks, translating an address costs as much as reading it. All zero is an empty slab.
 */
#pragma once

#include <stddef.h>

#define CACHE_LINE 64

struct slab {
	void **chunks; /* a growable array */
	char *unused;  /* in the last chunk */
	size_t unused_bytes;
	void *returned; /* each starts with a pointer to the next */
};

/* item_size is the same each time. What the item holds is not defined. */
void *slab_take(struct slab *slab, size_t item_size);
void slab_return(struct slab *slab, void *item);
/* Frees every item. */
void slab_clear(struct slab *slab);

#include "model/slab.h"

#include <stdbool.h>
#include <sys/mman.h>

#include "base/containers.h"
#include "base/units.h"

#define FIRST_CHUNK_BYTES KIB
#define DOUBLINGS	  11 /* up to a huge page */

static void add_chunk(struct slab *slab)
{
	size_t bytes = FIRST_CHUNK_BYTES << MIN(arrlen(slab->chunks), DOUBLINGS);
	bool huge = arrlen(slab->chunks) >= DOUBLINGS;

	slab->unused = xchecked(aligned_alloc(huge ? bytes : CACHE_LINE, bytes));
	slab->unused_bytes = bytes;
	if (huge)
		madvise(slab->unused, bytes, MADV_HUGEPAGE);
	arrput(slab->chunks, slab->unused);
}

void *slab_take(struct slab *slab, size_t item_size)
{
	void *item = slab->returned;

	if (item) {
		slab->returned = *(void **)item;
		return item;
	}
	item_size = roundup(item_size, CACHE_LINE);
	while (slab->unused_bytes < item_size)
		add_chunk(slab);
	slab->unused_bytes -= item_size;
	slab->unused += item_size;
	return slab->unused - item_size;
}

void slab_return(struct slab *slab, void *item)
{
	*(void **)item = slab->returned;
	slab->returned = item;
}

void slab_clear(struct slab *slab)
{
	array_for_each(chunk, slab->chunks)
		free(*chunk);
	arrfree(slab->chunks);
	*slab = (struct slab){ 0 };
}

/* The functions that are probed, wherever they are found. */
#pragma once

#include <stddef.h>

#include "bpf/wire.h"
#include "events/event.h"
#include "trace/physical.h"

#define CHANNEL_BIT(channel) (1U << (channel))
#define DEVICE_RUNTIME_CHANNELS \
	(CHANNEL_BIT(CHANNEL_HAL) | CHANNEL_BIT(CHANNEL_ACL) | CHANNEL_BIT(CHANNEL_CUDA))

/* How a call names the memory's device. */
enum device_rule {
	DEVICE_IS_HOST,
	DEVICE_NOT_NAMED,
	DEVICE_IN_HAL_FLAGS,
	DEVICE_IN_HAL_PROPERTIES,
	DEVICE_IN_LOCATION, /* CUDA's and ACL's properties of physical memory */
	DEVICE_HOST_IF_PINNED,
};

enum row_trait {
	ROW_MAY_THROW = 1 << 0,	    /* or switch stacks: a return probe would kill the target */
	ROW_ANY_ARGUMENTS = 1 << 1, /* a mangled name up to its argument types */
	ROW_IS_MALLOC = 1 << 2,	    /* heap rows count only in a file that has this */
};

struct probe_row {
	const char *symbol;
	enum channel channel;
	enum physical_call physical;
	uint8_t traits; /* enum row_trait */
	bool was_found;
	struct call_shape shape;
	enum device_rule device; /* the rows give it right after the shape, without its name */
};

struct channel_info {
	const char *pool; /* NULL if it is no allocator */
	enum layer layer;
	enum call_level level;
};

/* The built-in rows, and the user's own. */
struct probe_table;

struct probe_table *probe_table_new(void);
void probe_table_free(struct probe_table *table);
/* Copies the row into the named pool. -EEXIST if that is built in; -ENOSPC if one too many. */
int probe_table_add(struct probe_table *table, const char *pool, const struct probe_row *row);

/* The row's index, or -1. The row then counts as found. */
int probe_table_find(struct probe_table *table, const char *symbol);
/* Whether it marks a file as one of the allocators whose malloc is known not to switch stacks. */
bool probe_table_is_hallmark(const char *symbol);
/* From *row on, the next function of the user's own that no file has had; NULL if none. */
const char *probe_table_next_unfound(const struct probe_table *table, size_t *row);
const struct probe_row *probe_table_row(const struct probe_table *table, size_t index);
const struct channel_info *probe_table_channel(const struct probe_table *table,
					       enum channel channel);

static inline uint32_t channel_allocator(enum channel channel)
{
	return channel - CHANNEL_HEAP + 1;
}

#include "analysis/shares.h"

#include "base/containers.h"
#include "model/process.h"

struct share_index {
	uint32_t key;
	ptrdiff_t value;
};

static char *driver_tag_name(uint32_t tag)
{
	static const char *const spaces[] = {
		"SVM", "device", "host", "DVPP", "host agent", "reserved range", "host UVA",
	};
	static const char *const modules[256] = {
		[3] = "HCCL",	[6] = "DVPP",  [7] = "RUNTIME",	   [10] = "DRV",
		[22] = "DEVMM", [28] = "HCCP", [31] = "PROFILING", [33] = "APP",
		[36] = "AICPU", [45] = "GE",   [48] = "ASCENDCL",  [63] = "OP",
	};
	uint32_t space = (tag - 1) >> 8, module = (tag - 1) & 0xff;
	const char *space_name = space < ARRAY_SIZE(spaces) ? spaces[space] : "other";

	if (modules[module])
		return xasprintf("%s (%s memory)", modules[module], space_name);
	return xasprintf("module %u (%s memory)", module, space_name);
}

static uint32_t id_of(const struct holder_key *holder, enum share_kind kind)
{
	if (kind == SHARE_OWNER)
		return holder->owner;
	return kind == SHARE_OPERATOR ? holder->operator_name : holder->driver_tag;
}

static char *name_of(const struct pool *pool, enum share_kind kind, uint32_t id)
{
	const struct activity *activity = &pool->family->process->activity;

	if (!id)
		return NULL;
	if (kind == SHARE_OWNER)
		return activity_owner_path(activity, id);
	if (kind == SHARE_OPERATOR)
		return xstrdup(names_text(&activity->names, id));
	return driver_tag_name(id);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;
	int order = COMPARE(b->bytes_at_peak, a->bytes_at_peak);

	if (!order)
		order = COMPARE(b->allocated_bytes, a->allocated_bytes);
	return order ?: strcmp(a->name ?: "", b->name ?: "");
}

struct leak_search {
	uint32_t steps_ended;
	uint64_t *bytes; /* by holder */
};

static void check_block(void *context, const struct block *block)
{
	const struct leak_search *search = context;

	if (block->holder != NO_HOLDER && block_outlived_step(block, search->steps_ended))
		search->bytes[block->holder] += block->size;
}

struct share *shares_of(const struct pool *pool, enum share_kind kind)
{
	struct leak_search leaks = { family_steps_ended(pool->family),
				     xcalloc(hmlenu(pool->holders), sizeof(uint64_t)) };
	struct share_index *indexes = NULL;
	struct share *shares = NULL;

	if (pool->holders && leaks.steps_ended)
		pool_visit_blocks(pool, check_block, &leaks);
	map_for_each(holder, pool->holders) {
		uint32_t id = id_of(&holder->key, kind);
		struct share *share;

		if (!shares || hmgeti(indexes, id) < 0) {
			hmput(indexes, id, arrlen(shares));
			arrput(shares, (struct share){ .name = name_of(pool, kind, id) });
		}
		share = &shares[hmget(indexes, id)];
		share->live_bytes += holder->tally.live_bytes;
		share->live_blocks += holder->tally.live_blocks;
		share->bytes_at_peak += pool_bytes_at_peak(pool, &holder->tally);
		share->step_leak_bytes +=
			holder->late_freed_bytes + leaks.bytes[holder - pool->holders];
		share->allocs += holder->tally.allocs;
		share->allocated_bytes += holder->tally.allocated_bytes;
	}
	hmfree(indexes);
	free(leaks.bytes);
	if (arrlen(shares) == 1 && !shares[0].name)
		arrfree(shares);
	array_sort(shares, compare_shares);
	return shares;
}

void shares_free(struct share *shares)
{
	array_for_each(share, shares)
		free(share->name);
	arrfree(shares);
}

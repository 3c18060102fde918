#include "analysis/diff.h"

#include <math.h>
#include <string.h>

#include "base/containers.h"

struct row_key {
	uint64_t pool;
	uint64_t kind;
	uint64_t identity;
};

struct keyed_row {
	struct row_key key;
	struct diff_row row;
};

struct keyed_pool {
	uint64_t key;
	struct diff_pool pool;
};

struct builder {
	struct keyed_row *rows; /* hash maps */
	struct keyed_pool *pools;
	const struct stacks *stacks; /* of the side being added */
	uint64_t *frame_identities;  /* by id; 0 until worked out */
};

/* Identities are 64-bit hashes: among a million sites, two collide once in 30 million diffs. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = mix(hash, *text);
	return mix(hash, 256);
}

static const char *base_name(const char *path)
{
	return path ? basename(path) : NULL;
}

static uint64_t frame_identity(const struct stacks *stacks, uint32_t frame)
{
	struct stack_line *lines = stacks_frame_lines(stacks, frame);
	uint64_t hash = 1;

	array_for_each(line, lines) {
		if (line->function)
			hash = mix_text(mix_text(hash, line->function), base_name(line->file));
		else
			hash = mix(mix_text(hash, base_name(line->module)), line->address);
	}
	arrfree(lines);
	return hash;
}

static uint64_t identity_of(struct builder *builder, const struct census_entry *entry)
{
	uint32_t position = stacks_first(builder->stacks, entry->stack);
	uint64_t hash = 1;

	if (entry->kind != CENSUS_SITE)
		return mix_text(hash, entry->name);

	/* Within one capture, the stack itself will do. */
	if (!builder->frame_identities || !position)
		return entry->stack;
	while (position) {
		uint32_t frame = stacks_next(builder->stacks, &position);
		uint64_t *known = &builder->frame_identities[frame];

		if (!*known)
			*known = frame_identity(builder->stacks, frame);
		hash = mix(hash, *known);
	}
	return hash;
}

static void add_to_row(struct diff_row *row, int side_index, const struct census_entry *entry)
{
	struct diff_side *side = &row->sides[side_index];

	if (!row->entry || entry->live_bytes > row->entry->live_bytes ||
	    row->entry_side != side_index) {
		row->entry = entry;
		row->entry_side = side_index;
	}
	side->present = true;
	side->live_bytes += entry->live_bytes;
	side->live_blocks += entry->live_blocks;
	side->live_variance += (double)entry->live_doubt * entry->pool->sample_period;
	side->allocs += entry->allocs;
	side->allocated_bytes += entry->allocated_bytes;
	side->knows_reserved |= entry->knows_reserved;
	side->reserved_bytes += entry->knows_reserved ? entry->reserved_bytes : 0;
}

static void add_to_pool(struct builder *builder, uint64_t key, const struct census *census,
			int side, const struct census_entry *entry)
{
	struct loss_counts losses = model_pool_losses(census->model, entry->pool);
	struct diff_pool *pool;

	if (hmgeti(builder->pools, key) < 0)
		hmputs(builder->pools, (struct keyed_pool){ .key = key });
	pool = &hmgetp(builder->pools, key)->pool;
	add_to_row(&pool->total, side, entry);
	pool->lost = MAX(pool->lost, loss_counts_of_events(&losses));
	pool->sample_period = MAX(pool->sample_period, entry->pool->sample_period);
	pool->windowed |= !family_traced_throughout(entry->pool->family);
}

static void add_side(struct builder *builder, const struct census pair[2], int side)
{
	const struct census *census = &pair[side];

	builder->stacks = census->model->stacks;
	if (pair[0].model != pair[1].model)
		builder->frame_identities =
			xcalloc(stacks_frame_count(builder->stacks) + 1, sizeof(uint64_t));
	array_for_each(entry, census->entries) {
		const struct pool *pool = entry->pool;
		struct row_key key = { mix_text(mix(1, pool->device), pool->family->name),
				       entry->kind, identity_of(builder, entry) };

		/* A process that began the step and never ended it was counted only halfway. */
		if (pool->family->process->steps_ended < MAX(pair[0].step, pair[1].step))
			continue;
		if (entry->kind == CENSUS_POOL) {
			add_to_pool(builder, key.pool, census, side, entry);
			continue;
		}
		if (hmgeti(builder->rows, key) < 0)
			hmputs(builder->rows, (struct keyed_row){ .key = key });
		add_to_row(&hmgetp(builder->rows, key)->row, side, entry);
	}
	free(builder->frame_identities);
	builder->frame_identities = NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;
	int order = COMPARE(fabs((double)diff_live_change(b)), fabs((double)diff_live_change(a)));

	return order
		       ?: COMPARE(fabs((double)diff_allocated_change(b)),
				  fabs((double)diff_allocated_change(a)));
}

static int compare_pools(const void *left, const void *right)
{
	return compare_rows(&((const struct diff_pool *)left)->total,
			    &((const struct diff_pool *)right)->total);
}

static bool changed(const struct diff_row *row)
{
	return diff_live_change(row) || diff_allocated_change(row) ||
	       row->sides[DIFF_BEFORE].live_blocks != row->sides[DIFF_AFTER].live_blocks;
}

/* Two steps of one capture share samples, whose errors cancel; this does not count on that. */
static void set_error(struct diff_row *row, uint32_t period)
{
	if (period)
		row->live_error = estimate_error(period, (row->sides[DIFF_BEFORE].live_variance +
							  row->sides[DIFF_AFTER].live_variance) /
								 period);
}

struct diff *diff_new(const struct census pair[2])
{
	struct diff *diff = xcalloc(1, sizeof(*diff));
	struct builder builder = { 0 };

	diff->sides = pair;
	add_side(&builder, pair, DIFF_BEFORE);
	add_side(&builder, pair, DIFF_AFTER);
	map_for_each(keyed, builder.rows) {
		struct diff_pool *pool = &hmgetp(builder.pools, keyed->key.pool)->pool;

		set_error(&keyed->row, pool->sample_period);
		if (changed(&keyed->row))
			arrput(pool->rows[keyed->key.kind], keyed->row);
	}
	map_for_each(keyed, builder.pools) {
		for (int kind = 0; kind < CENSUS_KINDS; kind++)
			array_sort(keyed->pool.rows[kind], compare_rows);
		set_error(&keyed->pool.total, keyed->pool.sample_period);
		arrput(diff->pools, keyed->pool);
	}
	array_sort(diff->pools, compare_pools);
	hmfree(builder.rows);
	hmfree(builder.pools);
	return diff;
}

void diff_free(struct diff *diff)
{
	array_for_each(pool, diff->pools)
		for (int kind = 0; kind < CENSUS_KINDS; kind++)
			arrfree(pool->rows[kind]);
	arrfree(diff->pools);
	free(diff);
}

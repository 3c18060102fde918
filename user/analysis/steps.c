#include "analysis/steps.h"

#include "base/containers.h"
#include "model/process.h"

struct entry {
	struct late_free_key key;
	struct step_leak_totals totals;
};

struct search {
	uint32_t steps_ended;
	const struct sifted *sifted;
	struct entry *entries; /* a hash map */
};

void step_leak_add(struct step_leak_totals *sum, const struct step_leak_totals *part)
{
	sum->never_freed.bytes += part->never_freed.bytes;
	sum->never_freed.blocks += part->never_freed.blocks;
	sum->freed_later.bytes += part->freed_later.bytes;
	sum->freed_later.blocks += part->freed_later.blocks;
	sum->teardown_bytes += part->teardown_bytes;
}

static void add_entry(struct search *search, struct entry entry)
{
	struct entry *known = hmgetp_null(search->entries, entry.key);

	if (known)
		step_leak_add(&known->totals, &entry.totals);
	else
		hmputs(search->entries, entry);
}

static void check_block(void *context, const struct block *block)
{
	struct search *search = context;

	if (block_outlived_step(block, search->steps_ended) &&
	    sifted_has_block(search->sifted, block))
		add_entry(search, (struct entry){ { block->step, block->site },
						  { .never_freed = { block->size, 1 } } });
}

static void add_late_free(struct search *search, const struct late_free *late)
{
	struct entry entry = { late->key, { .freed_later = late->amount } };

	if (late->latest_steps_ended == search->steps_ended)
		entry.totals.teardown_bytes = late->latest_bytes;
	add_entry(search, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->key.step != b->key.step)
		return COMPARE(a->key.step, b->key.step);
	return COMPARE(step_leak_bytes(&b->totals), step_leak_bytes(&a->totals))
		       ?: COMPARE(a->key.site, b->key.site);
}

struct step_leak *steps_find_leaks(const struct pool *pool, const struct sifted *sifted)
{
	struct search search = { .steps_ended = family_steps_ended(pool->family),
				 .sifted = sifted };
	struct step_leak *leaks = NULL;

	if (pool->is_heap || !search.steps_ended)
		return NULL;
	pool_visit_blocks(pool, check_block, &search);
	map_for_each(late, pool->late_frees)
		if ((late->amount.bytes || late->amount.blocks) &&
		    sifted_has_freed_blocks(sifted, late->key.site))
			add_late_free(&search, late);
	if (!search.entries)
		return NULL;

	/* This spoils the map for look-ups, which are over. */
	qsort(search.entries, hmlenu(search.entries), sizeof(struct entry), compare_entries);
	map_for_each(entry, search.entries) {
		if (!leaks || arrlast(leaks).step != entry->key.step)
			arrput(leaks, (struct step_leak){ .step = entry->key.step });
		step_leak_add(&arrlast(leaks).totals, &entry->totals);
		arrput(arrlast(leaks).sites,
		       ((struct step_leak_site){ entry->key.site, entry->totals }));
	}
	hmfree(search.entries);
	return leaks;
}

void steps_free_leaks(struct step_leak *leaks)
{
	array_for_each(leak, leaks)
		arrfree(leak->sites);
	arrfree(leaks);
}

double step_fluctuation_ratio(const struct pool_step *step)
{
	return step->max_bytes ? (double)step->min_bytes / step->max_bytes : 1;
}

struct step_balance steps_balance(const struct pool *pool)
{
	struct step_balance balance = { 0 };

	array_for_each(step, pool->steps) {
		double ratio = step_fluctuation_ratio(step);

		if (step->step < 2)
			continue;
		balance.steps++;
		balance.unbalanced_steps += step->end_bytes != step->start_bytes;
		balance.net_bytes = balance.net_bytes + (step->end_bytes - step->start_bytes);
		if (!balance.widest || ratio < step_fluctuation_ratio(balance.widest))
			balance.widest = step;
		if (!balance.steadiest || ratio > step_fluctuation_ratio(balance.steadiest))
			balance.steadiest = step;
	}
	return balance;
}

#include "output/pool_choice.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "output/wording.h"

static const struct pool **pools_of(const struct model *model, uint32_t pid, bool with_ended)
{
	const struct pool **pools = NULL;

	array_for_each(process, model->processes)
		if ((!pid || (*process)->pid == pid) && (with_ended || !(*process)->ended))
			array_for_each(pool, (*process)->pools)
				arrput(pools, *pool);
	return pools;
}

/* An allocator comes before a domain that took its name. */
static int rank_of(const struct pool *pool, const char *name)
{
	if (name)
		return pool->family->allocator != 0;
	if (!pool->allocs && !pool->live_blocks)
		return 0;
	if (pool->family->layer == LAYER_MAPPING)
		return 1;
	return pool->family->layer == LAYER_HEAP ? 3 : 2;
}

static const struct pool *best_pool(const struct pool **pools, const char *name)
{
	const struct pool *best = NULL;

	for (ptrdiff_t i = 0; i < arrlen(pools); i++) {
		const struct pool *pool = pools[i];

		if (name && strcmp(pool->family->name, name) != 0)
			continue;
		if (!best || (COMPARE(rank_of(pool, name), rank_of(best, name))
				      ?: COMPARE(pool->live_bytes, best->live_bytes)) > 0)
			best = pool;
	}
	return best;
}

/* Frees pools. */
static struct pool_choice choose(const struct model *model, const struct pool **pools,
				 const char *name)
{
	const struct pool *best = best_pool(pools, name);
	struct pool_choice choice = { .model = model };
	struct {
		const char *key;
	} *seen = NULL;

	for (ptrdiff_t i = 0; i < arrlen(pools); i++) {
		const struct family *family = pools[i]->family;

		if (best && strcmp(family->name, best->family->name) == 0) {
			if (!family->allocator == !best->family->allocator)
				arrput(choice.pools, pools[i]);
		} else if (shgeti(seen, family->name) < 0) {
			shputs(seen, (typeof(*seen)){ family->name });
			arrput(choice.other_names, family->name);
		}
	}
	shfree(seen);
	arrfree(pools);
	return choice;
}

struct pool_choice pool_choice_make(const struct model *model, const char *name, uint32_t pid)
{
	return choose(model, pools_of(model, pid, true), name);
}

struct pool_choice pool_choice_of_running(const struct model *model, const char *name)
{
	return choose(model, pools_of(model, 0, false), name);
}

void pool_choice_clear(struct pool_choice *choice)
{
	arrfree(choice->pools);
	arrfree(choice->other_names);
}

uint32_t pool_choice_sample_period(const struct pool_choice *choice)
{
	uint32_t period = 1;

	array_for_each(pool, choice->pools)
		period = MAX(period, (*pool)->sample_period);
	return period;
}

static void add_sampling(const struct pool_choice *choice, char ***caveats)
{
	uint32_t period = pool_choice_sample_period(choice);
	double bytes = 0, doubt = 0;

	array_for_each(pool, choice->pools) {
		bytes += (*pool)->live_bytes;
		doubt += (double)(*pool)->live_doubt * (*pool)->sample_period / period;
	}
	if (period_gives_estimates(period))
		arrput(*caveats,
		       xasprintf("the heap %s: %s is live", wording_sampling(period).text,
				 wording_estimate(bytes, estimate_error(period, doubt)).text));
}

char **pool_choice_caveats(const struct pool_choice *choice)
{
	struct loss_counts worst = { 0 };
	bool windowed = false;
	char **caveats = NULL;

	array_for_each(pool, choice->pools) {
		struct loss_counts losses = model_pool_losses(choice->model, *pool);

		if (loss_counts_of_events(&losses) > loss_counts_of_events(&worst))
			worst = losses;
		windowed |= !family_traced_throughout((*pool)->family);
	}
	if (loss_counts_of_events(&worst))
		arrput(caveats, xasprintf("at least %s, and a lost free looks like a leak",
					  wording_losses(&worst).text));
	if (windowed)
		arrput(caveats,
		       xstrdup("the pool was traced in windows: what is live is of the last one alone"));
	add_sampling(choice, &caveats);
	return caveats;
}

int pool_choice_announce(const struct pool_choice *choice, const char *name)
{
	struct words others = { "" };
	char **caveats;

	array_for_each(other, choice->other_names)
		others = words_of("%s%s%.100s", others.text, *others.text ? ", " : "", *other);
	if (!choice->pools && !choice->other_names)
		return log_error(
			-ENOENT,
			"the capture holds no pool; --format chrome shows its marks and I/O");
	if (!choice->pools)
		return log_error(-ENOENT, "there is no pool '%s'; --pool takes %s", name,
				 others.text);
	if (!name && choice->other_names)
		log_info("exporting the pool '%s'; --pool chooses another: %s",
			 choice->pools[0]->family->name, others.text);
	caveats = pool_choice_caveats(choice);
	array_for_each(caveat, caveats) {
		log_warning("%s", *caveat);
		free(*caveat);
	}
	arrfree(caveats);
	return 0;
}

const char *pool_choice_missing_frames(const struct pool_choice *choice, uint32_t stack)
{
	if (stack == STACK_INHERITED)
		return "[inherited]";
	if (!stacks_first(choice->model->stacks, stack))
		return "[unattributed]";
	return stacks_truncated(choice->model->stacks, stack) ? "[truncated]" : NULL;
}

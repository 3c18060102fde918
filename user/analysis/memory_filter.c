#include "analysis/memory_filter.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"

struct verdict {
	bool known;
	bool has_function;
	uint32_t suppression; /* its index plus one, or 0 */
};

struct sieve {
	const struct memory_filter *filter;
	const struct stacks *stacks;
	struct verdict *frames;	    /* by id */
	uint64_t *suppressed_sites; /* by suppression */
};

static bool is_bounded(const struct bounds *bounds)
{
	return bounds->min || bounds->has_max;
}

static bool is_within(const struct bounds *bounds, uint64_t value)
{
	return value >= bounds->min && (!bounds->has_max || value <= bounds->max);
}

static bool asks_for_times(const struct memory_filter *filter)
{
	return is_bounded(&filter->age_ns) || is_bounded(&filter->time_ns);
}

void memory_filter_clear(struct memory_filter *filter)
{
	arrfree(filter->pids);
	arrfree(filter->pools);
	patterns_free(filter->functions);
	patterns_free(filter->suppressions);
	*filter = (struct memory_filter){ 0 };
}

static bool has_pool_named(const struct memory_filter *filter, const struct model *model,
			   const char *name)
{
	array_for_each(process, model->processes)
		array_for_each(pool, (*process)->pools)
			if (strcmp((*pool)->family->name, name) == 0 &&
			    memory_filter_has_pool(filter, *pool))
				return true;
	return false;
}

int memory_filter_check(const struct memory_filter *filter, const struct model *model)
{
	array_for_each(pid, filter->pids)
		if (!model_process(model, *pid))
			return log_error(-ESRCH,
					 "there is no pid %u; without --pid, all are listed", *pid);
	array_for_each(name, filter->pools)
		if (!has_pool_named(filter, model, *name))
			return log_error(-ENOENT,
					 "there is no pool '%s'%s; without --pool, all are listed",
					 *name, filter->pids ? " in the chosen processes" : "");
	return 0;
}

bool memory_filter_is_active(const struct memory_filter *filter)
{
	return filter && (filter->pids || filter->pools || memory_filter_divides_pools(filter));
}

bool memory_filter_divides_pools(const struct memory_filter *filter)
{
	return filter &&
	       (filter->functions || filter->suppressions || memory_filter_divides_sites(filter));
}

bool memory_filter_divides_sites(const struct memory_filter *filter)
{
	return filter && (is_bounded(&filter->size) || asks_for_times(filter));
}

static bool has_pid(const struct memory_filter *filter, uint32_t pid)
{
	array_for_each(each, filter->pids)
		if (*each == pid)
			return true;
	return !filter->pids;
}

bool memory_filter_has_pool(const struct memory_filter *filter, const struct pool *pool)
{
	if (!filter)
		return true;
	if (!has_pid(filter, pool->family->process->pid))
		return false;
	array_for_each(name, filter->pools)
		if (strcmp(*name, pool->family->name) == 0)
			return true;
	return !filter->pools;
}

bool memory_filter_has_process(const struct memory_filter *filter, const struct process *process)
{
	array_for_each(pool, process->pools)
		if (memory_filter_has_pool(filter, *pool))
			return true;
	return !filter || (!filter->pools && has_pid(filter, process->pid));
}

struct sieve *sieve_new(const struct memory_filter *filter, const struct stacks *stacks)
{
	struct sieve *sieve = xcalloc(1, sizeof(*sieve));

	sieve->filter = filter;
	sieve->stacks = stacks;
	sieve->frames = xcalloc(stacks_frame_count(stacks) + 1UL, sizeof(*sieve->frames));
	sieve->suppressed_sites = xcalloc(arrlenu(filter->suppressions) + 1, sizeof(uint64_t));
	return sieve;
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	free(sieve->frames);
	free(sieve->suppressed_sites);
	free(sieve);
}

uint64_t sieve_suppressed_sites(const struct sieve *sieve, size_t suppression)
{
	return sieve->suppressed_sites[suppression];
}

static struct verdict judge_frame(const struct sieve *sieve, uint32_t frame)
{
	struct stack_line *lines = stacks_frame_lines(sieve->stacks, frame);
	const struct memory_filter *filter = sieve->filter;
	struct verdict verdict = { .known = true };

	array_for_each(line, lines) {
		array_for_each(pattern, filter->functions)
			verdict.has_function |= pattern_matches(pattern, line->function);
		array_for_each(pattern, filter->suppressions)
			if (!verdict.suppression && (pattern_matches(pattern, line->function) ||
						     pattern_matches(pattern, line->file) ||
						     pattern_matches(pattern, line->module)))
				verdict.suppression = pattern - filter->suppressions + 1;
	}
	arrfree(lines);
	return verdict;
}

static struct verdict judge_stack(struct sieve *sieve, uint32_t stack)
{
	struct verdict verdict = { .has_function = !sieve->filter->functions };
	uint32_t position = stacks_first(sieve->stacks, stack);

	while (position) {
		uint32_t frame = stacks_next(sieve->stacks, &position);

		if (!sieve->frames[frame].known)
			sieve->frames[frame] = judge_frame(sieve, frame);
		verdict.has_function |= sieve->frames[frame].has_function;
		verdict.suppression = verdict.suppression ?: sieve->frames[frame].suppression;
	}
	return verdict;
}

static void leave_out(struct sifted *sifted, size_t site, struct estimate part)
{
	sifted->sites[site].tally.live_bytes -= part.bytes;
	sifted->sites[site].tally.live_blocks -= part.blocks;
	sifted->sites[site].live_doubt -= part.doubt;
	sifted->left_out.bytes += part.bytes;
	sifted->left_out.blocks += part.blocks;
}

static void sift_site(struct sieve *sieve, struct sifted *sifted, size_t index)
{
	const struct site *site = &sifted->pool->sites[index];
	struct verdict verdict = judge_stack(sieve, site->key);

	sifted->sites[index] = *site;
	sifted->chosen[index] = verdict.has_function && !verdict.suppression;
	if (!sifted->chosen[index])
		leave_out(sifted, index,
			  (struct estimate){ site->tally.live_bytes, site->tally.live_blocks,
					     site->live_doubt });
	if (verdict.suppression) {
		sieve->suppressed_sites[verdict.suppression - 1]++;
		sifted->suppressed_bytes += site->tally.live_bytes;
	}
}

static void sift_block(void *context, const struct block *block)
{
	struct sifted *sifted = context;

	if (sifted->chosen[block->site] && !sifted_has_block(sifted, block))
		leave_out(sifted, block->site, pool_weigh(sifted->pool, block));
}

struct sifted *sieve_sift(struct sieve *sieve, const struct pool *pool, uint64_t end_ns)
{
	struct sifted *sifted = xcalloc(1, sizeof(*sifted));
	size_t count = arrlenu(pool->sites);

	sifted->filter = sieve->filter;
	sifted->pool = pool;
	sifted->end_ns = end_ns;
	sifted->sites = xcalloc(count + 1, sizeof(*sifted->sites));
	sifted->chosen = xcalloc(count + 1, sizeof(*sifted->chosen));
	for (size_t i = 0; i < count; i++)
		sift_site(sieve, sifted, i);
	if (count && memory_filter_divides_sites(sieve->filter)) {
		pool_visit_blocks(pool, sift_block, sifted);
		for (size_t i = 0; i < count; i++)
			sifted->chosen[i] = sifted->sites[i].tally.live_blocks > 0;
	}
	return sifted;
}

void sifted_free(struct sifted *sifted)
{
	if (!sifted)
		return;
	free(sifted->sites);
	free(sifted->chosen);
	free(sifted);
}

bool sifted_has_block(const struct sifted *sifted, const struct block *block)
{
	if (!sifted)
		return true;
	if (!sifted->chosen[block->site] || !is_within(&sifted->filter->size, block->size))
		return false;
	if (sifted->sites[block->site].key == STACK_INHERITED)
		return !asks_for_times(sifted->filter);
	return is_within(&sifted->filter->time_ns, block->time_ns) &&
	       is_within(&sifted->filter->age_ns,
			 sifted->end_ns - MIN(block->time_ns, sifted->end_ns));
}

bool sifted_has_freed_blocks(const struct sifted *sifted, uint32_t site)
{
	return !sifted || (sifted->chosen[site] && !memory_filter_divides_sites(sifted->filter));
}

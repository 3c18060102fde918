/*
 * No file says which workers form one engine. Its ranks run the same batches under the same
 * counters at nearly the same times, which a separate decode instance with the same keys does not.
 */
#include <string.h>

#include "requests/join.h"

#define LONGEST_RANK_LAG_US US_PER_SEC

/* The first rank to have run a batch. */
struct original {
	uint64_t key; /* the step's signature */
	size_t worker;
	int64_t start_us;
};

static int compare_workers(const void *left, const void *right)
{
	const struct worker *a = *(struct worker *const *)left, *b = *(struct worker *const *)right;

	return strverscmp(a->ip, b->ip) ?: strverscmp(a->device, b->device) ?: COMPARE(a->pid, b->pid);
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return COMPARE(a->start_us, b->start_us) ?: COMPARE(a->end_us, b->end_us) ?:
	       COMPARE(a->signature, b->signature);
}

static void order_steps(struct request_set *set, struct worker *worker)
{
	int64_t *plain_decodes = NULL, prefill_us = 0;
	size_t kept = 0;

	array_sort(worker->steps, compare_steps);
	array_for_each(step, worker->steps) {
		if (kept && !compare_steps(step, &worker->steps[kept - 1])) {
			request_set_remark(set, LEFT_OUT_REPEATED_STEP, 1, "step %zu of %s",
					   kept - 1, worker->name);
			continue;
		}
		step->number = kept;
		step->prefill_before_us = prefill_us;
		if (step->with_prefill == 1)
			prefill_us += step->end_us - step->start_us;
		else if (step->with_prefill == 0 && step->seat_count)
			arrput(plain_decodes, step->end_us - step->start_us);
		worker->steps[kept++] = *step;
	}
	if (worker->steps)
		arrsetlen(worker->steps, kept);
	samples_sort(plain_decodes);
	worker->plain_decode_us = samples_percentile(plain_decodes, 50);
	arrfree(plain_decodes);
}

static const struct original *find_original(struct original **originals, const struct step *step)
{
	const struct original *original;

	if (!step->seat_count)
		return NULL;
	original = hmgetp_null(*originals, step->signature);
	return original && llabs(step->start_us - original->start_us) <= LONGEST_RANK_LAG_US
		       ? original
		       : NULL;
}

/* The leader of the earlier worker that ran most of the same batches. One file may be cut short. */
static struct worker *find_leader(struct request_set *set, size_t index,
				  struct original **originals, size_t *batch_counts)
{
	struct worker *worker = set->workers[index];
	size_t *shared = xcalloc(index + 1, sizeof(*shared));
	size_t best = index;

	array_for_each(step, worker->steps) {
		const struct original *original = find_original(originals, step);

		batch_counts[index] += step->seat_count > 0;
		if (original && ++shared[original->worker] > shared[best])
			best = original->worker;
	}
	if (2 * shared[best] <= MIN(batch_counts[index], batch_counts[best]))
		best = index;
	free(shared);
	return set->workers[best]->leader;
}

void join_ranks(struct request_set *set)
{
	size_t *batch_counts = xcalloc(arrlenu(set->workers) + 1, sizeof(*batch_counts));
	struct original *originals = NULL;

	array_sort(set->workers, compare_workers);
	for (size_t index = 0; index < arrlenu(set->workers); index++) {
		struct worker *worker = set->workers[index];

		order_steps(set, worker);
		if (!worker->steps)
			continue;
		worker->leader = find_leader(set, index, &originals, batch_counts);
		array_for_each(step, worker->steps) {
			const struct original *original = find_original(&originals, step);

			if (original && original->worker != index &&
			    set->workers[original->worker]->leader == worker->leader)
				step->rank_lag_us = step->start_us - original->start_us;
			else if (step->seat_count)
				hmputs(originals, ((struct original){ step->signature, index,
								      step->start_us }));
		}
	}
	hmfree(originals);
	free(batch_counts);
}

#include "trace/budget.h"

#include <sys/param.h>

#include "base/units.h"

#define COLUMNS (BUDGET_SECONDS + 1) /* the newest second is not over yet */

void budget_update(struct budget *budget, const struct cost_lane *totals, uint64_t now_ns)
{
	uint64_t second = now_ns / NS_PER_SEC, elapsed_ns = now_ns - budget->updated_ns,
		 worst_ns = 0;

	for (int lane = 0; lane < COST_LANES; lane++) {
		uint64_t total_ns = totals[lane].spent_ns,
			 fresh_ns = total_ns - budget->seen_ns[lane];

		for (uint64_t past = 0; past < MIN(second - budget->second, COLUMNS); past++)
			budget->spent_ns[lane][(second - past) % COLUMNS] = 0;
		budget->spent_ns[lane][second % COLUMNS] += fresh_ns;
		budget->seen_ns[lane] = total_ns;
		worst_ns = MAX(worst_ns, fresh_ns);
	}
	if (elapsed_ns)
		budget->recent_share +=
			(MIN((double)worst_ns / elapsed_ns, 1) - budget->recent_share) *
			MIN(2.0 * elapsed_ns / NS_PER_SEC, 1);
	budget->second = second;
	budget->updated_ns = now_ns;
}

static uint64_t worst_spent_ns(const struct budget *budget)
{
	uint64_t worst_ns = 0;

	for (int lane = 0; lane < COST_LANES; lane++) {
		uint64_t sum_ns = 0;

		for (int column = 0; column < COLUMNS; column++)
			sum_ns += budget->spent_ns[lane][column];
		worst_ns = MAX(worst_ns, sum_ns);
	}
	return worst_ns;
}

static double allowance_ns(const struct budget *budget)
{
	double whole_ns = budget->share * BUDGET_SECONDS * NS_PER_SEC;

	return MAX(whole_ns - budget->reserve_ns, whole_ns / 4);
}

bool budget_is_spent(const struct budget *budget)
{
	return budget->share > 0 && worst_spent_ns(budget) >= allowance_ns(budget);
}

/* Not at the first spare moment: a window must be long enough to tell a leak from a loan. */
bool budget_is_earned(const struct budget *budget)
{
	return worst_spent_ns(budget) <= allowance_ns(budget) / 2;
}

#include "offline/report.h"

#include <errno.h>

#include "analysis/summary.h"
#include "base/containers.h"
#include "base/units.h"
#include "offline/load.h"
#include "output/report_json.h"

#define MANY_STACKS 100000

static bool leaks_more_than(const struct model *model, const struct memory_filter *filter,
			    uint64_t limit)
{
	struct summary *summary = summary_new_filtered(model, filter);
	uint64_t leaked = summary_least_leaked_bytes(summary);
	bool windowed = false, sampled = false;

	array_for_each(process, summary->processes)
		array_for_each(pool, process->pools) {
			windowed |= !family_traced_throughout(pool->pool->family);
			sampled |= pool_is_estimated(pool->pool);
		}
	summary_free(summary);
	if (windowed)
		log_warning(
			"the leak check leaves out pools that were traced in windows; record with --max-overhead off");
	if (sampled)
		log_info(
			"of a sampled heap, the leak check counts only what lies beyond the sampling error");
	if (!model_is_complete(model) || loss_counts_of_events(&model->lost))
		log_warning("events are missing from the capture, so the leak check may be wrong");
	if (memory_filter_is_active(filter))
		log_info("the leak check counts only what passed the filter");
	if (leaked <= limit)
		return false;
	log_info("%s%s leaked, which is over the limit of %s", sampled ? "at least " : "",
		 units_bytes(leaked).text, units_bytes(limit).text);
	return true;
}

static void print_report(const struct model *model, const struct report_job *job)
{
	if (job->at_ns != UINT64_MAX && job->at_ns > model->last_event_ns)
		log_warning("the capture ends at %s, so that is the moment shown",
			    units_duration(model->last_event_ns).text);
	if (job->json && !job->report.top && !job->report.live_only &&
	    stacks_count(model->stacks) > MANY_STACKS)
		log_info("listing %s stacks; --live or --top gives far less",
			 units_count(stacks_count(model->stacks)).text);
	if (job->json)
		report_json_print(model, &job->report, stdout);
	else
		report_text_print(model, &job->report, stdout);
}

int report_run(const struct report_job *job, bool *leaked)
{
	struct model *model = model_new();
	int err;

	model_stop_at(model, job->at_ns);
	err = load_capture(model, job->path, &job->names)
		      ?: memory_filter_check(&job->filter, model);
	if (!err)
		print_report(model, job);
	*leaked = !err && job->leak_limit != UINT64_MAX &&
		  leaks_more_than(model, &job->filter, job->leak_limit);
	if (!err && job->leak_limit != UINT64_MAX && !*leaked && !model_is_complete(model) &&
	    job->at_ns > model->last_event_ns)
		err = log_error(
			-EBADMSG,
			"the leak check cannot pass on a part of a capture; record it again, or check that part with --at");
	model_free(model);
	return err;
}

#include "offline/compare.h"

#include <errno.h>

#include "base/containers.h"
#include "model/replay.h"
#include "offline/load.h"
#include "output/diff_print.h"
#include "output/wording.h"

static int check_census(const struct census *census, const char *path)
{
	uint32_t most_steps = 0;
	int err = load_require_process(census->model, path, census->pid);

	if (err || !census->step || census->processes)
		return err;
	array_for_each(process, census->model->processes)
		if (!census->pid || census->pid == (*process)->pid)
			most_steps = MAX(most_steps, (*process)->steps_ended);
	if (most_steps)
		return log_error(-ERANGE, "'%s' has no step %u; choose from 1 to %u", path,
				 census->step, most_steps);
	return log_error(-ERANGE, "'%s' has no steps; mark each with a range named \"step start\"",
			 path);
}

static int load(const struct comparison *options, struct model *models[2], struct census pair[2])
{
	int err = 0;

	for (int i = 0; i < 2; i++)
		pair[i] = (struct census){ models[options->paths[1] ? i : 0], options->pids[i],
					   .step = options->steps[i] };
	if (options->steps[0]) {
		census_watch_steps(pair, models[0]);
		err = model_replay(models[0], options->paths[0], NULL, NULL);
	}
	for (int i = 0; !err && i < 2; i++) {
		if (!options->steps[0] &&
		    !(err = model_replay(models[i], options->paths[i], NULL, NULL)))
			census_take(&pair[i]);
		err = err ?: check_census(&pair[i], options->paths[i] ?: options->paths[0]);
	}
	return err;
}

static void print_diff(const struct comparison *options, const struct census pair[2])
{
	struct words steps[2] = { words_of("step %u", pair[0].step),
				  words_of("step %u", pair[1].step) };
	const char *const step_titles[2] = { steps[0].text, steps[1].text };
	struct diff *diff = diff_new(pair);

	(options->json ? diff_print_json : diff_print_text)(
		diff, options->steps[0] ? step_titles : options->paths, &options->report, stdout);
	diff_free(diff);
}

int compare_run(const struct comparison *options)
{
	struct model *models[2] = { model_new(), model_new() };
	struct census pair[2];
	int err = load(options, models, pair);

	if (!err)
		print_diff(options, pair);
	for (int i = 0; i < 2; i++) {
		census_clear(&pair[i]);
		model_free(models[i]);
	}
	return err;
}

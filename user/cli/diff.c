#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "cli/command.h"
#include "model/replay.h"
#include "output/diff_print.h"
#include "output/wording.h"

enum {
	OPTION_STEPS = 256,
	OPTION_TOP,
	OPTION_FULL_STACKS,
};

struct options {
	const char *paths[2];
	uint32_t steps[2];
	uint32_t pids[2];
	bool json;
	struct report_options report;
};

static const struct argp_option option_table[] = {
	{ .doc = "What to compare:" },
	{ "steps", OPTION_STEPS, "A,B", 0,
	  "The ends of two steps of one capture; steps count from 1", 0 },
	{ "pid", 'p', "PID[,PID]", 0,
	  "One process, or one of each capture (default: all, added up)", 0 },
	{ .doc = "Output:" },
	{ "json", 'j', NULL, 0, "One JSON object, for programs", 0 },
	{ "top", OPTION_TOP, "N", 0, "Rows in each list (default: 10; with --json, all)", 0 },
	{ "full-stacks", OPTION_FULL_STACKS, NULL, 0, "Fold no frame, and shorten no name", 0 },
	{ 0 },
};

/* One number stands for both. */
static void parse_pair(const struct argp_state *state, const char *option, char *text,
		       uint32_t pair[2])
{
	const char *first = strsep(&text, ",");

	pair[0] = command_count(state, option, first, 1, UINT32_MAX);
	pair[1] = command_count(state, option, text ?: first, 1, UINT32_MAX);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case OPTION_STEPS:
		if (!strchr(arg, ','))
			argp_error(state, "--steps takes two steps, such as 3,9");
		parse_pair(state, "--steps", arg, options->steps);
		break;
	case 'p':
		parse_pair(state, "--pid", arg, options->pids);
		break;
	case 'j':
		options->json = true;
		break;
	case OPTION_TOP:
		options->report.top = command_count(state, "--top", arg, 1, UINT32_MAX);
		break;
	case OPTION_FULL_STACKS:
		options->report.full_stacks = true;
		break;
	case ARGP_KEY_ARG:
		if (state->arg_num < 2)
			options->paths[state->arg_num] = arg;
		break;
	case ARGP_KEY_END:
		if (state->arg_num != (options->steps[0] ? 1 : 2))
			argp_error(state, "name two captures, or one capture and --steps A,B");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.args_doc = "BEFORE AFTER\nFILE --steps A,B",
	.doc = "Show what changed between two captures, or two steps of one, by pool, site, operator and owner. Needs no privileges.\v"
	       "Examples:\n"
	       "  tideline diff release.tide candidate.tide\n"
	       "  tideline diff training.tide --steps 3,9 --json",
};

static int check_census(const struct census *census, const char *path)
{
	uint32_t most_steps = 0;

	if (census->pid && !model_process(census->model, census->pid))
		return log_error(-ESRCH, "'%s' has no process %u; `tideline report` lists them",
				 path, census->pid);
	if (!census->step || census->processes)
		return 0;
	array_for_each(process, census->model->processes)
		if (!census->pid || census->pid == (*process)->pid)
			most_steps = MAX(most_steps, (*process)->steps_ended);
	if (most_steps)
		return log_error(-ERANGE, "'%s' has no step %u; choose from 1 to %u", path,
				 census->step, most_steps);
	return log_error(-ERANGE, "'%s' has no steps; mark each with a range named \"step start\"",
			 path);
}

static int load(const struct options *options, struct model *models[2], struct census pair[2])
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

static void print_diff(const struct options *options, const struct census pair[2])
{
	struct words steps[2] = { words_of("step %u", pair[0].step),
				  words_of("step %u", pair[1].step) };
	const char *const step_titles[2] = { steps[0].text, steps[1].text };
	struct diff *diff = diff_new(pair);

	(options->json ? diff_print_json : diff_print_text)(
		diff, options->steps[0] ? step_titles : options->paths, &options->report, stdout);
	diff_free(diff);
}

static int run_diff(int argc, char **argv)
{
	struct options options = { 0 };
	struct model *models[2];
	struct census pair[2];
	int err;

	command_parse(&argp, argc, argv, &options);
	models[0] = model_new();
	models[1] = model_new();
	err = load(&options, models, pair);
	if (!err)
		print_diff(&options, pair);
	for (int i = 0; i < 2; i++) {
		census_clear(&pair[i]);
		model_free(models[i]);
	}
	return err ? EXIT_FAILED : 0;
}

COMMAND("diff", "Compare two captures, or two steps", run_diff);

#include <string.h>

#include "cli/command.h"
#include "offline/compare.h"

enum {
	OPTION_STEPS = 256,
	OPTION_TOP,
	OPTION_FULL_STACKS,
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
	struct comparison *options = state->input;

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

static int run_diff(int argc, char **argv)
{
	struct comparison options = { 0 };

	command_parse(&argp, argc, argv, &options);
	return exit_status_of(compare_run(&options));
}

COMMAND("diff", "Compare two captures, or two steps", run_diff);

#include <stdio.h>

#include "analysis/summary.h"
#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/filter_options.h"
#include "cli/name_options.h"
#include "model/replay.h"
#include "output/report_json.h"

#define EXIT_LEAKED 3
#define MANY_STACKS 100000

enum {
	OPTION_AT = 256,
	OPTION_TOP,
	OPTION_LIVE,
	OPTION_FULL_STACKS,
	OPTION_FAIL_ON_LEAK,
};

struct options {
	const char *path;
	bool json;
	uint64_t at_ns;
	uint64_t leak_limit;
	struct report_options report;
	struct late_names_options names;
	struct memory_filter filter;
};

static const struct argp_option option_table[] = {
	{ .doc = "What to report:" },
	{ "at", OPTION_AT, "TIME", 0, "The state at this time into the capture (default: its end)",
	  0 },
	{ "top", OPTION_TOP, "N", 0, "Rows in each list (default: 10; with --json, all)", 0 },
	{ .doc = "Output:" },
	{ "json", 'j', NULL, 0, "One JSON object, for programs", 0 },
	{ "live", OPTION_LIVE, NULL, 0, "With --json, only the sites that still hold memory", 0 },
	{ "full-stacks", OPTION_FULL_STACKS, NULL, 0, "Fold no frame, and shorten no name", 0 },
	{ .doc = "For CI:" },
	{ "fail-on-leak", OPTION_FAIL_ON_LEAK, "BYTES", 0,
	  "Exit with status 3 if growing sites, and step leaks that outlived the last step, hold more than this",
	  0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->names;
		state->child_inputs[1] = &options->filter;
		options->report.filter = &options->filter;
		break;
	case 'j':
		options->json = true;
		break;
	case OPTION_AT:
		options->at_ns = command_duration(state, "--at", arg);
		break;
	case OPTION_TOP:
		options->report.top = command_count(state, "--top", arg, 1, UINT32_MAX);
		break;
	case OPTION_LIVE:
		options->report.live_only = true;
		break;
	case OPTION_FULL_STACKS:
		options->report.full_stacks = true;
		break;
	case OPTION_FAIL_ON_LEAK:
		options->leak_limit = command_bytes(state, "--fail-on-leak", arg);
		break;
	case ARGP_KEY_ARG:
		if (options->path)
			argp_error(state, "one capture at a time; `tideline diff` compares two");
		options->path = arg;
		break;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "name a capture, as written by `tideline record`");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.children = (const struct argp_child[]){ { .argp = &name_options_argp },
						 { .argp = &filter_options_argp },
						 { 0 } },
	.args_doc = "FILE",
	.doc = "Show a capture's findings: where the memory is, what kept growing, ranges and block I/O. Needs no privileges.\v"
	       "Examples:\n"
	       "  tideline report service.tide\n"
	       "  tideline report service.tide --at 12.5s --top 3 --full-stacks\n"
	       "  tideline report service.tide --json | jq '.pools[].live_bytes'\n"
	       "  tideline report service.tide --pool heap --min-age 30s --function parse\n"
	       "  tideline report tests.tide --fail-on-leak 1MiB --suppressions known.supp",
};

static int check_leaks(const struct model *model, const struct memory_filter *filter,
		       uint64_t limit)
{
	struct summary *summary = summary_new_filtered(model, filter);
	uint64_t leaked = summary_leaked_bytes(summary);
	bool windowed = false;

	array_for_each(process, summary->processes)
		array_for_each(pool, process->pools)
			windowed |= !family_traced_throughout(pool->pool->family);
	summary_free(summary);
	if (windowed)
		log_warning(
			"the leak check leaves out pools that were traced in windows; record with --max-overhead off");
	if (!model_is_complete(model) || loss_counts_of_events(&model->lost))
		log_warning("events are missing from the capture, so the leak check may be wrong");
	if (memory_filter_is_active(filter))
		log_info("the leak check counts only what passed the filter");
	if (leaked <= limit)
		return 0;
	log_info("%s leaked, which is over the limit of %s", units_bytes(leaked).text,
		 units_bytes(limit).text);
	return EXIT_LEAKED;
}

static int replay(struct model *model, const struct options *options)
{
	struct late_names *names;
	int err = late_names_open(&options->names, &names)
			  ?: model_replay(model, options->path,
					  names ? &(struct event_filter){ late_names_filter, names }
						: NULL,
					  NULL);

	late_names_close(names);
	return err;
}

static int report(struct model *model, const struct options *options)
{
	model_stop_at(model, options->at_ns);
	if (replay(model, options) || memory_filter_check(&options->filter, model))
		return EXIT_FAILED;
	if (options->at_ns != UINT64_MAX && options->at_ns > model->last_event_ns)
		log_warning("the capture ends at %s, so that is the moment shown",
			    units_duration(model->last_event_ns).text);
	if (options->json && !options->report.top && !options->report.live_only &&
	    stacks_count(model->stacks) > MANY_STACKS)
		log_info("listing %s stacks; --live or --top gives far less",
			 units_count(stacks_count(model->stacks)).text);
	if (options->json)
		report_json_print(model, &options->report, stdout);
	else
		report_text_print(model, &options->report, stdout);
	return options->leak_limit == UINT64_MAX
		       ? 0
		       : check_leaks(model, &options->filter, options->leak_limit);
}

static int run_report(int argc, char **argv)
{
	struct options options = { .at_ns = UINT64_MAX, .leak_limit = UINT64_MAX };
	struct model *model;
	int status;

	command_parse(&argp, argc, argv, &options);
	model = model_new();
	status = report(model, &options);
	model_free(model);
	arrfree(options.names.directories);
	memory_filter_clear(&options.filter);
	return status;
}

COMMAND("report", "Show a capture's state and findings", run_report);

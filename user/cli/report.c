#include "cli/command.h"
#include "cli/filter_options.h"
#include "cli/name_options.h"
#include "offline/report.h"

#define EXIT_LEAKED 3

enum {
	OPTION_AT = 256,
	OPTION_TOP,
	OPTION_LIVE,
	OPTION_FULL_STACKS,
	OPTION_FAIL_ON_LEAK,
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
	struct report_job *options = state->input;

	switch (key) {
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
	.args_doc = "FILE",
	.doc = "Show a capture's findings: where the memory is, what kept growing, ranges and block I/O. Needs no privileges.\v"
	       "Examples:\n"
	       "  tideline report service.tide\n"
	       "  tideline report service.tide --at 12.5s --top 3 --full-stacks\n"
	       "  tideline report service.tide --json | jq '.pools[].live_bytes'\n"
	       "  tideline report service.tide --pool heap --min-age 30s --function parse\n"
	       "  tideline report tests.tide --fail-on-leak 1MiB --suppressions known.supp",
};

static int run_report(int argc, char **argv)
{
	struct report_job options = { .at_ns = UINT64_MAX,
				      .leak_limit = UINT64_MAX,
				      .report.filter = &options.filter };
	bool leaked;
	int err;

	command_parse(&argp, argc, argv, &options, { &name_options_argp, &options.names },
		      { &filter_options_argp, &options.filter });
	err = report_run(&options, &leaked);
	arrfree(options.names.directories);
	memory_filter_clear(&options.filter);
	return leaked ? EXIT_LEAKED : exit_status_of(err);
}

COMMAND("report", "Show a capture's state and findings", run_report);

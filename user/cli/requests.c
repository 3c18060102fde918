#include <string.h>

#include "base/out_file.h"
#include "cli/command.h"
#include "cli/request_options.h"
#include "offline/convert.h"

enum {
	OPTION_MERGED_WORKERS = 0x100,
	OPTION_TOP
};

static const struct argp_option option_table[] = {
	{ .doc = "Output:", .group = 1 },
	{ "output", 'o', "TRACE",
	  .doc = "Write a Chrome trace; a name that ends in .gz is compressed (default: only the summary)" },
	{ "json", 'j', NULL, .doc = "Print the summary as JSON" },
	{ "top", OPTION_TOP, "N",
	  .doc = "Name the N slowest requests in the summary (default: 10)" },
	{ "merged-workers", OPTION_MERGED_WORKERS, "FILE",
	  .doc = "Write the rows of all worker files as one CSV table" },
	{ 0 },
};

static void check_outputs(const struct argp_state *state, const struct conversion *options)
{
	const char *trace = options->trace_path, *merged = options->merged_path;

	if (out_file_is_stdout(trace) + out_file_is_stdout(merged) + options->json > 1)
		argp_error(
			state,
			"only one of the trace, --merged-workers and --json can go to standard output");
	if (trace && merged && (!strcmp(trace, merged) || out_file_is_same(trace, merged)))
		argp_error(state, "-o and --merged-workers name the same file");
	if (merged && !strcasecmp(strrchr(merged, '.') ?: "", ".xlsx"))
		argp_error(
			state,
			"--merged-workers writes CSV, which spreadsheets open; give it a name that ends in .csv");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature */
static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct conversion *options = state->input;

	switch (key) {
	case 'o':
		options->trace_path = arg;
		break;
	case 'j':
		options->json = true;
		break;
	case OPTION_TOP:
		options->top = command_count(state, "--top", arg, 0, UINT32_MAX);
		break;
	case OPTION_MERGED_WORKERS:
		options->merged_path = arg;
		options->input.keep_worker_cells = true;
		break;
	case ARGP_KEY_ARG:
		arrput(options->input.paths, arg);
		break;
	case ARGP_KEY_END:
		if (!options->input.paths)
			argp_error(state, "name the request table, or a folder of statistics");
		check_outputs(state, options);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run(int argc, char **argv)
{
	const struct argp argp = {
		option_table,
		parse_option,
		"CSV_OR_DIR...",
		.doc = "Turn vLLM request statistics into a timeline and a latency summary.\v"
		       "A folder is searched for the request table, the scheduler's vllm_schedule_*.json, worker "
		       "files and request workbooks. Any of them is enough. Open the trace at ui.perfetto.dev.\n\n"
		       "Examples:\n"
		       "  tideline requests logs -o trace.json.gz\n"
		       "  tideline requests requests.csv --steps workers -o trace.json --json\n"
		       "  tideline requests logs --from 60s --to 90s --slowest 20 -o slow.json",
	};
	struct conversion options = { .top = 10 };
	int err;

	command_parse(&argp, argc, argv, &options, { &request_options_argp, &options.input });
	err = convert_run(&options);
	request_options_release(&options.input);
	return exit_status_of(err);
}

COMMAND("requests", "Turn vLLM request statistics into a timeline and a summary", run);

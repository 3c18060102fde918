#include <fnmatch.h>

#include "cli/command.h"
#include "cli/name_options.h"
#include "cli/request_options.h"
#include "offline/export.h"

enum {
	OPTION_REQUESTS = 256,
	OPTION_POOL,
	OPTION_PID,
	OPTION_WEIGHT,
	OPTION_STACKS,
};

struct format {
	const char *name;
	const char *pattern; /* of the names of outputs that call for it */
	int (*export)(const struct export_job *job);
	bool may_be_gzipped;
	bool holds_pools;
};

struct options {
	struct export_job job;
	const struct format *format;
	bool has_weight;
};

/* The first is the default. */
static const struct format formats[] = {
	{ "chrome", "*.json?(.gz)", export_chrome, .may_be_gzipped = true },
	{ "html", "*.htm?(l)?(.gz)", .export = export_html },
	{ "pprof", "*.@(pb|pprof)?(.gz)", export_pprof, .may_be_gzipped = true,
	  .holds_pools = true },
	{ "folded", "*.folded?(.gz)", export_folded, .holds_pools = true },
	{ "memscope-csv", "*.csv?(.gz)", export_memscope, .holds_pools = true },
};

static const struct argp_option option_table[] = {
	{ .doc = "Output:" },
	{ "output", 'o', "OUT", 0,
	  "The file to write; - is standard output, and .gz compresses a timeline", 0 },
	{ "format", 'f', "FORMAT", 0,
	  "chrome: a timeline for ui.perfetto.dev; html: a report for a browser; pprof: a heap profile; folded: stacks for flame graphs; memscope-csv: msMemScope's dump (default: by OUT's ending, .html, .pb.gz, .folded or .csv; else chrome)",
	  0 },
	{ .doc = "More on the same timeline:" },
	{ "requests", OPTION_REQUESTS, "DIR", 0,
	  "vLLM request statistics, as for `tideline requests`; may be repeated", 0 },
	{ .doc = "For pprof, folded and memscope-csv:", .group = 9 },
	{ "pool", OPTION_POOL, "NAME",
	  .doc = "The pool, as `report` names it (default: the heap, or else the largest; for memscope-csv, every device pool)" },
	{ "pid", OPTION_PID, "PID", .doc = "Only this process (default: all)" },
	{ "weight", OPTION_WEIGHT, "WHAT",
	  .doc = "What folded counts: live-bytes, live-blocks, peak-bytes, allocated-bytes or allocs (default: live-bytes)" },
	{ "stacks", OPTION_STACKS,
	  .doc = "Fill memscope-csv's call stack columns, which are large" },
	{ 0 },
};

static const struct format *format_for(const char *output)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!fnmatch(formats[i].pattern, output, FNM_EXTMATCH | FNM_CASEFOLD))
			return &formats[i];
	return formats;
}

/* An option that the format would ignore is a mistake. */
static void check_format(const struct argp_state *state, const struct options *options)
{
	const struct format *format = options->format;
	const struct export_job *job = &options->job;

	if (!format->may_be_gzipped && !fnmatch("*.gz", job->output, 0))
		argp_error(state, "--format %s is not compressed: use `-o - | gzip`", format->name);
	if (format->export != export_chrome && (arrlen(job->captures) > 1 || job->requests.paths))
		argp_error(
			state,
			"--format %s takes one capture, and no --requests; --format chrome joins several",
			format->name);
	if (options->has_weight && format->export != export_folded)
		argp_error(state, "--weight is for --format folded");
	if (job->with_stacks && format->export != export_memscope)
		argp_error(state, "--stacks is for --format memscope-csv");
	if (!format->holds_pools &&
	    (job->pool || job->pid || job->names.directories || job->names.debuginfod))
		argp_error(
			state,
			"--pool, --pid, --debug-dir and --debuginfod are for --format pprof, folded and memscope-csv");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;
	struct export_job *job = &options->job;

	switch (key) {
	case 'o':
		job->output = arg;
		break;
	case 'f':
		options->format = &formats[command_choice(state, "--format", arg, formats)];
		break;
	case OPTION_REQUESTS:
		arrput(job->requests.paths, arg);
		break;
	case OPTION_POOL:
		job->pool = arg;
		break;
	case OPTION_PID:
		job->pid = command_count(state, "--pid", arg, 1, INT32_MAX);
		break;
	case OPTION_WEIGHT:
		job->weight = command_choice(state, "--weight", arg, folded_weight_names);
		options->has_weight = true;
		break;
	case OPTION_STACKS:
		job->with_stacks = true;
		break;
	case ARGP_KEY_ARG:
		arrput(job->captures, arg);
		break;
	case ARGP_KEY_END:
		if (!job->captures) {
			argp_error(state, "name a capture, as written by `tideline record`");
		} else if (!job->output) {
			argp_error(state, "name the file to write, with -o");
		} else {
			options->format = options->format ?: format_for(job->output);
			check_format(state, options);
		}
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.args_doc = "FILE... -o OUT",
	.doc = "Turn captures into a file for another tool. Several captures, also from different hosts, share one timeline on the wall clock. Needs no privileges.\v"
	       "Examples:\n"
	       "  tideline export service.tide --format chrome -o service.json\n"
	       "  tideline export service.tide --format html -o service.html\n"
	       "  tideline export node1.tide node2.tide -o job.json.gz\n"
	       "  tideline export worker.tide --requests stats/ -o serving.json\n"
	       "  tideline export service.tide --format pprof -o heap.pb.gz\n"
	       "  tideline export train.tide --format folded --pool torch -o torch.folded",
};

static int run_export(int argc, char **argv)
{
	struct options options = { 0 };
	struct export_job *job = &options.job;
	int err;

	command_parse(&argp, argc, argv, &options, { &request_options_argp, &job->requests },
		      { &name_options_argp, &job->names });
	err = export_check_output(job) ?: options.format->export(job);
	request_options_release(&job->requests);
	arrfree(job->names.directories);
	arrfree(job->captures);
	return exit_status_of(err);
}

COMMAND("export", "Turn captures into a timeline, a page or a profile", run_export);

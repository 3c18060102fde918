#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/containers.h"
#include "base/out_file.h"
#include "cli/command.h"
#include "cli/export_pools.h"
#include "cli/request_options.h"
#include "events/capture_guard.h"
#include "output/chronicle_chrome.h"
#include "output/html.h"
#include "requests/load.h"
#include "requests/timeline.h"

enum {
	OPTION_REQUESTS = 256,
};

struct options {
	const char **captures;
	const char *output;
	const struct format *format;
	struct request_options requests;
	struct pool_export_options pools;
};

struct format {
	const char *name;
	const char *pattern; /* of the names of outputs that call for it */
	bool may_be_gzipped;
	int (*export)(const struct options *options);
	/* Or this, for one capture. */
	int (*export_pools)(const char *capture, const char *output,
			    const struct pool_export_options *options);
};

static void write_capture(const struct chronicle *chronicle, bool with_host,
			  struct chrome_writer *writer, struct traced_process **traced)
{
	const struct model *model = chronicle->model;
	int *trace_pids = chronicle_chrome_write(chronicle, with_host, writer);

	array_for_each(each, model->processes) {
		const struct process *process = *each;
		struct traced_process added = {
			.trace_pid = trace_pids[process->index],
			.pid = process->pid,
			.inner_pid = process->inner_pid,
			.host = model->host,
			.addresses = process->addresses,
			.start_ns = model->start_unix_ns + process->traced_from_ns,
			.end_ns = model->start_unix_ns + model_process_end_ns(model, process),
		};

		arrput(*traced, added);
	}
	arrfree(trace_pids);
}

static int write_chrome(const char *path, struct chronicle **chronicles,
			const struct request_set *requests)
{
	int64_t start_ns = requests ? request_set_start_ns(requests) : INT64_MAX;
	struct traced_process *traced = NULL;
	struct chrome_writer *writer;
	bool several_hosts = false;
	int err;

	array_for_each(chronicle, chronicles) {
		start_ns = MIN(start_ns, (int64_t)(*chronicle)->model->start_unix_ns);
		several_hosts |= strcmp((*chronicle)->model->host, chronicles[0]->model->host) != 0;
	}
	err = chrome_writer_open(path, start_ns, &writer);
	if (err)
		return err;
	array_for_each(chronicle, chronicles)
		write_capture(*chronicle, several_hosts, writer, &traced);
	if (requests)
		err = timeline_write_beside(requests, writer, traced, arrlenu(traced));
	arrfree(traced);
	if (!err)
		return chrome_writer_close(writer);
	chrome_writer_discard(writer);
	return err;
}

static int export_chrome(const struct options *options)
{
	struct chronicle **chronicles = NULL;
	struct request_set *requests = NULL;
	int err = 0;

	if (options->requests.paths)
		err = requests_load(&options->requests, &requests)
			      ?: request_set_check_output(requests, options->output);
	for (ptrdiff_t i = 0; !err && i < arrlen(options->captures); i++) {
		arrput(chronicles, NULL);
		err = chronicle_load(options->captures[i], &chronicles[i]);
	}
	if (!err)
		err = write_chrome(options->output, chronicles, requests);
	array_for_each(chronicle, chronicles)
		chronicle_free(*chronicle);
	arrfree(chronicles);
	request_set_free(requests);
	return err;
}

static int export_html(const struct options *options)
{
	struct out_file *file;
	int err;

	if (arrlen(options->captures) > 1 || options->requests.paths)
		return log_error(
			-EINVAL,
			"a page shows one capture, and no --requests; --format chrome joins several");
	err = out_file_open(options->output, &file);
	if (err)
		return err;
	err = html_print_capture(options->captures[0], out_file_stream(file));
	if (!err)
		return out_file_commit(file);
	out_file_discard(file);
	return err;
}

/* The first is the default. */
static const struct format formats[] = {
	{ "chrome", "*.json?(.gz)", true, .export = export_chrome },
	{ "html", "*.htm?(l)?(.gz)", false, .export = export_html },
	{ "pprof", "*.@(pb|pprof)?(.gz)", true, .export_pools = pool_export_pprof },
	{ "folded", "*.folded?(.gz)", false, .export_pools = pool_export_folded },
	{ "memscope-csv", "*.csv?(.gz)", false, .export_pools = pool_export_memscope },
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
	{ 0 },
};

static const struct format *find_format(const struct argp_state *state, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	argp_error(
		state,
		"there is no format '%s'; --format takes chrome, html, pprof, folded or memscope-csv",
		name);
	return NULL;
}

static void settle_format(const struct argp_state *state, struct options *options)
{
	for (size_t i = 0; !options->format && i < ARRAY_SIZE(formats); i++)
		if (!fnmatch(formats[i].pattern, options->output, FNM_EXTMATCH | FNM_CASEFOLD))
			options->format = &formats[i];
	options->format = options->format ?: formats;
	if (!options->format->may_be_gzipped && !fnmatch("*.gz", options->output, 0))
		argp_error(state, "--format %s is not compressed: use `-o - | gzip`",
			   options->format->name);
	if (options->format->export_pools &&
	    (arrlen(options->captures) > 1 || options->requests.paths))
		argp_error(state, "--format %s takes one capture, and no --requests",
			   options->format->name);
	pool_export_check(state, &options->pools, options->format->name);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->requests;
		state->child_inputs[1] = &options->pools;
		break;
	case 'o':
		options->output = arg;
		break;
	case 'f':
		options->format = find_format(state, arg);
		break;
	case OPTION_REQUESTS:
		arrput(options->requests.paths, arg);
		break;
	case ARGP_KEY_ARG:
		arrput(options->captures, arg);
		break;
	case ARGP_KEY_END:
		if (!options->captures)
			argp_error(state, "name a capture, as written by `tideline record`");
		else if (!options->output)
			argp_error(state, "name the file to write, with -o");
		else
			settle_format(state, options);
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
	.children = (const struct argp_child[]){ { .argp = &request_options_argp },
						 { .argp = &pool_export_argp },
						 { 0 } },
};

static int check_output(const struct options *options)
{
	array_for_each(capture, options->captures)
		if (out_file_is_same(options->output, *capture))
			return log_error(-EINVAL, "'%s' is an input; choose another name for -o",
					 options->output);
	return capture_guard(options->output);
}

static int run_export(int argc, char **argv)
{
	struct options options = { 0 };
	int err;

	command_parse(&argp, argc, argv, &options);
	err = check_output(&options);
	if (!err && options.format->export)
		err = options.format->export(&options);
	else if (!err)
		err = options.format->export_pools(options.captures[0], options.output,
						   &options.pools);
	pool_export_release(&options.pools);
	request_options_release(&options.requests);
	arrfree(options.captures);
	return err ? EXIT_FAILED : 0;
}

COMMAND("export", "Turn captures into a timeline, a page or a profile", run_export);

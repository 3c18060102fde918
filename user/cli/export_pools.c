#include "cli/export_pools.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/out_file.h"
#include "cli/command.h"
#include "cli/name_options.h"
#include "model/replay.h"
#include "output/memscope.h"
#include "output/pprof.h"

#define WEIGHT_NAMES "live-bytes, live-blocks, peak-bytes, allocated-bytes or allocs"

enum option_key {
	KEY_POOL = 0x400,
	KEY_PID,
	KEY_WEIGHT,
	KEY_STACKS,
};

struct job {
	const char *capture;
	const struct pool_export_options *options;
	struct model *model;
	struct pool_choice choice;
	struct out_file *file;
};

static const struct argp_option option_table[] = {
	{ .doc = "For pprof, folded and memscope-csv:", .group = 9 },
	{ "pool", KEY_POOL, "NAME",
	  .doc = "The pool, as `report` names it (default: the heap, or else the largest; for memscope-csv, every device pool)" },
	{ "pid", KEY_PID, "PID", .doc = "Only this process (default: all)" },
	{ "weight", KEY_WEIGHT, "WHAT",
	  .doc = "What folded counts: " WEIGHT_NAMES " (default: live-bytes)" },
	{ "stacks", KEY_STACKS, .doc = "Fill memscope-csv's call stack columns, which are large" },
	{ 0 },
};

static enum folded_weight find_weight(const struct argp_state *state, const char *name)
{
	for (int weight = 0; weight < FOLDED_WEIGHTS; weight++)
		if (strcmp(folded_weight_names[weight], name) == 0)
			return weight;
	argp_error(state, "there is no weight '%s'; --weight takes " WEIGHT_NAMES, name);
	return FOLDED_LIVE_BYTES;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct pool_export_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->names;
		break;
	case KEY_POOL:
		options->pool = arg;
		break;
	case KEY_PID:
		options->pid = command_count(state, "--pid", arg, 1, INT32_MAX);
		break;
	case KEY_WEIGHT:
		options->weight = find_weight(state, arg);
		options->has_weight = true;
		break;
	case KEY_STACKS:
		options->with_stacks = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp pool_export_argp = {
	.options = option_table,
	.parser = parse_option,
	.children = (const struct argp_child[]){ { .argp = &name_options_argp }, { 0 } },
};

void pool_export_check(const struct argp_state *state, const struct pool_export_options *options,
		       const char *format)
{
	bool is_folded = !strcmp(format, "folded"), is_csv = !strcmp(format, "memscope-csv");

	if (options->has_weight && !is_folded)
		argp_error(state, "--weight is for --format folded");
	if (options->with_stacks && !is_csv)
		argp_error(state, "--stacks is for --format memscope-csv");
	if (!is_folded && !is_csv && strcmp(format, "pprof") != 0 &&
	    (options->pool || options->pid || options->names.directories ||
	     options->names.debuginfod))
		argp_error(
			state,
			"--pool, --pid, --debug-dir and --debuginfod are for --format pprof, folded and memscope-csv");
}

void pool_export_release(struct pool_export_options *options)
{
	arrfree(options->names.directories);
}

static int load(struct job *job)
{
	uint32_t pid = job->options->pid;
	struct late_names *names = NULL;
	int err = late_names_open(&job->options->names, &names);

	job->model = model_new();
	err = err
		      ?: model_replay(job->model, job->capture,
				      names ? &(struct event_filter){ late_names_filter, names }
					    : NULL,
				      NULL);
	late_names_close(names);
	if (!err && pid && !model_process(job->model, pid))
		err = log_error(-ESRCH, "'%s' has no process %u; `tideline report` lists them",
				job->capture, pid);
	return err;
}

static int choose(struct job *job)
{
	const char *name = job->options->pool;

	job->choice = pool_choice_make(job->model, name, job->options->pid);
	return pool_choice_announce(&job->choice, name);
}

static int finish(struct job *job, int err)
{
	if (err)
		out_file_discard(job->file);
	else
		err = out_file_commit(job->file);
	pool_choice_clear(&job->choice);
	model_free(job->model);
	return err;
}

int pool_export_pprof(const char *capture, const char *output,
		      const struct pool_export_options *options)
{
	struct job job = { capture, .options = options };
	int err = out_file_open(output, &job.file);

	if (!err && isatty(fileno(out_file_stream(job.file))))
		err = log_error(-EINVAL, "a pprof profile is binary: name a file with -o");
	err = err ?: load(&job) ?: choose(&job);
	if (!err)
		pprof_print(&job.choice, out_file_stream(job.file));
	return finish(&job, err);
}

int pool_export_folded(const char *capture, const char *output,
		       const struct pool_export_options *options)
{
	struct job job = { capture, .options = options };
	int err = out_file_open(output, &job.file) ?: load(&job) ?: choose(&job);

	if (!err)
		folded_print(&job.choice, options->weight, out_file_stream(job.file));
	return finish(&job, err);
}

int pool_export_memscope(const char *capture, const char *output,
			 const struct pool_export_options *options)
{
	struct job job = { capture, .options = options };
	struct memscope_options dump = { &job.choice, options->pid, options->with_stacks };
	int err = out_file_open(output, &job.file) ?: load(&job);

	if (!err && !options->pool)
		job.choice = memscope_choose(job.model, options->pid);
	if (!err)
		err = job.choice.pools ? pool_choice_announce(&job.choice, NULL) : choose(&job);
	return finish(&job, err ?: memscope_print(capture, &dump, out_file_stream(job.file)));
}

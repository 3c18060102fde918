#include "offline/export.h"

#include <errno.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/out_file.h"
#include "events/capture_guard.h"
#include "offline/load.h"
#include "output/html.h"
#include "output/memscope.h"
#include "output/pprof.h"

struct pool_export {
	const struct export_job *job;
	struct model *model;
	struct pool_choice choice;
	struct out_file *file;
};

int export_check_output(const struct export_job *job)
{
	array_for_each(capture, job->captures)
		if (out_file_is_same(job->output, *capture))
			return log_error(-EINVAL, "'%s' is an input; choose another name for -o",
					 job->output);
	return capture_guard(job->output);
}

static int close_output(struct out_file *file, int err)
{
	if (!err)
		return out_file_commit(file);
	out_file_discard(file);
	return err;
}

int export_html(const struct export_job *job)
{
	struct out_file *file;
	int err = out_file_open(job->output, &file);

	return err
		       ?: close_output(file,
				       html_print_capture(job->captures[0], out_file_stream(file)));
}

static int load(struct pool_export *export)
{
	const struct export_job *job = export->job;

	export->model = model_new();
	return load_capture(export->model, job->captures[0], &job->names)
		       ?: load_require_process(export->model, job->captures[0], job->pid);
}

static int choose(struct pool_export *export)
{
	export->choice = pool_choice_make(export->model, export->job->pool, export->job->pid);
	return pool_choice_announce(&export->choice, export->job->pool);
}

static int finish(struct pool_export *export, int err)
{
	pool_choice_clear(&export->choice);
	model_free(export->model);
	return close_output(export->file, err);
}

int export_pprof(const struct export_job *job)
{
	struct pool_export export = { .job = job };
	int err = out_file_open(job->output, &export.file);

	if (!err && isatty(fileno(out_file_stream(export.file))))
		err = log_error(-EINVAL, "a pprof profile is binary: name a file with -o");
	err = err ?: load(&export) ?: choose(&export);
	if (!err)
		pprof_print(&export.choice, out_file_stream(export.file));
	return finish(&export, err);
}

static bool holds_memory(const struct pool_choice *choice)
{
	array_for_each(pool, choice->pools)
		if ((*pool)->live_blocks)
			return true;
	return false;
}

int export_folded(const struct export_job *job)
{
	struct pool_export export = { .job = job };
	int err = out_file_open(job->output, &export.file) ?: load(&export) ?: choose(&export);

	if (!err && job->weight <= FOLDED_LIVE_BLOCKS && !holds_memory(&export.choice))
		log_warning(
			"nothing is live at the end, so there is no stack to write; try --weight peak-bytes");
	if (!err)
		folded_print(&export.choice, job->weight, out_file_stream(export.file));
	return finish(&export, err);
}

int export_memscope(const struct export_job *job)
{
	struct pool_export export = { .job = job };
	struct memscope_options dump = { &export.choice, job->pid, job->with_stacks };
	int err = out_file_open(job->output, &export.file) ?: load(&export);

	if (!err && !job->pool)
		export.choice = memscope_choose(export.model, job->pid);
	if (!err)
		err = export.choice.pools ? pool_choice_announce(&export.choice, NULL)
					  : choose(&export);
	return finish(&export,
		      err ?: memscope_print(job->captures[0], &dump, out_file_stream(export.file)));
}

#include "requests/load.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "requests/cell.h"
#include "requests/filter.h"
#include "requests/join.h"
#include "requests/readers.h"

/* How many known columns make a header. Other tables have an app_id and an address too. */
#define NAMES_IF_EXPECTED      2
#define NAMES_OF_WORKER_TABLE  3
#define NAMES_OF_REQUEST_TABLE 5

/* Workbooks wait to be unpacked together until they are this large, packed. */
#define WORKBOOK_BATCH_SIZE (512 * KIB)

/*
 * Content decides what a file is. Its name only decides what happens if it is nothing known:
 * one that the user or its writer named as an input is an error, and others are passed over.
 */
struct candidate {
	struct source source;
	bool expected;
	bool given;
};

struct loader {
	const struct request_options *options;
	struct request_set *set;
	bool steps_only;
	struct candidate *workbooks;
	size_t workbooks_size;
};

static enum input_kind classify(const struct loader *loader, const struct candidate *file)
{
	const struct source *source = &file->source;
	size_t request_names, worker_names;
	char *head;

	if (xlsx_is_zip(source->data, source->size))
		return file->given || source_is_named(source->path, "*.xls[xm]") ? INPUT_WORKBOOK
										 : INPUT_KINDS;
	if (scheduler_dump_matches(source->data) ||
	    source_is_named(source->path, "vllm_schedule_*.json"))
		return INPUT_SCHEDULER_DUMP;
	/* Argument names in a trace would pass for a header. */
	if (source->data[0] == '{')
		return INPUT_KINDS;

	head = source_preview(source, loader->options->encoding);
	request_names = table_match(head, &request_table_layout);
	worker_names = table_match(head, &worker_table_layout);
	free(head);
	if (request_names >= NAMES_OF_REQUEST_TABLE || worker_names >= NAMES_OF_WORKER_TABLE ||
	    (file->expected && MAX(request_names, worker_names) >= NAMES_IF_EXPECTED))
		return request_names > worker_names ? INPUT_REQUEST_TABLE : INPUT_WORKER_TABLE;
	return source_is_named(source->path, "*.xls[xm]") && source->size ? INPUT_WORKBOOK
									  : INPUT_KINDS;
}

/* Says why a file that should be an input is none. */
static int refuse(const struct loader *loader, struct source *source)
{
	int err;

	if (!source->size)
		return log_error(-EINVAL, "'%s' is empty", source->path);
	err = source_decode(source, loader->options->encoding);
	if (err)
		return err;
	return log_error(
		-EINVAL,
		"'%s', line 1: no header follows that names a request table's columns (request_id, add_tick, ...) or a worker's (title, step_start_time, ...)",
		source->path);
}

static int pass_over(struct loader *loader, const char *path)
{
	if (source_is_named(path, "*.[ct]sv"))
		request_set_remark(loader->set, LEFT_OUT_FILE, 1, "'%s'", path);
	else
		log_debug("passing over '%s'", path);
	return 0;
}

static int read_workbook(struct request_set *set, const struct candidate *file,
			 const struct xlsx *workbook)
{
	size_t listings_before = arrlenu(set->listings);
	const char *path = file->source.path;
	char *problem = workbook_read(set, path, workbook);
	int err = 0;

	if (problem && file->expected)
		err = log_error(-EINVAL, "'%s': %s", path, problem);
	else if (problem)
		request_set_remark(set, LEFT_OUT_FILE, 1, "'%s' (%s)", path, problem);
	set->input_counts[INPUT_WORKBOOK] += arrlenu(set->listings) > listings_before;
	free(problem);
	return err;
}

/* Reads the workbooks that wait, or only lets go of them if err is set already. */
static int finish_workbooks(struct loader *loader, int err)
{
	size_t count = arrlenu(loader->workbooks);
	struct xlsx *unpacked = xcalloc(count + 1, sizeof(*unpacked));

	for (size_t i = 0; i < count; i++)
		unpacked[i] = (struct xlsx){ loader->workbooks[i].source.data,
					     .size = loader->workbooks[i].source.size };
	if (!err)
		xlsx_unpack(unpacked, count);
	for (size_t i = 0; i < count; i++) {
		err = err ?: read_workbook(loader->set, &loader->workbooks[i], &unpacked[i]);
		xlsx_release(&unpacked[i]);
		source_close(&loader->workbooks[i].source);
	}
	free(unpacked);
	arrfree(loader->workbooks);
	loader->workbooks_size = 0;
	return err;
}

/* Takes over the file's source. */
static int queue_workbook(struct loader *loader, struct candidate *file)
{
	file->source.path = request_set_copy(loader->set, file->source.path);
	loader->workbooks_size += file->source.size + KIB;
	arrput(loader->workbooks, *file);
	file->source = (struct source){ 0 };
	return loader->workbooks_size < WORKBOOK_BATCH_SIZE ? 0 : finish_workbooks(loader, 0);
}

static int read_input(struct loader *loader, struct candidate *file, enum input_kind kind)
{
	const struct request_options *options = loader->options;
	struct source *source = &file->source;
	int err = source_read_rest(source);

	if (err)
		return err;
	if (kind == INPUT_WORKBOOK)
		return queue_workbook(loader, file);
	loader->set->input_counts[kind]++;
	if (kind == INPUT_SCHEDULER_DUMP)
		return scheduler_dump_read(loader->set, source);
	err = source_decode(source, options->encoding);
	if (err)
		return err;
	if (kind == INPUT_REQUEST_TABLE)
		return request_table_read(loader->set, source);
	return worker_table_read(loader->set, source, options->keep_worker_cells);
}

static int load_candidate(struct loader *loader, struct candidate *file, struct file_id id)
{
	enum input_kind kind = classify(loader, file);

	if (kind == INPUT_KINDS)
		return file->expected ? refuse(loader, &file->source)
				      : pass_over(loader, file->source.path);
	hmputs(loader->set->files, ((typeof(*loader->set->files)){ id }));
	if (kind == INPUT_REQUEST_TABLE && loader->steps_only && !file->given)
		return 0;
	return read_input(loader, file, kind);
}

static int load_file(struct loader *loader, const char *path, const struct stat *status, bool given)
{
	struct candidate file = { .expected = given || source_is_named_as_input(path),
				  .given = given };
	struct file_id id = { status->st_dev, status->st_ino };
	int err;

	if (hmgeti(loader->set->files, id) >= 0)
		return 0;
	err = source_open(&file.source, path) ?: load_candidate(loader, &file, id);
	source_close(&file.source);
	return err;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int load_entry(struct loader *loader, FTS *walk, FTSENT *entry)
{
	bool given = entry->fts_level == FTS_ROOTLEVEL;

	/* Excel's lock files and macOS's attribute files are named after what they go with. */
	if (!given && (entry->fts_name[0] == '.' || !strncmp(entry->fts_name, "~$", 2)))
		return fts_set(walk, entry, FTS_SKIP);
	/* Another user's file, such as a capture, need not stop the run. */
	if (!given && !source_is_named_as_input(entry->fts_path) &&
	    eaccess(entry->fts_path, R_OK)) {
		request_set_remark(loader->set, LEFT_OUT_FILE, 1, "'%s' (%s)", entry->fts_path,
				   strerror(errno));
		return 0;
	}
	if (entry->fts_info == FTS_F || (given && entry->fts_info == FTS_DEFAULT))
		return load_file(loader, entry->fts_path, entry->fts_statp, given);
	if (entry->fts_info == FTS_SLNONE)
		entry->fts_errno = ENOENT;
	errno = entry->fts_errno;
	return errno ? log_errno("cannot read '%s'", entry->fts_path) : 0;
}

static int load_path(struct loader *loader, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *walk = fts_open(roots, FTS_LOGICAL, compare_entries);
	FTSENT *entry;
	int err = 0;

	if (!walk)
		return log_errno("cannot read '%s'", path);
	while (!err && (entry = fts_read(walk)))
		err = load_entry(loader, walk, entry);
	fts_close(walk);
	return err;
}

static size_t count_inputs(const struct request_set *set)
{
	size_t count = 0;

	for (int kind = 0; kind < INPUT_KINDS; kind++)
		count += set->input_counts[kind];
	return count;
}

static int load_paths(struct loader *loader, const char **paths)
{
	array_for_each(path, paths) {
		int err = load_path(loader, *path);

		if (err)
			return err;
	}
	return 0;
}

static int load(const struct request_options *options, struct request_set *set)
{
	struct loader loader = { .options = options, .set = set };
	int err = load_paths(&loader, options->paths);

	loader.steps_only = true;
	err = err ?: load_paths(&loader, options->step_paths);
	err = finish_workbooks(&loader, err) ?: join_requests(set, options->timezone);
	if (err)
		return err;
	if (options->step_paths && !set->input_counts[INPUT_WORKER_TABLE] &&
	    !set->input_counts[INPUT_WORKBOOK])
		log_warning("found no worker file or workbook in '%s'", options->step_paths[0]);
	request_set_log_remarks(set);
	if (!count_inputs(set))
		return log_error(
			-ENOENT,
			"found no request table, scheduler dump, worker file or workbook in '%s'",
			options->paths[0]);
	if (!known(set->start_us))
		return log_error(-ENODATA, "'%s' holds no request and no step", options->paths[0]);
	return filter_apply(set, options);
}

static void set_zone(const char *variable)
{
	if (variable)
		setenv("TZ", variable, true);
	else
		unsetenv("TZ");
	tzset();
}

int requests_load(const struct request_options *options, struct request_set **out)
{
	char *zone = options->timezone ? cell_zone_variable(options->timezone) : NULL;
	const char *own_zone = getenv("TZ");
	char *saved_zone = own_zone ? xstrdup(own_zone) : NULL;
	struct request_set *set = request_set_new();
	int err;

	/* Without TZ, mktime() looks at that file anew for each entry of each workbook. */
	set_zone(zone ?: saved_zone ?: ":/etc/localtime");
	err = load(options, set);
	set_zone(saved_zone);
	free(saved_zone);
	free(zone);
	if (err)
		request_set_free(set);
	else
		*out = set;
	return err;
}

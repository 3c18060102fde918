#include "elf/late_names.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "elf/elf_file.h"
#include "elf/source_names.h"

struct late_names {
	bool debuginfod;
	struct {
		char *key;
		char *value;
	} * path_by_build_id;
	/* Both are indexed by id - 1. */
	struct source_names **modules;
	bool *is_renamed;
	bool has_matched;
};

/* A stripped copy shares its build id with the file that has the names. */
static void index_file(struct late_names *names, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file;

	if (fd < 0)
		return;
	if (elf_file_open(fd, &file) == 0) {
		const char *id = elf_file_build_id(file);
		char *known = shget(names->path_by_build_id, id);

		if (*id && (elf_file_section(file, ".debug_info") ||
			    (!known && elf_file_section(file, ".symtab")))) {
			shput(names->path_by_build_id, id, xstrdup(path));
			free(known);
		}
		elf_file_close(file);
	}
	close(fd);
}

static int index_directory(struct late_names *names, const char *directory)
{
	FTSENT *entry;
	FTS *walk;

	if (access(directory, R_OK))
		return log_errno("cannot read --debug-dir '%s'", directory);
	walk = xchecked(fts_open((char *[]){ (char *)directory, NULL }, FTS_LOGICAL, NULL));
	while ((entry = fts_read(walk)))
		if (entry->fts_info == FTS_F)
			index_file(names, entry->fts_path);
	fts_close(walk);
	return 0;
}

int late_names_open(const struct late_names_options *options, struct late_names **out)
{
	struct late_names *names;
	int err = 0;

	*out = NULL;
	if (!options->directories && !options->debuginfod)
		return 0;
	if (options->debuginfod && !*(getenv("DEBUGINFOD_URLS") ?: ""))
		return log_error(-EINVAL,
				 "--debuginfod needs a server: name one in DEBUGINFOD_URLS");
	if (options->debuginfod && system("command -v debuginfod-find >/dev/null"))
		return log_error(
			-ENOENT,
			"--debuginfod needs debuginfod-find: install the debuginfod package");
	names = xcalloc(1, sizeof(*names));
	names->debuginfod = options->debuginfod;
	sh_new_arena(names->path_by_build_id);
	array_for_each(directory, options->directories)
		err = err ?: index_directory(names, *directory);
	if (err) {
		names->has_matched = true;
		late_names_close(names);
		return err;
	}
	*out = names;
	return 0;
}

static void forget_capture(struct late_names *names)
{
	array_for_each(module, names->modules)
		source_names_close(*module);
	arrfree(names->modules);
	arrfree(names->is_renamed);
}

void late_names_close(struct late_names *names)
{
	if (!names)
		return;
	if (names->modules && !names->has_matched)
		log_warning(
			"no debug file has the build id of a module of this capture: they must come from the very same build");
	forget_capture(names);
	for (ptrdiff_t i = 0; i < shlen(names->path_by_build_id); i++)
		free(names->path_by_build_id[i].value);
	shfree(names->path_by_build_id);
	free(names);
}

/* The path of the downloaded file, or NULL. */
static char *ask_debuginfod(const char *build_id)
{
	char *command, *path = NULL;
	size_t capacity = 0;
	FILE *answer;

	/* It comes from the capture, and goes to a shell. */
	if (!*build_id || build_id[strspn(build_id, "0123456789abcdef")])
		return NULL;
	command = xasprintf("debuginfod-find debuginfo %s 2>/dev/null", build_id);
	answer = xchecked(popen(command, "re"));
	if (getline(&path, &capacity, answer) > 0) {
		path[strcspn(path, "\n")] = '\0';
	} else {
		free(path);
		path = NULL;
	}
	pclose(answer);
	free(command);
	return path;
}

static void open_module(struct late_names *names, const struct event_module *module)
{
	const char *indexed = shget(names->path_by_build_id, module->build_id);
	char *path = indexed		 ? xstrdup(indexed)
		     : names->debuginfod ? ask_debuginfod(module->build_id)
					 : NULL;
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct source_names *source = NULL;

	if (fd >= 0) {
		names->has_matched |= source_names_open(fd, -1, path, &source) == 0;
		close(fd);
	}
	arrput(names->modules, source);
	free(path);
}

static void name_frame(struct late_names *names, const struct event *event,
		       const struct event_sink *next)
{
	struct source_names *source =
		event->frame.module ? names->modules[event->frame.module - 1] : NULL;
	const struct source_name *found = NULL;
	size_t count = source ? source_names_find(source, event->frame.address - 1, &found) : 0;

	arrput(names->is_renamed, count > 0);
	for (size_t i = 0; i < count; i++)
		event_deliver(next,
			      &(struct event){ EVENT_SYMBOL, .time_ns = event->time_ns,
					       .symbol = { event->frame.id, found[i].line,
							   found[i].function, found[i].file } });
}

void late_names_filter(void *context, const struct event *event, const struct event_sink *next)
{
	struct late_names *names = context;

	if (event->kind == EVENT_SYMBOL && names->is_renamed[event->symbol.frame - 1])
		return;
	event_deliver(next, event);
	if (event->kind == EVENT_START)
		forget_capture(names);
	else if (event->kind == EVENT_MODULE)
		open_module(names, &event->module);
	else if (event->kind == EVENT_FRAME)
		name_frame(names, event, next);
}

#include "target/hook_env.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/in_root.h"
#include "bpf/hook_call.h"
#include "bpf/sampler_abi.h"
#include "target/proc.h"

#define PRELOAD "LD_PRELOAD" /* always the first assignment */
/* The loader splits LD_PRELOAD at both; the frameworks, at colons alone. */
#define PRELOAD_SEPARATORS ": "

/* The folder that holds the library, as an absolute path without links. */
static int find_folder(const char *name, char **out)
{
	static const char *const places[] = { ".", "../lib/tideline" };
	char *program = realpath("/proc/self/exe", NULL);
	const char *home;
	int err = 0;

	if (!program)
		return log_errno("cannot find tideline's own file");
	home = dirname(program);
	*out = NULL;
	for (size_t i = 0; !*out && i < ARRAY_SIZE(places); i++) {
		char *library = xasprintf("%s/%s/%s", home, places[i], name);

		if (!access(library, R_OK))
			*out = realpath(dirname(library), NULL);
		free(library);
	}
	if (!*out)
		err = log_error(
			-ENOENT,
			"%s is neither in '%s' nor in its '%s'; copy it there from the build", name,
			home, places[1]);
	else if (strpbrk(*out, PRELOAD_SEPARATORS))
		err = log_error(
			-EINVAL,
			"LD_PRELOAD cannot name a file in '%s'; move tideline to a path without spaces and colons",
			*out);
	if (err)
		free(*out);
	free(program);
	return err;
}

/* "NAME=" and the variable's items, then `ours` once. Theirs come first, and so keep their say. */
static char *with_item(const char *name, const char *separators, const char *ours,
		       bool (*is_ours)(const char *item, const char *ours))
{
	char *items = xstrdup(getenv(name) ?: ""), *rest = *items ? items : NULL;
	char *assignment = xasprintf("%s=", name), *longer;

	for (const char *item; (item = strsep(&rest, separators));) {
		if (is_ours(item, ours))
			continue;
		longer = xasprintf("%s%s:", assignment, item);
		free(assignment);
		assignment = longer;
	}
	longer = xasprintf("%s%s", assignment, ours);
	free(assignment);
	free(items);
	return longer;
}

static bool has_file_name(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');

	return !strcmp(slash ? slash + 1 : path, name);
}

/* In PYTHONPATH an empty item means the working directory, and stays. */
static bool is_same(const char *item, const char *ours)
{
	return !strcmp(item, ours);
}

static bool is_same_or_empty(const char *item, const char *ours)
{
	return !*item || is_same(item, ours);
}

/*
 * The frameworks make every tool take the hook's file name, so only the contents tell. The names
 * that the hook exports lie near its start.
 */
static bool is_other_tool(int root_fd, const char *value)
{
	int fd = value ? in_root_open(root_fd, value) : -1;
	char start[16384];
	ssize_t size;

	/* The loader searches for it, or it is out of our reach: its name is all there is. */
	if (fd < 0)
		return value && *value && !has_file_name(value, HOOK_FILE_NAME);
	size = pread(fd, start, sizeof(start), 0);
	close(fd);
	return size > 0 && !memmem(start, size, HOOK_CALL_SYMBOL, sizeof(HOOK_CALL_SYMBOL));
}

bool hook_env_names_other_tool(pid_t pid)
{
	static const char prefix[] = HOOK_MSTX_VARIABLE "=";
	char *path = xasprintf("/proc/%d/environ", pid), *variable = NULL;
	FILE *file = fopen(path, "re");
	int root_fd = proc_open_root(pid);
	bool other = false;
	size_t room = 0;

	while (file && getdelim(&variable, &room, '\0', file) > 0)
		if (!strncmp(variable, prefix, strlen(prefix)))
			other = is_other_tool(root_fd, variable + strlen(prefix));
	if (file)
		fclose(file);
	if (root_fd >= 0)
		close(root_fd);
	free(variable);
	free(path);
	return other;
}

static void inject(char ***assignments, const char *name, const char *library, const char *loss)
{
	const char *value = getenv(name);

	if (is_other_tool(AT_FDCWD, value))
		log_warning("%s names another tool, '%s', which keeps it; %s, unless you unset it",
			    name, value, loss);
	else
		arrput(*assignments, xasprintf("%s=%s", name, library));
}

/* Else a program built with ASan refuses any preload. Ours pass every call on to it. */
static void let_asan_start(char ***assignments)
{
	arrput(*assignments,
	       with_item("ASAN_OPTIONS", ":", "verify_asan_link_order=0", is_same_or_empty));
}

int hook_env_variables(char ***assignments)
{
	char *folder, *library, *modules;
	int err = find_folder(HOOK_FILE_NAME, &folder);

	*assignments = NULL;
	if (err)
		return err;
	library = xasprintf("%s/" HOOK_FILE_NAME, folder);
	modules = xasprintf("%s/python", folder);
	arrput(*assignments, with_item(PRELOAD, PRELOAD_SEPARATORS, library, is_same_or_empty));
	inject(assignments, HOOK_MSTX_VARIABLE, library,
	       "only calls through libms_tools_ext.so will be seen");
	inject(assignments, HOOK_NVTX_VARIABLE, library, "NVTX ranges will not be seen");
	arrput(*assignments, with_item("PYTHONPATH", ":", modules, is_same));
	let_asan_start(assignments);
	free(modules);
	free(library);
	free(folder);
	return 0;
}

/* It goes first, to be ahead of a preloaded allocator. A second one would count blocks twice. */
static char *preload_first(const char *library, const char *others)
{
	char *items = xstrdup(others), *rest = items;
	char *assignment = xasprintf(PRELOAD "=%s", library);

	for (const char *item; (item = strsep(&rest, PRELOAD_SEPARATORS));) {
		char *shorter = assignment;

		if (!*item || has_file_name(item, SAMPLER_FILE_NAME))
			continue;
		assignment = xasprintf("%s:%s", shorter, item);
		free(shorter);
	}
	free(items);
	return assignment;
}

int hook_env_add_sampler(char ***assignments, uint64_t period)
{
	char *folder, *library, *preload;
	int err = find_folder(SAMPLER_FILE_NAME, &folder);

	if (err)
		return err;
	if (!*assignments) {
		arrput(*assignments, xasprintf(PRELOAD "=%s", getenv(PRELOAD) ?: ""));
		let_asan_start(assignments);
	}
	library = xasprintf("%s/" SAMPLER_FILE_NAME, folder);
	preload = (*assignments)[0];
	(*assignments)[0] = preload_first(library, preload + strlen(PRELOAD "="));
	arrput(*assignments, xasprintf(SAMPLER_VARIABLE "=%" PRIu64, period));
	free(preload);
	free(library);
	free(folder);
	return 0;
}

void hook_env_free(char **assignments)
{
	array_for_each(assignment, assignments)
		free(*assignment);
	arrfree(assignments);
}

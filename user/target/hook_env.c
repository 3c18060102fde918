#include "target/hook_env.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "bpf/hook_call.h"

/* The loader splits LD_PRELOAD at both; the frameworks, at colons alone. */
#define PRELOAD_SEPARATORS ": "

/* The folder that holds the library, as an absolute path without links. */
static int find_folder(char **out)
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
		char *library = xasprintf("%s/%s/" HOOK_FILE_NAME, home, places[i]);

		if (!access(library, R_OK))
			*out = realpath(dirname(library), NULL);
		free(library);
	}
	if (!*out)
		err = log_error(-ENOENT,
				HOOK_FILE_NAME
				" is neither in '%s' nor in its '%s'; copy it there from the build",
				home, places[1]);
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
static bool is_other_library(const char *path)
{
	int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	char start[16384];
	ssize_t size;

	if (fd < 0)
		return false;
	size = pread(fd, start, sizeof(start), 0);
	close(fd);
	return size > 0 && !memmem(start, size, HOOK_CALL_SYMBOL, sizeof(HOOK_CALL_SYMBOL));
}

static void inject(char ***assignments, const char *name, const char *library, const char *loss)
{
	const char *value = getenv(name);

	if (hook_env_is_other_tool(value) || is_other_library(value))
		log_warning("%s names another tool, '%s', which keeps it; %s, unless you unset it",
			    name, value, loss);
	else
		arrput(*assignments, xasprintf("%s=%s", name, library));
}

int hook_env_variables(char ***assignments)
{
	char *folder, *library, *modules;
	int err = find_folder(&folder);

	*assignments = NULL;
	if (err)
		return err;
	if (strpbrk(folder, PRELOAD_SEPARATORS)) {
		err = log_error(
			-EINVAL,
			"LD_PRELOAD cannot name a file in '%s'; move tideline to a path without spaces and colons",
			folder);
		free(folder);
		return err;
	}
	library = xasprintf("%s/" HOOK_FILE_NAME, folder);
	modules = xasprintf("%s/python", folder);
	arrput(*assignments,
	       with_item("LD_PRELOAD", PRELOAD_SEPARATORS, library, is_same_or_empty));
	inject(assignments, HOOK_MSTX_VARIABLE, library,
	       "only calls through libms_tools_ext.so will be seen");
	inject(assignments, HOOK_NVTX_VARIABLE, library, "NVTX ranges will not be seen");
	arrput(*assignments, with_item("PYTHONPATH", ":", modules, is_same));
	/* Else a program built with ASan refuses any preload. This one replaces no function. */
	arrput(*assignments,
	       with_item("ASAN_OPTIONS", ":", "verify_asan_link_order=0", is_same_or_empty));
	free(modules);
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

bool hook_env_is_other_tool(const char *value)
{
	const char *slash = value ? strrchr(value, '/') : NULL;

	return value && *value && strcmp(slash ? slash + 1 : value, HOOK_FILE_NAME) != 0;
}

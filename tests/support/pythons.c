#include "tests/support/pythons.h"

#include <glob.h>
#include <unistd.h>

#include "tests/support/child.h"

static void consider(struct python **pythons, const char *path, bool supported)
{
	const char *answer = output_of(ARGS(
		path, "-c",
		"import sys, sysconfig as c; print(sys.version_info[1], int(c.get_config_var('Py_GIL_DISABLED') or 0), c.get_path('include'), end='')"));
	struct python python = { .path = scope_printf("%s", path) };
	char *rest;

	python.minor = strtol(answer, &rest, 10);
	python.is_free_threaded = strtol(rest, &rest, 10);
	python.headers = rest + 1;
	if (supported == (python.minor >= 9 && python.minor <= 13 && !python.is_free_threaded))
		arrput(*pythons, python);
}

static void free_array(void *array)
{
	arrfree(array);
}

struct python *pythons_find(bool supported)
{
	const char *folder = getenv("TEST_PYTHONS");
	struct python *pythons = NULL;
	glob_t found;

	if (in_guest() && access(DEBIAN_PYTHON, X_OK))
		skip_because("the guest has no Python");
	consider(&pythons, DEBIAN_PYTHON, supported);
	if (folder) {
		if (glob(scope_printf("%s/*/bin/python3", folder), 0, NULL, &found))
			fail_with("there is no %s/*/bin/python3", folder);
		for (size_t i = 0; i < found.gl_pathc; i++)
			consider(&pythons, found.gl_pathv[i], supported);
		globfree(&found);
	}
	scope_defer(free_array, pythons);
	return pythons;
}

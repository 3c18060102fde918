/*
 * One libFuzzer program for every target, as linking is the slow part.
 *
 *	fuzz --target=NAME --seeds=DIR		writes the target's seeds
 *	fuzz --target=NAME [libFuzzer's arguments]
 */
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static const struct target *const targets[] = {
	&capture_target, &marks_target,	   &mstx_target,     &maps_target,
	&unwind_target,	 &prologue_target, &requests_target, &small_target,
};

static const struct target *target;
static const char *seed_folder;
static int report_fd; /* libFuzzer may close stderr, to silence the logger */

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_fail(const char *file, int line, const char *what, const char *detail)
{
	dprintf(report_fd, "%s:%d: ERROR: not so: %s\n%.300s\n", file, line, what, detail);
	abort();
}

FILE *seed_create(void)
{
	static int count;
	char *path = xasprintf("%s/seed-%d", seed_folder, ++count);
	FILE *seed = fopen(path, "we");

	require(seed);
	free(path);
	return seed;
}

static const char *option(char **argv, const char *name)
{
	for (; *argv; argv++)
		if (!strncmp(*argv, name, strlen(name)))
			return *argv + strlen(name);
	return NULL;
}

int LLVMFuzzerInitialize(const int *argc __attribute__((unused)), char ***argv)
{
	const char *name = option(*argv, "--target=") ?: "";

	report_fd = dup(STDERR_FILENO);
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (!strcmp(targets[i]->name, name))
			target = targets[i];
	if (!target) {
		fputs("--target takes one of:", stderr);
		for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
			fprintf(stderr, " %s", targets[i]->name);
		fputs("\n", stderr);
		exit(2);
	}
	seed_folder = option(*argv, "--seeds=");
	if (seed_folder) {
		target->write_seeds();
		exit(0);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target->run((struct input){ data, size });
	return 0;
}

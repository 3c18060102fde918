#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/spelling.h"
#include "base/version.h"
#include "cli/command.h"

/* The linker's bounds of the section that COMMAND() fills. */
extern const struct command __start_commands[] __attribute__((weak));
extern const struct command __stop_commands[] __attribute__((weak));

static void print_usage(FILE *out)
{
	fputs("Usage: tideline COMMAND [OPTION...]\n"
	      "Trace the memory, marks and block I/O of a running process.\n\n",
	      out);
	for (const struct command *c = __start_commands; c < __stop_commands; c++)
		fprintf(out, "  %-10s %s\n", c->name, c->summary);
	fputs("\n'tideline COMMAND --help' shows a command's options and examples.\n", out);
}

static int refuse_command(const char *typed)
{
	struct spelling spelling = { .typed = typed, .length = strlen(typed) };

	for (const struct command *c = __start_commands; c < __stop_commands; c++)
		spelling_consider(&spelling, c->name);
	spelling_consider(&spelling, "--help");
	spelling_consider(&spelling, "--version");
	if (spelling.guess)
		log_error(-EINVAL, "there is no command '%s'; did you mean '%s'?", typed,
			  spelling.guess);
	else
		log_error(-EINVAL, "there is no command '%s'; 'tideline --help' lists them", typed);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	char title[64];

	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_usage(stdout);
		return 0;
	}
	if (!strcmp(argv[0], "--version")) {
		puts("tideline " TIDELINE_VERSION);
		return 0;
	}
	for (const struct command *c = __start_commands; c < __stop_commands; c++) {
		if (strcmp(argv[0], c->name) != 0)
			continue;
		snprintf(title, sizeof(title), "tideline %s", c->name);
		argv[0] = title;
		return c->run(argc, argv);
	}
	return refuse_command(argv[0]);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout)) {
		log_errno("cannot write to standard output");
		return status ?: EXIT_FAILED;
	}
	return status;
}

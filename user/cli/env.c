#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "cli/command.h"
#include "target/hook_env.h"

/* As shells report a command that they cannot run. */
#define EXIT_NOT_RUNNABLE 126
#define EXIT_NOT_FOUND	  127

struct format {
	const char *name;
	const char *prefix;
	const char *quote;
	const char *special; /* characters that go between the next two */
	const char *before;
	const char *after;
};

static const struct format formats[] = {
	{ "shell", "export ", "'", "'", "'\\", "'" },
	{ "systemd", "", "\"", "\"\\$`", "\\", "" },
	{ "docker", "", "", "", "", "" },
};

struct options {
	const struct format *format;
	char **command;
};

static const struct argp_option option_table[] = {
	{ NULL, 0, NULL, 0, "Output:", 1 },
	{ "format", 'f', "FORMAT", 0,
	  "shell, for eval (the default); systemd, for EnvironmentFile=; or docker, for --env-file",
	  0 },
	{ 0 },
};

static const char description[] =
	"Print the variables that load the hook library into a program, or run COMMAND with them.\v"
	"The hook makes torch_npu, MindSpore and ATB report their pools, and receives MSTX and NVTX "
	"ranges. It is dormant until a tracer attaches, and keeps each pool's live blocks for that "
	"moment. Your own LD_PRELOAD and PYTHONPATH are kept. With the hook loaded, MindSpore "
	"switches to its debugging memory pool.\n\n"
	"Examples:\n"
	"  tideline env -- python3 train.py      then: sudo tideline record -p PID\n"
	"  eval \"$(tideline env)\"                for all that this shell starts\n"
	"  tideline env -f systemd > train.env   for a service";

/* NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature */
static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case 'f':
		for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
			options->format = &formats[i];
			if (!strcmp(arg, formats[i].name))
				return 0;
		}
		argp_error(state, "--format takes shell, systemd or docker, not '%s'", arg);
		return 0;
	case ARGP_KEY_ARG:
		if (options->format)
			argp_error(state,
				   "--format is for printing; leave it out to run a command");
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void print_assignment(const struct format *format, const char *assignment)
{
	const char *value = strchr(assignment, '=') + 1;

	printf("%s%.*s%s", format->prefix, (int)(value - assignment), assignment, format->quote);
	for (; *value; value++) {
		bool special = strchr(format->special, *value);

		printf("%s%c%s", special ? format->before : "", *value,
		       special ? format->after : "");
	}
	puts(format->quote);
}

static int print_assignments(const struct format *format, char **assignments)
{
	array_for_each(assignment, assignments) {
		if (!*format->quote && strchr(*assignment, '\n')) {
			log_error(-EINVAL, "a %s file cannot hold the line break in %s; remove it",
				  format->name, *assignment);
			return EXIT_FAILED;
		}
	}
	array_for_each(assignment, assignments)
		print_assignment(format, *assignment);
	return 0;
}

static int run_command(char **command, char **assignments)
{
	array_for_each(assignment, assignments)
		putenv(*assignment);
	execvp(command[0], command);
	return log_errno("cannot run '%s'", command[0]) == -ENOENT ? EXIT_NOT_FOUND
								   : EXIT_NOT_RUNNABLE;
}

static int run(int argc, char **argv)
{
	const struct argp argp = { option_table, parse_option, "[-- COMMAND...]",
				   .doc = description };
	struct options options = {};
	char **assignments;
	int status;

	command_parse(&argp, argc, argv, &options);
	if (hook_env_variables(&assignments))
		return EXIT_FAILED;
	if (options.command)
		return run_command(options.command, assignments);
	status = print_assignments(options.format ?: &formats[0], assignments);
	hook_env_free(assignments);
	return status;
}

COMMAND("env", "Start a service with the hook library dormant, for a later attach", run);

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "cli/command.h"
#include "cli/target_options.h"
#include "target/env_file.h"
#include "target/hook_env.h"

/* As shells report a command that they cannot run. */
#define EXIT_NOT_RUNNABLE 126
#define EXIT_NOT_FOUND	  127

#define KEY_SAMPLE 0x100

struct options {
	const struct env_format *format;
	struct sample_option sample;
	char **command;
};

static const struct argp_option option_table[] = {
	{ .doc = "What to load:", .group = 1 },
	{ "sample", KEY_SAMPLE, "BYTES|off",
	  .doc = "Also the sampler, which makes heap profiling cheap enough to leave on. It picks one block in about BYTES of allocation, such as 512k (default off)" },
	{ .doc = "Output:", .group = 2 },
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
	"  tideline env --sample 512k -- ./app   then: sudo tideline serve -p PID\n"
	"  eval \"$(tideline env)\"                for all that this shell starts\n"
	"  tideline env -f systemd > train.env   for a service";

/* NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature */
static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case 'f':
		options->format = &env_formats[command_choice(state, "--format", arg, env_formats)];
		return 0;
	case KEY_SAMPLE:
		options->sample = target_options_sample(state, arg);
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
	int err;

	command_parse(&argp, argc, argv, &options);
	err = hook_env_variables(&assignments);
	if (!err && options.sample.period)
		err = hook_env_add_sampler(&assignments, options.sample.period);
	if (!err && options.command)
		return run_command(options.command, assignments);
	err = err ?: env_file_print(options.format ?: &env_formats[0], assignments, stdout);
	hook_env_free(assignments);
	return exit_status_of(err);
}

COMMAND("env", "Start a service with the hook or the sampler dormant, for a later attach", run);

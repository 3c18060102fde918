#include "cli/command.h"
#include "cli/target_options.h"
#include "record/checkup.h"

static error_t pass_to_child(int key, char *arg __attribute__((unused)), struct argp_state *state)
{
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->input;
	return ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
	.args_doc = "\n-p PID\n-- COMMAND...",
	.doc = "Say what this kernel and these privileges allow, what would be probed in a target, and how to fix what is missing. Exits with 1 if `record` would fail."
	       "\vExamples:\n"
	       "  sudo tideline check\n"
	       "  sudo tideline check -p $(pidof redis-server)",
	.children = (const struct argp_child[]){ { .argp = &target_options_argp }, { 0 } },
	.parser = pass_to_child,
};

static int run(int argc, char **argv)
{
	struct session_options options = { 0 };
	bool works;

	command_parse(&argp, argc, argv, &options);
	works = checkup_print(&options, stdout);
	target_options_release(&options);
	return works ? 0 : EXIT_FAILED;
}

COMMAND("check", "Say what this kernel, these privileges and a target allow", run);

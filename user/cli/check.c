#include "cli/command.h"
#include "cli/target_options.h"
#include "record/checkup.h"

static const struct argp argp = {
	.args_doc = "\n-p PID\n-- COMMAND...",
	.doc = "Say what this kernel and these privileges allow, what would be probed in a target, and how to fix what is missing. Exits with 1 if `record` would fail."
	       "\vExamples:\n"
	       "  sudo tideline check\n"
	       "  sudo tideline check -p $(pidof redis-server)",
};

static int run(int argc, char **argv)
{
	struct session_options options = { 0 };
	bool works;

	command_parse(&argp, argc, argv, NULL, { &target_options_argp, &options });
	works = checkup_print(&options, stdout);
	target_options_release(&options);
	return works ? 0 : EXIT_FAILED;
}

COMMAND("check", "Say what this kernel, these privileges and a target allow", run);

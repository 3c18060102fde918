#include <string.h>

#include "base/out_file.h"
#include "cli/command.h"
#include "cli/target_options.h"
#include "record/recorder.h"

enum option_key {
	KEY_FORCE = 0x100,
	KEY_DURATION,
};

static const struct argp_option option_table[] = {
	{ .doc = "Recording:", .group = 3 },
	{ "output", 'o', "FILE",
	  .doc = "Write the capture here (default: tideline-DATE-TIME.tide)" },
	{ "force", KEY_FORCE, .doc = "Replace FILE if it exists" },
	{ "duration", KEY_DURATION, "TIME",
	  .doc = "Stop after this long (default: at Ctrl-C, or when the last target exits)" },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct recorder_options *options = state->input;

	switch (key) {
	case 'o':
		if (!strcmp(arg, "-"))
			argp_error(state, "-o takes a file; for standard output, give /dev/stdout");
		options->path = arg;
		break;
	case KEY_FORCE:
		options->replace = true;
		break;
	case KEY_DURATION:
		options->session.duration_ns = command_duration_from(state, "--duration", arg, 1);
		break;
	case ARGP_KEY_END:
		target_options_require(state, &options->session);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	option_table,
	parse_option,
	"-p PID\n-- COMMAND...",
	.doc = "Capture memory, marks and block I/O, and end with a summary on stderr."
	       "\vExamples:\n"
	       "  sudo tideline record -p $(pidof redis-server) --duration 30s\n"
	       "  sudo tideline record -o train.tide --level pools -- python3 train.py\n"
	       "  sudo tideline record --sample 512k -- ./server\n"
	       "  sudo tideline record --alloc arena_get:size=2 --free arena_put:address=2 -p 42",
};

static int run(int argc, char **argv)
{
	char *default_path = out_file_new_name("tide");
	struct recorder_options options = { .path = default_path };
	int command_status = 0, err;

	command_parse(&argp, argc, argv, &options, { &target_options_argp, &options.session });
	err = recorder_run(&options, &command_status);
	target_options_release(&options.session);
	free(default_path);
	return command_status ?: exit_status_of(err);
}

COMMAND("record", "Capture a process's memory, marks and block I/O", run);

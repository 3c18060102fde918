#include "cli/name_options.h"

#include "base/containers.h"

enum option_key {
	KEY_DEBUG_DIR = 0x300,
	KEY_DEBUGINFOD,
};

static const struct argp_option option_table[] = {
	{ .doc = "Names for stripped programs:", .group = 8 },
	{ "debug-dir", KEY_DEBUG_DIR, "DIR",
	  .doc = "Look here, at any depth, for debug files or unstripped builds; may be repeated" },
	{ "debuginfod", KEY_DEBUGINFOD,
	  .doc = "Ask the servers in DEBUGINFOD_URLS (default: nothing is fetched)" },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct late_names_options *options = state->input;

	if (key == KEY_DEBUG_DIR)
		arrput(options->directories, arg);
	else if (key == KEY_DEBUGINFOD)
		options->debuginfod = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp name_options_argp = { .options = option_table, .parser = parse_option };

#include "cli/request_options.h"

#include "cli/command.h"
#include "requests/cell.h"
#include "requests/filter.h"
#include "requests/source.h"

enum {
	OPTION_ENCODING = 0x600,
	OPTION_TIMEZONE,
	OPTION_STEPS,
	OPTION_FROM,
	OPTION_TO,
	OPTION_INSTANCE,
	OPTION_TRAJECTORY,
	OPTION_SLOWEST,
};

static const struct argp_option option_table[] = {
	{ .doc = "Reading request statistics:", .group = 10 },
	{ "steps", OPTION_STEPS, "DIR",
	  .doc = "Also read the worker files, workbooks and scheduler dumps in DIR" },
	{ "encoding", OPTION_ENCODING, "NAME",
	  .doc = "Of the CSV files, such as gbk or utf-16 (default: utf-8)" },
	{ "timezone", OPTION_TIMEZONE, "ZONE",
	  .doc = "Of date text, such as Asia/Shanghai or +08:00 (default: this machine's)" },
	{ .doc = "Choosing requests (default: all):", .group = 11 },
	{ "from", OPTION_FROM, "TIME",
	  .doc = "Those under way after TIME: 12.5s into the run, Unix seconds, or '2025-12-10 11:58:21'" },
	{ "to", OPTION_TO, "TIME", .doc = "Those under way before TIME" },
	{ "instance", OPTION_INSTANCE, "ADDRESS",
	  .doc = "Those of an address, or of a host; may be repeated" },
	{ "trajectory", OPTION_TRAJECTORY, "APP_ID",
	  .doc = "Those of an app_id, its leading number or its track's name; may be repeated" },
	{ "slowest", OPTION_SLOWEST, "N", .doc = "The N longest of those that remain" },
	{ 0 },
};

static const char *checked_time(const struct argp_state *state, const char *option,
				const char *text)
{
	int64_t time_us;

	if (!filter_parse_time(text, 0, &time_us))
		argp_error(
			state,
			"%s takes a time such as 12.5s, 1765339101.4 or '2025-12-10 11:58:21', not '%s'",
			option, text);
	return text;
}

static const char *checked_zone(const struct argp_state *state, const char *text)
{
	char *variable = cell_zone_variable(text);

	if (!variable)
		argp_error(
			state,
			"--timezone takes UTC, an offset such as +08:00, or a name from tzdata such as Asia/Shanghai, not '%s'",
			text);
	free(variable);
	return text;
}

static bool has_any_option(const struct request_options *options)
{
	return options->step_paths || options->encoding || options->timezone || options->from ||
	       options->to || options->instances || options->trajectories || options->slowest;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature */
static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request_options *options = state->input;

	switch (key) {
	case OPTION_STEPS:
		arrput(options->step_paths, arg);
		break;
	case OPTION_ENCODING:
		if (!*arg || !source_knows_encoding(arg))
			argp_error(state, "--encoding takes a name that `iconv -l` lists, not '%s'",
				   arg);
		options->encoding = arg;
		break;
	case OPTION_TIMEZONE:
		options->timezone = checked_zone(state, arg);
		break;
	case OPTION_FROM:
		options->from = checked_time(state, "--from", arg);
		break;
	case OPTION_TO:
		options->to = checked_time(state, "--to", arg);
		break;
	case OPTION_INSTANCE:
		arrput(options->instances, arg);
		break;
	case OPTION_TRAJECTORY:
		arrput(options->trajectories, arg);
		break;
	case OPTION_SLOWEST:
		options->slowest = command_count(state, "--slowest", arg, 1, UINT32_MAX);
		break;
	case ARGP_KEY_SUCCESS:
		if (!options->paths && has_any_option(options))
			argp_error(
				state,
				"the options for reading and choosing requests need --requests DIR; they do not apply to a capture");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp request_options_argp = { .options = option_table, .parser = parse_option };

void request_options_release(struct request_options *options)
{
	arrfree(options->paths);
	arrfree(options->step_paths);
	arrfree(options->instances);
	arrfree(options->trajectories);
}

#include "cli/command.h"
#include "cli/target_options.h"
#include "top/top.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)

enum option_key {
	KEY_INTERVAL = 0x100,
	KEY_SORT,
	KEY_TOP,
	KEY_DURATION,
};

static const struct argp_option option_table[] = {
	{ .doc = "Showing:", .group = 3 },
	{ "interval", KEY_INTERVAL, "TIME", .doc = "Refresh this often (default 1s)" },
	{ "sort", KEY_SORT, "BY", .doc = "Order sites by live (the default), growth or rate" },
	{ "top", KEY_TOP, "N", .doc = "Sites of each pool in a plain snapshot (default 5)" },
	{ "duration", KEY_DURATION, "TIME",
	  .doc = "Stop after this long (default: at q or Ctrl-C)" },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct top_options *options = state->input;

	switch (key) {
	case KEY_INTERVAL:
		options->interval_ns =
			command_duration_from(state, "--interval", arg, MIN_INTERVAL_NS);
		break;
	case KEY_SORT:
		options->order = command_choice(state, "--sort", arg, site_order_names);
		break;
	case KEY_TOP:
		options->plain_sites = command_count(state, "--top", arg, 1, SNAPSHOT_SITES);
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
	.doc = "Watch pools, the sites that hold or leak most, and disk latency, live. Press ? for the keys. Where the output is no terminal, print a plain snapshot at each interval."
	       "\vExamples:\n"
	       "  sudo tideline top -p $(pidof redis-server)\n"
	       "  sudo tideline top --sort growth -- python3 train.py\n"
	       "  sudo tideline top -p 42 --interval 10s --duration 1h > memory.log",
};

static int run(int argc, char **argv)
{
	struct top_options options = {
		.interval_ns = NS_PER_SEC,
		.plain_sites = 5,
	};
	int command_status = 0, err;

	command_parse(&argp, argc, argv, &options, { &target_options_argp, &options.session });
	options.session.tracer.measures_overhead = true;
	err = top_run(&options, &command_status);
	target_options_release(&options.session);
	return command_status ?: exit_status_of(err);
}

COMMAND("top", "Watch a process's memory, live", run);

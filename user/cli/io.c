#include "base/containers.h"
#include "cli/command.h"
#include "io/io_monitor.h"

enum long_option {
	OPTION_BY = 256,
	OPTION_DURATION,
	OPTION_HEAT_MAP,
	OPTION_SIZES,
	OPTION_SLOW,
};

static const struct argp_option io_options[] = {
	{ .doc = "What to watch (default: every request of every disk):", .group = 1 },
	{ "disk", 'd', "DISK", 0,
	  "Only this disk, partition or volume, or the one under this file or directory; "
	  "may be repeated",
	  0 },
	{ "cgroup", 'c', "CGROUP", 0, "Only the requests of this cgroup and those below it", 0 },
	{ "pid", 'p', "PID,...", 0, "Only the requests of these processes, until they exit", 0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "Stop after this long (default: at Ctrl-C)", 0 },

	{ .doc = "What to show (default: device time, by device and operation):", .group = 2 },
	{ "by", OPTION_BY, "OWNER", 0, "Add a breakdown by 'process' or by 'cgroup'", 0 },
	{ "flags", 'F', NULL, 0, "Tell requests apart by their flags: sync, meta, readahead...",
	  0 },
	{ "queued", 'Q', NULL, 0, "Draw queue and device time together", 0 },
	{ "sizes", OPTION_SIZES, NULL, 0, "Draw request sizes too", 0 },
	{ "slow", OPTION_SLOW, "TIME", 0,
	  "List each request whose queue and device time come to this, with its owner", 0 },
	{ "disks", 'D', NULL, 0, "As in biolatency; disks are always apart", 0 },
	{ "extension", 'e', NULL, 0, "As in biolatency; the mean is always shown", 0 },

	{ .doc = "Output (default: text):", .group = 3 },
	{ "heatmap", OPTION_HEAT_MAP, NULL, 0,
	  "Latency over time, a line per interval (default interval: 1s)", 0 },
	{ "json", 'j', NULL, 0, "One line of JSON per interval", 0 },
	{ "milliseconds", 'm', NULL, 0, "Times in milliseconds, and one bar for all below", 0 },
	{ "timestamp", 'T', NULL, 0, "Print the time of day before each interval", 0 },
	{ 0 },
};

static const char io_help[] =
	"Show the latency of block I/O: every INTERVAL (seconds, or with a unit), COUNT times, or "
	"without them once, at Ctrl-C. Needs root.\v"
	"Examples:\n"
	"  tideline io 10 1                      is it the disk? ten seconds of all I/O\n"
	"  tideline io -d /var/lib/mysql -Q 5    the device under a directory\n"
	"  tideline io --by process --slow 10ms  who waits, and for what\n"
	"  tideline io --heatmap -d nvme0n1      latency over time\n"
	"  tideline io -j 1 >io.jsonl            for other programs";

static uint64_t parse_time(const struct argp_state *state, const char *what, const char *text,
			   uint64_t least_ns)
{
	uint64_t ns = command_duration(state, what, text);

	if (ns < least_ns || ns > IO_MONITOR_LONGEST_NS)
		argp_error(state, "%s must be from %s to ten years, not '%s'", what,
			   units_duration(least_ns).text, text);
	return ns;
}

static void parse_operand(const struct argp_state *state, const char *text)
{
	struct io_monitor_options *options = state->input;

	if (state->arg_num == 0)
		options->interval_ns = parse_time(state, "INTERVAL", text, 100 * NS_PER_MS);
	else if (state->arg_num == 1)
		options->count = command_count(state, "COUNT", text, 1, UINT32_MAX);
	else
		argp_error(state, "'%s' is one operand too many", text);
}

static void set_format(const struct argp_state *state, enum io_format format)
{
	struct io_monitor_options *options = state->input;

	if (options->format != IO_FORMAT_TEXT && options->format != format)
		argp_error(state, "choose one of --json and --heatmap");
	options->format = format;
}

static enum block_grouping parse_grouping(const struct argp_state *state, const char *text)
{
	static const char *const owners[] = { "process", "cgroup" };

	return command_choice(state, "--by", text, owners) ? BLOCK_BY_CGROUP : BLOCK_BY_PROCESS;
}

static error_t parse_io(int key, char *arg, struct argp_state *state)
{
	struct io_monitor_options *options = state->input;

	switch (key) {
	case 'd':
		arrput(options->disks, arg);
		break;
	case 'c':
		options->cgroup = arg;
		break;
	case 'p':
		command_pids(state, "--pid", arg, &options->pids);
		break;
	case OPTION_DURATION:
		options->duration_ns = parse_time(state, "--duration", arg, NS_PER_MS);
		break;
	case OPTION_BY:
		options->grouping = parse_grouping(state, arg);
		break;
	case 'F':
		options->by_flags = true;
		break;
	case 'Q':
		options->style.with_queue = true;
		break;
	case OPTION_SIZES:
		options->style.sizes = true;
		break;
	case OPTION_SLOW:
		options->slow_ns = parse_time(state, "--slow", arg, 1);
		break;
	case 'D':
	case 'e':
		break;
	case OPTION_HEAT_MAP:
		set_format(state, IO_FORMAT_HEAT_MAP);
		options->interval_ns = options->interval_ns ?: NS_PER_SEC;
		break;
	case 'j':
		set_format(state, IO_FORMAT_JSON);
		break;
	case 'm':
		options->style.milliseconds = true;
		break;
	case 'T':
		options->timestamps = true;
		break;
	case ARGP_KEY_ARG:
		parse_operand(state, arg);
		break;
	case ARGP_KEY_END:
		if (options->style.sizes && options->format == IO_FORMAT_HEAT_MAP)
			argp_error(state, "a heat map has no sizes: choose --heatmap or --sizes");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run_io(int argc, char **argv)
{
	static const struct argp argp = { io_options, parse_io, .args_doc = "[INTERVAL [COUNT]]",
					  .doc = io_help };
	struct io_monitor_options options = {};
	int err;

	command_parse(&argp, argc, argv, &options);
	err = io_monitor_run(&options);
	arrfree(options.disks);
	arrfree(options.pids);
	return exit_status_of(err);
}

COMMAND("io", "Show the latency of block I/O, live", run_io);

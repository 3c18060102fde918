#include "cli/command.h"
#include "cli/target_options.h"
#include "serve/metrics.h"
#include "serve/server.h"

enum option_key {
	KEY_LISTEN = 0x100,
	KEY_TOP,
	KEY_SYSCALLS,
	KEY_DURATION,
	KEY_DIR,
	KEY_DIR_SIZE,
	KEY_ROTATE,
	KEY_POOL_THRESHOLD,
	KEY_LATENCY_THRESHOLD,
};

static const struct argp_option option_table[] = {
	{ .doc = "Serving:", .group = 3 },
	{ "listen", KEY_LISTEN, "HOST:PORT",
	  .doc = "Answer here; :PORT is every IPv4 address (default 127.0.0.1:9477)" },
	{ "top", KEY_TOP, "N", .doc = "Sites of each pool that get metrics (default 10)" },
	{ "syscalls", KEY_SYSCALLS,
	  .doc = "Also trace mmap, with tracepoints that slow every system call of the host a little" },
	{ "duration", KEY_DURATION, "TIME", .doc = "Stop after this long (default: at SIGTERM)" },
	{ .doc = "Flight recorder:", .group = 5 },
	{ "dir", KEY_DIR, "DIR",
	  .doc = "Keep rolling captures here. One is set aside on an OOM kill, a failed device allocation, a threshold or SIGUSR1" },
	{ "dir-size", KEY_DIR_SIZE, "BYTES", .doc = "The most that they take (default 1GiB)" },
	{ "rotate", KEY_ROTATE, "TIME",
	  .doc = "Begin a new file, and the report's peaks, ranges and I/O, this often (default 10m)" },
	{ "pool-threshold", KEY_POOL_THRESHOLD, "BYTES",
	  .doc = "Set one aside when a pool's live bytes reach this" },
	{ "latency-threshold", KEY_LATENCY_THRESHOLD, "TIME",
	  .doc = "Set one aside when a block request takes this long" },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct server_options *options = state->input;
	struct keeper_options *keeper = &options->keeper;

	switch (key) {
	case KEY_LISTEN:
		if (http_parse_address(arg, &options->address))
			argp_error(state,
				   "--listen takes HOST:PORT, [IPV6]:PORT or :PORT, not '%s'", arg);
		break;
	case KEY_TOP:
		options->sites_per_pool = command_count(state, "--top", arg, 0, METRICS_MAX_SITES);
		break;
	case KEY_SYSCALLS:
		options->session.no_syscall_tracepoints = false;
		break;
	case KEY_DURATION:
		options->session.duration_ns = command_duration_from(state, "--duration", arg, 1);
		break;
	case KEY_DIR:
		keeper->directory = arg;
		break;
	case KEY_DIR_SIZE:
		keeper->directory_bytes =
			command_bytes_from(state, "--dir-size", arg, FLIGHT_MIN_BYTES);
		break;
	case KEY_ROTATE:
		keeper->period_ns = command_duration_from(state, "--rotate", arg, NS_PER_SEC);
		break;
	case KEY_POOL_THRESHOLD:
		keeper->pool_threshold_bytes =
			command_bytes_from(state, "--pool-threshold", arg, 1);
		break;
	case KEY_LATENCY_THRESHOLD:
		keeper->latency_threshold_ns =
			command_duration_from(state, "--latency-threshold", arg, 1);
		break;
	case ARGP_KEY_END:
		if (!keeper->directory &&
		    (keeper->directory_bytes || keeper->pool_threshold_bytes ||
		     keeper->latency_threshold_ns))
			argp_error(state, "--dir-size and the thresholds need --dir");
		keeper->directory_bytes = keeper->directory_bytes ?: GIB;
		/* A PID or a command that has ended will not come back. */
		options->session.waits = !options->session.pids && !options->session.command;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	option_table,
	parse_option,
	"[TARGET]",
	.doc = "Trace for days, and answer GET /metrics, /healthz, /report.json, /debug/pprof/heap and / "
	       "(the report). It waits for a target and outlives its restarts; with none, it watches the "
	       "host's block I/O. --max-overhead is 2% unless given."
	       "\vExamples:\n"
	       "  sudo tideline serve --name 'vllm serve' --dir /var/lib/tideline\n"
	       "  tideline serve --pod --listen :9477 --dir /captures --pool-threshold 60GiB\n"
	       "  sudo tideline serve --dir /var/lib/tideline --latency-threshold 2s",
};

static int run(int argc, char **argv)
{
	struct server_options options = {
		.session = { .no_syscall_tracepoints = true, .max_overhead = { true, 0.02 } },
		.keeper.period_ns = 600 * NS_PER_SEC,
		.address = { "127.0.0.1", 9477 },
		.sites_per_pool = 10,
	};
	int command_status = 0, err;

	command_parse(&argp, argc, argv, &options, { &target_options_argp, &options.session });
	err = server_run(&options, &command_status);
	target_options_release(&options.session);
	return command_status ?: exit_status_of(err);
}

COMMAND("serve", "Run beside a service: metrics, profiles and rolling captures", run);

#include "cli/filter_options.h"

#include "base/containers.h"
#include "cli/command.h"

enum {
	OPTION_POOL = 256,
	OPTION_FUNCTION,
	OPTION_SUPPRESSIONS,
	OPTION_MIN_SIZE,
	OPTION_MAX_SIZE,
	OPTION_MIN_AGE,
	OPTION_MAX_AGE,
	OPTION_FROM,
	OPTION_TO,
};

static const struct argp_option option_table[] = {
	{ .doc = "Filters (default: none; each of the first four may be repeated):", .group = 5 },
	{ "pid", 'p', "PID[,PID...]", 0, "Only these processes", 0 },
	{ "pool", OPTION_POOL, "NAME", 0, "Only this pool, such as heap or torch", 0 },
	{ "function", OPTION_FUNCTION, "PATTERN", 0,
	  "Only sites with such a function in their stack; * ^ and $ are special", 0 },
	{ "suppressions", OPTION_SUPPRESSIONS, "FILE", 0,
	  "Leave out sites with a function, file or library that a line of FILE matches", 0 },
	{ .doc = "Filters on live blocks (default: none):", .group = 6 },
	{ "min-size", OPTION_MIN_SIZE, "BYTES", 0, "At least this large", 0 },
	{ "max-size", OPTION_MAX_SIZE, "BYTES", 0, "At most this large", 0 },
	{ "min-age", OPTION_MIN_AGE, "TIME", 0, "At least this old", 0 },
	{ "max-age", OPTION_MAX_AGE, "TIME", 0, "At most this old", 0 },
	{ "from", OPTION_FROM, "TIME", 0, "Allocated at this time into the capture, or later", 0 },
	{ "to", OPTION_TO, "TIME", 0, "Allocated at this time, or earlier", 0 },
	{ 0 },
};

static void set_max(struct bounds *bounds, uint64_t max)
{
	bounds->max = max;
	bounds->has_max = true;
}

static void check_order(const struct argp_state *state, const struct bounds *bounds,
			const char *min, const char *max)
{
	if (bounds->has_max && bounds->min > bounds->max)
		argp_error(state, "%s is more than %s, so no block can match", min, max);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct memory_filter *filter = state->input;

	switch (key) {
	case 'p':
		command_pids(state, "--pid", arg, &filter->pids);
		break;
	case OPTION_POOL:
		arrput(filter->pools, arg);
		break;
	case OPTION_FUNCTION:
		if (!*arg)
			argp_error(state, "--function takes a function's name, or a part of it");
		patterns_add(&filter->functions, arg);
		break;
	case OPTION_SUPPRESSIONS:
		if (patterns_read(&filter->suppressions, arg))
			exit(EXIT_FAILED);
		break;
	case OPTION_MIN_SIZE:
		filter->size.min = command_bytes(state, "--min-size", arg);
		break;
	case OPTION_MAX_SIZE:
		set_max(&filter->size, command_bytes(state, "--max-size", arg));
		break;
	case OPTION_MIN_AGE:
		filter->age_ns.min = command_duration(state, "--min-age", arg);
		break;
	case OPTION_MAX_AGE:
		set_max(&filter->age_ns, command_duration(state, "--max-age", arg));
		break;
	case OPTION_FROM:
		filter->time_ns.min = command_duration(state, "--from", arg);
		break;
	case OPTION_TO:
		set_max(&filter->time_ns, command_duration(state, "--to", arg));
		break;
	case ARGP_KEY_END:
		check_order(state, &filter->size, "--min-size", "--max-size");
		check_order(state, &filter->age_ns, "--min-age", "--max-age");
		check_order(state, &filter->time_ns, "--from", "--to");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp filter_options_argp = { .options = option_table, .parser = parse_option };

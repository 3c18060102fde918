#include "cli/target_options.h"

#include <string.h>

#include "base/containers.h"
#include "base/units.h"
#include "bpf/sampler_abi.h"
#include "cli/command.h"
#include "trace/custom_rows.h"

#define MIN_RING_SIZE (64 * KIB)
#define MAX_RING_SIZE GIB
#define MIN_MEMORY    (32 * MIB)

enum option_key {
	KEY_USER = 0x200,
	KEY_NAME,
	KEY_CONTAINER,
	KEY_CGROUP,
	KEY_POD,
	KEY_MAX_MEMORY,
	KEY_NO_CHILDREN,
	KEY_NO_HOOK,
	KEY_LEVEL,
	KEY_SAMPLE,
	KEY_MAX_OVERHEAD,
	KEY_ALLOC,
	KEY_FREE,
	KEY_RING_SIZE,
	KEY_RING_SHARDS,
	KEY_MAX_STACKS,
	KEY_ATTACH,
	KEY_NO_RETURN_PROBES,
};

static const struct argp_option option_table[] = {
	{ .doc = "Target (or -- COMMAND...):", .group = 1 },
	{ "pid", 'p', "PID[,PID...]", .doc = "Attach to running processes" },
	{ "name", KEY_NAME, "REGEX", .doc = "Those whose command line matches, as in pgrep -f" },
	{ "container", KEY_CONTAINER, "ID",
	  .doc = "Those of a Docker, containerd, CRI-O or Podman container" },
	{ "cgroup", KEY_CGROUP, "PATH", .doc = "Those in a cgroup or below it" },
	{ "pod", KEY_POD, .doc = "Every other process of this PID namespace" },
	{ "no-children", KEY_NO_CHILDREN, .doc = "Leave out the processes that a target starts" },
	{ "user", KEY_USER, "USER", .doc = "Run COMMAND as USER (default: whoever ran sudo)" },
	{ "no-hook", KEY_NO_HOOK,
	  .doc = "Do not load the hook library, which frameworks report their pools and marks to, into COMMAND" },
	{ .doc = "What to trace:", .group = 2 },
	{ "level", KEY_LEVEL, "LEVEL",
	  .doc = "heap: everything. pools: pools, marks and I/O, without malloc and mmap. pages: those, and who first touched each resident page (default: pools for a running process that has a device runtime or the hook loaded and no sampler, else heap)" },
	{ "sample", KEY_SAMPLE, "BYTES|off",
	  .doc = "Estimate the heap from one block in about BYTES of allocation, such as 512k, at almost no cost; 1 takes every block. A running process must have been started under `tideline env --sample` (default: sample such a process, else off)" },
	{ "max-overhead", KEY_MAX_OVERHEAD, "PERCENT|off",
	  .doc = "The share of any thread's time, over 30 s, that probes may take; a busier heap is traced in windows (default: 10 for a running process, 2 in serve, off for a COMMAND)" },
	{ "alloc", KEY_ALLOC, "FUNCTION[:KEY=VALUE,...]",
	  .doc = "An allocator of your own. size=N and count=N number its arguments (default size=1); out=N if it stores the address there and returns 0; address=N if it also releases one; pool=NAME (default custom); nothrow allows a much cheaper probe" },
	{ "free", KEY_FREE, "FUNCTION[:KEY=VALUE,...]",
	  .doc = "Its counterpart: address=N (default 1), pool=NAME" },
	{ .doc = "Tuning:", .group = 4 },
	{ "ring-size", KEY_RING_SIZE, "BYTES",
	  .doc = "Kernel buffer for events, a power of two (default 32MiB)" },
	{ "ring-shards", KEY_RING_SHARDS, "N",
	  .doc = "Rings that the CPUs are spread over, up to 32; they add at most --ring-size (default: one for every 8 CPUs)" },
	{ "max-stacks", KEY_MAX_STACKS, "N",
	  .doc = "Distinct stacks to keep; memory from any more is unattributed (default 1000000)" },
	{ "max-memory", KEY_MAX_MEMORY, "BYTES",
	  .doc = "tideline's own memory, rings aside; there it forgets the live heap blocks, or else stops (default 2GiB)" },
	{ "attach", KEY_ATTACH, "METHOD",
	  .doc = "auto: uprobe_multi where the kernel has it (the default). perf: perf events" },
	{ "no-return-probes", KEY_NO_RETURN_PROBES,
	  .doc = "Never replace a return address; probe each ret instruction, which is slower" },
	{ 0 },
};

static const char *const attach_methods[] = { "auto", "perf" };

static size_t parse_ring_size(const struct argp_state *state, const char *text)
{
	uint64_t size = command_bytes(state, "--ring-size", text);

	if (size < MIN_RING_SIZE || size > MAX_RING_SIZE || !powerof2(size))
		argp_error(state, "--ring-size takes a power of two from 64k to 1g, not '%s'",
			   text);
	return size;
}

static void parse_function(const struct argp_state *state, struct probe_table *table,
			   const char *text, bool allocates)
{
	char *problem = custom_rows_add(table, text, allocates);

	if (problem)
		argp_error(state, "%s '%s': %s", allocates ? "--alloc" : "--free", text, problem);
	free(problem);
}

static struct budget_option parse_budget(const struct argp_state *state, const char *text)
{
	char *end;
	double percent = strtod(text, &end);

	if (strcasecmp(text, "off") != 0 &&
	    (!(percent >= 0.1 && percent <= 100) || (*end && strcmp(end, "%") != 0)))
		argp_error(state,
			   "--max-overhead takes a percentage from 0.1 to 100, or off, not '%s'",
			   text);
	return (struct budget_option){ true, percent / 100 };
}

struct sample_option target_options_sample(const struct argp_state *state, const char *text)
{
	uint64_t period;

	if (!strcasecmp(text, "off"))
		return (struct sample_option){ .is_off = true };
	if (units_parse_bytes(text, &period) || !period || period > SAMPLER_MAX_PERIOD)
		argp_error(state,
			   "--sample takes a size from 1 to 1g, such as 512k, or off, not '%s'",
			   text);
	return (struct sample_option){ .period = period };
}

static int count_targets(const struct session_options *options)
{
	const struct finder_options *finder = &options->finder;

	return !!options->pids + !!options->command + !!finder->name + !!finder->container +
	       !!finder->cgroup + finder->pod;
}

static void check_combination(const struct argp_state *state, const struct session_options *options)
{
	if (count_targets(options) > 1)
		argp_error(
			state,
			"give only one of -p, --name, --container, --cgroup, --pod and a command");
	if (options->tracer.sample.period && options->level > TRACE_HEAP)
		argp_error(
			state,
			"--sample is of the heap, which --level %s leaves alone; give only one of them",
			trace_level_names[options->level]);
	if (options->user && !options->command)
		argp_error(state, "--user applies only to a command that is given after --");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct session_options *options = state->input;
	struct tracer_options *tracer = &options->tracer;

	switch (key) {
	case ARGP_KEY_INIT:
		*tracer = (struct tracer_options){ probe_table_new(), TRACER_RING_SIZE,
						   .max_stacks = TRACER_MAX_STACKS,
						   .max_memory = TRACER_MAX_MEMORY };
		break;
	case 'p':
		command_pids(state, "-p", arg, (uint32_t **)&options->pids);
		break;
	case KEY_NAME:
		options->finder.name = arg;
		break;
	case KEY_CONTAINER:
		options->finder.container = arg;
		break;
	case KEY_CGROUP:
		options->finder.cgroup = arg;
		break;
	case KEY_POD:
		options->finder.pod = true;
		break;
	case KEY_MAX_MEMORY:
		tracer->max_memory = command_bytes_from(state, "--max-memory", arg, MIN_MEMORY);
		break;
	case KEY_NO_CHILDREN:
		tracer->no_children = true;
		break;
	case KEY_USER:
		options->user = arg;
		break;
	case KEY_NO_HOOK:
		options->no_hook = true;
		break;
	case KEY_LEVEL:
		options->level = command_choice_among(state, "--level", arg, trace_level_names,
						      TRACE_PAGES + 1, sizeof(char *));
		break;
	case KEY_SAMPLE:
		tracer->sample = target_options_sample(state, arg);
		break;
	case KEY_MAX_OVERHEAD:
		options->max_overhead = parse_budget(state, arg);
		break;
	case KEY_ALLOC:
	case KEY_FREE:
		parse_function(state, tracer->table, arg, key == KEY_ALLOC);
		break;
	case KEY_RING_SIZE:
		tracer->ring_size = parse_ring_size(state, arg);
		break;
	case KEY_RING_SHARDS:
		tracer->ring_shards = command_count(state, "--ring-shards", arg, 1, MAX_SHARDS);
		break;
	case KEY_MAX_STACKS:
		tracer->max_stacks =
			command_count(state, "--max-stacks", arg, 1, 100 * TRACER_MAX_STACKS);
		break;
	case KEY_NO_RETURN_PROBES:
		tracer->no_return_probes = true;
		break;
	case KEY_ATTACH:
		tracer->force_perf_events = command_choice(state, "--attach", arg, attach_methods);
		break;
	case ARGP_KEY_ARG:
		if (!state->quoted)
			argp_error(
				state,
				"'%s' is no option: put -p before a PID, and -- before a command",
				arg);
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
		break;
	case ARGP_KEY_END:
		check_combination(state, options);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp target_options_argp = { .options = option_table, .parser = parse_option };

void target_options_require(const struct argp_state *state, const struct session_options *options)
{
	if (!count_targets(options))
		argp_error(state,
			   "name a target: -p PID, --name REGEX, --container ID, or -- COMMAND");
}

void target_options_release(struct session_options *options)
{
	probe_table_free(options->tracer.table);
	arrfree(options->pids);
}

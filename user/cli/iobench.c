#include <string.h>

#include "base/containers.h"
#include "base/stop_signals.h"
#include "base/units.h"
#include "cli/command.h"
#include "iobench/print.h"

#define DEFAULT_CHUNKS	  "1900000"
#define DEFAULT_PARALLELS "1,2,4,8,16,24"

enum {
	OPTION_MODEL = 256,
	OPTION_CHUNK,
	OPTION_PARALLEL,
	OPTION_SPLIT,
	OPTION_LEVEL_TIME,
	OPTION_BUFFERED,
	OPTION_ENGINE,
	OPTION_HUGE_PAGES,
	OPTION_MAX_MEMORY,
};

static const struct argp_option option_table[] = {
	{ .doc = "What to read:", .group = 1 },
	{ "model", OPTION_MODEL, "FILE", 0, "Another way to name FILE", 0 },
	{ "chunk", OPTION_CHUNK, "SIZE,...", 0, "Bytes in a read (default " DEFAULT_CHUNKS ")", 0 },
	{ "parallel", OPTION_PARALLEL, "N,...", 0,
	  "Readers at once, a level for each (default " DEFAULT_PARALLELS ")", 0 },
	{ "split", OPTION_SPLIT, "K", 0,
	  "Issue each chunk as K concurrent reads, and time the whole (default 1)", 0 },
	{ .doc = "For how long:", .group = 2 },
	{ "n", 'n', "N", 0, "Reads in a level (default: as many as fill --level-time, at least 64)",
	  0 },
	{ "level-time", OPTION_LEVEL_TIME, "TIME", 0, "Length of a level without --n (default 1s)",
	  0 },
	{ .doc = "How:", .group = 3 },
	{ "buffered", OPTION_BUFFERED, NULL, 0,
	  "Read through the page cache, evicting each range first (default: direct I/O)", 0 },
	{ "engine", OPTION_ENGINE, "NAME", 0, "threads (default) or io_uring", 0 },
	{ "huge-pages", OPTION_HUGE_PAGES, NULL, 0,
	  "Read into huge pages, which a device fills in fewer pieces (default: ordinary memory)",
	  0 },
	{ "max-memory", OPTION_MAX_MEMORY, "SIZE", 0,
	  "Refuse a run whose buffers, chunk times parallel, need more (default 1GiB)", 0 },
	{ .doc = "Output:", .group = 4 },
	{ "json", 'j', NULL, 0, "Print one JSON object", 0 },
	{ 0 },
};

static uint64_t parse_chunk(const struct argp_state *state, const char *text)
{
	return command_bytes_from(state, "--chunk", text, 1);
}

static uint64_t parse_parallel(const struct argp_state *state, const char *text)
{
	return command_count(state, "--parallel", text, 1, BENCH_MAX_IN_FLIGHT);
}

static void parse_list(const struct argp_state *state, const char *text, uint64_t **values,
		       uint64_t (*parse_item)(const struct argp_state *state, const char *text))
{
	char *copy = xstrdup(text), *rest = copy;

	array_clear(*values);
	while (rest) {
		const char *item = strsep(&rest, ",");

		if (item[0] == '0' && strspn(item, "0123456789") == 3)
			argp_error(state,
				   "commas part the items of a list: write '%s' without "
				   "thousands separators",
				   text);
		arrput(*values, parse_item(state, item));
	}
	free(copy);
}

static const struct bench_engine *parse_engine(const struct argp_state *state, const char *name)
{
	const char *const names[] = { bench_threads.name, bench_io_uring.name };

	return command_choice(state, "--engine", name, names) ? &bench_io_uring : &bench_threads;
}

static void check_options(const struct argp_state *state, const struct bench_options *options)
{
	if (!options->path)
		argp_error(state, "name the FILE to read");
	if (options->reads && options->level_ns)
		argp_error(state, "give --n or --level-time, not both");
	array_for_each(parallel, options->parallels)
		if (*parallel * options->split > BENCH_MAX_IN_FLIGHT)
			argp_error(state, "--parallel times --split may be at most %d",
				   BENCH_MAX_IN_FLIGHT);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct bench_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		parse_list(state, DEFAULT_CHUNKS, &options->chunks, parse_chunk);
		parse_list(state, DEFAULT_PARALLELS, &options->parallels, parse_parallel);
		break;
	case OPTION_MODEL:
	case ARGP_KEY_ARG:
		if (options->path)
			argp_error(state, "name one FILE, not both '%s' and '%s'", options->path,
				   arg);
		options->path = arg;
		break;
	case OPTION_CHUNK:
		parse_list(state, arg, &options->chunks, parse_chunk);
		break;
	case OPTION_PARALLEL:
		parse_list(state, arg, &options->parallels, parse_parallel);
		break;
	case OPTION_SPLIT:
		options->split = command_count(state, "--split", arg, 1, BENCH_MAX_IN_FLIGHT);
		break;
	case 'n':
		options->reads = command_count(state, "--n", arg, 1, BENCH_MAX_READS);
		break;
	case OPTION_LEVEL_TIME:
		options->level_ns = command_duration_from(state, "--level-time", arg, 1);
		break;
	case OPTION_BUFFERED:
		options->buffered = true;
		break;
	case OPTION_ENGINE:
		options->engine = parse_engine(state, arg);
		break;
	case OPTION_HUGE_PAGES:
		options->huge_pages = true;
		break;
	case OPTION_MAX_MEMORY:
		options->max_memory = command_bytes(state, "--max-memory", arg);
		break;
	case 'j':
		options->on_level = NULL;
		break;
	case ARGP_KEY_END:
		check_options(state, options);
		options->level_ns = options->level_ns ?: NS_PER_SEC;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp parser = {
	option_table,
	parse_option,
	"FILE",
	.doc = "Measure what the storage under FILE delivers to random reads, and say what limits "
	       "it. FILE is only read. Root adds the device's own latency.\v"
	       "Examples:\n"
	       "  tideline iobench model.safetensors\n"
	       "  tideline iobench data.bin --chunk 4k,128k,2MiB --parallel 1,8,32\n"
	       "  tideline iobench data.bin --split 4 --engine io_uring --json\n"
	       "  sudo tideline iobench /dev/nvme0n1 --level-time 5s",
};

static int run(int argc, char **argv)
{
	struct stop_flag stop;
	struct bench_options options = {
		.split = 1,
		.max_memory = GIB,
		.engine = &bench_threads,
		.stop = &stop.is_set,
		.on_level = bench_print_row,
	};
	struct bench_sweep *sweep = NULL;
	int err;

	command_parse(&parser, argc, argv, &options);
	err = stop_flag_open(&stop) ?: bench_sweep_new(&options, &sweep) ?: bench_sweep_run(sweep);
	if (!err)
		(options.on_level ? bench_print_conclusion : bench_print_json)(sweep);
	bench_sweep_free(sweep);
	stop_flag_close(&stop);
	arrfree(options.chunks);
	arrfree(options.parallels);
	return exit_status_of(err);
}

COMMAND("iobench", "Measure what the storage under a file can deliver", run);

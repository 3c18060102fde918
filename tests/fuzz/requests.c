/*
 * A folder of request statistics, through to the summary, the timeline and the merged table. An
 * input is a byte of options, and then a part for each file. Workbooks are zipped here.
 */
#include <glob.h>
#include <zip.h>

#include "requests/load.h"
#include "requests/merged_workers.h"
#include "requests/summary.h"
#include "requests/timeline.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/request_simulation.h"
#include "tests/support/scope.h"

#define SHEET	"xl/worksheets/sheet1.xml"
#define STRINGS "xl/sharedStrings.xml"

static const struct file {
	const char *name;
	const char *pattern; /* of the simulation's files that make a seed for it */
	const char *entry;   /* of a workbook */
} files[] = {
	{ "request_statistics_enhanced.csv", .pattern = "request*.csv" },
	{ "vllm_schedule_0_7_1780000100.json", .pattern = "*.json" },
	{ "10.0.0.1 IntegratedWorker pid=1-2026-05-29 04:28:20.csv", .pattern = "*pid=*0-*.csv" },
	{ "other.csv", .pattern = "*pid=*1-*.csv" },
	{ "a_statistic.xlsx", "*-0_statistic.xlsx", SHEET },
	{ "b_statistic.xlsx", "*-1_statistic.xlsx", SHEET },
	{ "b_statistic.xlsx", "*-1_statistic.xlsx", STRINGS },
};

enum option {
	ONLY_SLOWEST = 1 << 0,
	FROM_TO = 1 << 1,
	BESIDE_CAPTURE = 1 << 2,
	CHOSEN_NAMES = 1 << 3,
	IN_GBK = 1 << 4,
};

static void write_file(const char *path, const char *entry, struct input content)
{
	zip_int64_t index;
	zip_t *zip;
	FILE *out;

	if (!entry) {
		out = xchecked(fopen(path, "we"));
		require(fwrite(content.data, content.size, 1, out) && !fclose(out));
		return;
	}
	zip = xchecked(zip_open(path, ZIP_CREATE, NULL));
	index = zip_file_add(zip, entry, zip_source_buffer(zip, content.data, content.size, 0), 0);
	require(!zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) && !zip_close(zip));
}

static void check_summary(const struct request_set *set)
{
	struct summary summary;
	struct output output;
	uint64_t requests = 0;

	summary_compute(&summary, set, 3);
	array_for_each(instance, summary.instances)
		requests += instance->requests;
	require(requests <= summary.overall.requests);
	for (int metric = 0; metric < METRICS; metric++)
		array_for_each(sample, summary.overall.samples_ns[metric])
			require(*sample >= 0);
	summary_print_text(&summary, output_open(&output));
	expect_printable(&output);
	summary_print_json(&summary, output_open(&output));
	expect_json(&output);
	summary_release(&summary);
}

static void check_timeline(const struct request_set *set, bool beside_capture)
{
	int64_t start_ns = request_set_start_ns(set);
	struct traced_process traced = { .pid = 1000,
					 .host = "host",
					 .addresses = "10.0.0.1",
					 .start_ns = start_ns,
					 .end_ns = INT64_MAX };
	struct output output;
	struct chrome_writer *writer = chrome_writer_to_stream(output_open(&output), start_ns);

	if (beside_capture) {
		traced.trace_pid = chrome_process(writer, traced.pid, "worker");
		timeline_write_beside(set, writer, &traced, 1);
	} else {
		timeline_write(set, writer);
	}
	require(!chrome_writer_close(writer));
	expect_trace(&output);
}

static void check_merged(const struct request_set *set)
{
	const char *path = temp_path("merged");
	struct output output;

	if (merged_workers_write(set, path))
		return;
	fputs(file_contents(path, NULL), output_open(&output));
	expect_csv(&output);
}

static void run(struct input input)
{
	uint8_t chosen = take_byte(&input);
	struct request_options options = {
		.encoding = chosen & IN_GBK ? "gbk" : NULL,
		.timezone = "UTC",
		.keep_worker_cells = true,
		.from = chosen & FROM_TO ? "10ms" : NULL,
		.to = chosen & FROM_TO ? "100ms" : NULL,
		.slowest = chosen & ONLY_SLOWEST,
	};
	struct request_set *set;

	scope_enter(NULL);
	arrput(options.paths, temp_path(""));
	if (chosen & CHOSEN_NAMES) {
		arrput(options.instances, "10.0.0.1");
		arrput(options.trajectories, chosen & ONLY_SLOWEST ? "0" : "a");
	}
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct input content = take_part(&input);

		if (content.size)
			write_file(temp_path(files[i].name), files[i].entry, content);
	}
	if (!requests_load(&options, &set)) {
		check_summary(set);
		check_timeline(set, chosen & BESIDE_CAPTURE);
		check_merged(set);
		request_set_free(set);
	}
	arrfree(options.trajectories);
	arrfree(options.instances);
	arrfree(options.paths);
	scope_leave(NULL);
}

static void copy_file(FILE *seed, const char *path, const char *entry)
{
	zip_file_t *file;
	char xml[16384];
	zip_t *zip;

	if (!entry) {
		fputs(file_contents(path, NULL), seed);
		return;
	}
	zip = xchecked(zip_open(path, ZIP_RDONLY, NULL));
	file = xchecked(zip_fopen(zip, entry, 0));
	fwrite(xml, zip_fread(file, xml, sizeof(xml)), 1, seed);
	zip_fclose(file);
	zip_discard(zip);
}

static void write_seed(const struct simulation *simulation, unsigned int kinds)
{
	const char *folder = temp_path(scope_printf("%u", kinds));
	FILE *seed = seed_create();

	simulation_write(simulation, folder, kinds);
	fputc(kinds * 5 % IN_GBK, seed); /* a mix of options */
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		glob_t found;

		if (!glob(scope_printf("%s/%s", folder, files[i].pattern), 0, NULL, &found))
			copy_file(seed, found.gl_pathv[0], files[i].entry);
		globfree(&found);
		put_part(seed, NULL, 0);
	}
	fclose(seed);
}

/* As a spreadsheet saves a table: with a title, dates and decimal commas. */
static void write_saved_seed(void)
{
	FILE *seed = seed_create();

	fputc(CHOSEN_NAMES, seed);
	fputs("\xef\xbb\xbfRun 7\r\n"
	      "Request ID;App ID;Address;Start Time;End Time;duration_ms;add_tick;schedule_tick;"
	      "prefill_done_tick;finish_tick\r\n"
	      "a--0;a;10.0.0.1:80;2026-05-28 20:26:40,001;2026-05-28T22:26:41+02:00;999;"
	      "1780000000,1;1780000000,6;1780000000,3;1780000000,9\r\n"
	      "\"a--1\";a;10.0.0.1:80;2026/05/28 20:26:42;NaT;;;;;\r\n",
	      seed);
	fclose(seed);
}

static void write_seeds(void)
{
	write_saved_seed();
	for (unsigned int kinds = 1; kinds < 2 * WORKBOOKS; kinds++) {
		struct simulation *simulation = simulation_run(&(struct simulation_options){
			.seed = kinds,
			.requests = 2 + kinds % 2 * 2,
			.mean_tokens = 2,
			.instances = 1,
			.ranks = 1 + (kinds % 5 == 4),
			.turns = 2,
			.wide = kinds == WORKER_FILES,
			.mishaps = kinds % 4 == 3,
		});

		scope_enter(NULL);
		write_seed(simulation, kinds);
		scope_leave(NULL);
		simulation_free(simulation);
	}
}

const struct target requests_target = { "requests", run, write_seeds };

/* Each command that takes events, as user/cli wires it, with what must hold of its result. */
#include <unistr.h>

#include "analysis/memory_filter.h"
#include "events/capture_reader.h"
#include "model/carry.h"
#include "model/replay.h"
#include "output/chronicle_chrome.h"
#include "output/diff_print.h"
#include "output/folded.h"
#include "output/html.h"
#include "output/memscope.h"
#include "output/pprof.h"
#include "output/report_json.h"
#include "serve/metrics.h"
#include "tests/fuzz/recording.h"
#include "top/tables.h"

#define PAGE_DATA "<script id=\"data\" type=\"application/json\">"

struct job {
	const char *path;
	uint32_t choice; /* what is left of it */
	struct model *model;
	struct output output;
};

static uint32_t choose(struct job *job, uint32_t count)
{
	uint32_t chosen = job->choice % count;

	job->choice /= count;
	return chosen;
}

struct count {
	const struct pool *pool;
	uint64_t bytes, blocks;
};

static void count_block(void *context, const struct block *block)
{
	struct count *total = context;
	struct estimate weight = pool_weigh(total->pool, block);

	total->bytes += weight.bytes;
	total->blocks += weight.blocks;
}

static void check_pool(const struct pool *pool)
{
	struct count of_blocks = { .pool = pool }, of_sites = { 0 };

	pool_visit_blocks(pool, count_block, &of_blocks);
	array_for_each(site, pool->sites) {
		of_sites.bytes += site->tally.live_bytes;
		of_sites.blocks += site->tally.live_blocks;
	}
	require(of_blocks.bytes == pool->live_bytes && of_blocks.blocks == pool->live_blocks);
	require(of_sites.bytes == pool->live_bytes && of_sites.blocks == pool->live_blocks);
}

/* False if the capture holds no event. */
static bool replay(struct job *job)
{
	if (model_replay(job->model, job->path, NULL, NULL))
		return false;
	array_for_each(process, job->model->processes)
		array_for_each(pool, (*process)->pools)
			check_pool(*pool);
	return true;
}

static void report(struct job *job)
{
	struct report_options options = { choose(job, 3), choose(job, 2),
					  .live_only = choose(job, 2) };
	struct memory_filter filter = { 0 };

	if (!choose(job, 4))
		model_stop_at(job->model, 1ULL << choose(job, 40));
	if (!choose(job, 4)) {
		filter.size.min = choose(job, 2) * 64;
		filter.age_ns.min = choose(job, 2) * NS_PER_SEC;
		options.filter = &filter;
	}
	if (!replay(job))
		return;
	report_text_print(job->model, &options, output_open(&job->output));
	expect_printable(&job->output);
	report_json_print(job->model, &options, output_open(&job->output));
	expect_json(&job->output);
}

static void timeline(struct job *job)
{
	struct chrome_writer *writer;
	struct chronicle *chronicle;
	int *pids;

	if (chronicle_load(job->path, &chronicle))
		return;
	writer =
		chrome_writer_to_stream(output_open(&job->output), chronicle->model->start_unix_ns);
	pids = chronicle_chrome_write(chronicle, choose(job, 2), writer);
	require(!chrome_writer_close(writer));
	/* A century from now, times may wrap. */
	if ((chronicle->model->start_unix_ns | chronicle->model->last_event_ns) >> 62)
		expect_json(&job->output);
	else
		expect_trace(&job->output);
	arrfree(pids);
	chronicle_free(chronicle);
}

static void web_page(struct job *job)
{
	int err = html_print_capture(job->path, output_open(&job->output));
	char *text = output_take(&job->output), *data, *end;

	if (!err) {
		data = memmem(text, job->output.size, PAGE_DATA, strlen(PAGE_DATA));
		require(data);
		data += strlen(PAGE_DATA);
		end = strchr(data, '<');
		require(end && !strcmp(end, "</script>\n</body>\n</html>\n"));
		*end = '\0';
		cJSON_Delete(require_json(data, end - data));
	}
	free(text);
}

static void check_folded(struct job *job, const struct pool_choice *choice)
{
	enum folded_weight weight = choose(job, FOLDED_WEIGHTS);
	uint64_t unlisted = 0;
	char *text, *rest;

	folded_print(choice, weight, output_open(&job->output));
	rest = text = output_take(&job->output);
	require_printable(text, job->output.size);
	array_for_each(pool, choice->pools)
		unlisted += (*pool)->live_bytes;
	for (const char *line; *(line = strsep(&rest, "\n"));) {
		require(rest && strchr(line, ' '));
		unlisted -= strtoull(strrchr(line, ' '), NULL, 10);
	}
	require(weight != FOLDED_LIVE_BYTES || !unlisted);
	free(text);
}

static void profiles(struct job *job)
{
	const char *name = NULL;
	struct pool_choice choice;

	if (!replay(job))
		return;
	if (arrlen(job->model->processes) && arrlen(job->model->processes[0]->pools)) {
		struct pool **pools = job->model->processes[0]->pools;

		name = pools[choose(job, arrlenu(pools))]->family->name;
	}
	choice = pool_choice_make(job->model, name, 0);
	if (!pool_choice_announce(&choice, name)) {
		check_folded(job, &choice);
		pprof_print(&choice, output_open(&job->output));
		free(output_take(&job->output));
		/* It refuses some pools, before it writes anything. */
		memscope_print(job->path, &(struct memscope_options){ &choice, 0, choose(job, 2) },
			       output_open(&job->output));
		expect_csv(&job->output);
	}
	pool_choice_clear(&choice);
}

static void print_diff(struct job *job, struct census pair[2])
{
	static const char *const titles[] = { "before", "after" };
	struct report_options options = { choose(job, 3), .full_stacks = choose(job, 2) };
	struct diff *diff = diff_new(pair);

	diff_print_text(diff, titles, &options, output_open(&job->output));
	expect_printable(&job->output);
	diff_print_json(diff, titles, &options, output_open(&job->output));
	expect_json(&job->output);
	diff_free(diff);
}

static void diff_steps(struct job *job)
{
	struct census pair[2] = { { job->model, .step = 1 + choose(job, 2) },
				  { job->model, .step = 1 + choose(job, 4) } };

	census_watch_steps(pair, job->model);
	if (replay(job) && pair[0].processes && pair[1].processes)
		print_diff(job, pair);
	census_clear(&pair[0]);
	census_clear(&pair[1]);
}

static void apply(void *model, const struct event *event)
{
	model_apply(model, event);
}

static void apply_definition(void *model, const struct event *event)
{
	const struct schema *schema = &schemas[event->kind];
	bool defines = event->kind == EVENT_START || event->kind == EVENT_SYMBOL;

	for (uint32_t i = 0; i < schema->field_count; i++)
		defines |= schema->fields[i].type == FIELD_NEW_ID;
	if (defines)
		model_apply(model, event);
}

/* As `serve` does when it begins a new file; then as `diff` would compare the two. */
static void carry_and_diff(struct job *job)
{
	struct model *next = model_new();
	struct census pair[2] = { { .model = job->model }, { .model = next } };

	if (!model_replay(job->model, job->path, NULL,
			  &(struct event_sink){ apply_definition, next })) {
		carry_restate(job->model, &(struct event_sink){ apply, next });
		array_for_each(process, next->processes)
			array_for_each(pool, (*process)->pools)
				check_pool(*pool);
		census_take(&pair[0]);
		census_take(&pair[1]);
		print_diff(job, pair);
	}
	census_clear(&pair[0]);
	census_clear(&pair[1]);
	model_free(next);
}

static void keep(void *keeper, const struct event *event)
{
	keeper_apply(keeper, event);
}

/* Prometheus drops a whole scrape for one bad line, or for a series that comes twice. */
static void check_metrics(char *text)
{
	struct names series = { 0 };
	uint32_t count = 0;

	for (char *line, *value; *(line = strsep(&text, "\n"));) {
		if (*line == '#')
			continue;
		require(!strncmp(line, "tideline_", strlen("tideline_")));
		value = strrchr(line, ' ');
		require(value && !value[strspn(value, " 0123456789.e+-")]);
		*value = '\0';
		if (names_intern(&series, line) != ++count)
			fuzz_fail(__FILE__, __LINE__, "each series comes once", line);
	}
	names_clear(&series);
}

static void metrics(struct job *job)
{
	struct capture_status status;
	struct keeper *keeper;
	char *text;

	require(!keeper_open(&(struct keeper_options){ .period_ns = NS_PER_SEC }, 0, &keeper));
	if (!capture_read(job->path, &(struct event_sink){ keep, keeper }, &status) &&
	    status.events) {
		keeper_tick(keeper, choose(job, 2) * 2 * NS_PER_SEC);
		metrics_print(keeper, &(struct metrics_tracer){ .level = "heap" }, 3,
			      output_open(&job->output));
		text = output_take(&job->output);
		require(!u8_check((uint8_t *)text, job->output.size));
		check_metrics(text);
		free(text);
	}
	keeper_close(keeper);
}

static void live_view(struct job *job)
{
	struct page page = { 40 + choose(job, 100), .unicode = choose(job, 2) };
	struct monitor *monitor = monitor_new();
	struct event_sink sink = monitor_sink(monitor);
	struct capture_status status;

	if (!capture_read(job->path, &sink, &status) && status.events &&
	    !monitor_finish(monitor, 1)) {
		struct snapshot *snapshot = monitor_snapshot(monitor);

		tables_plain(&page, snapshot, choose(job, SITE_ORDERS), 3, monitor);
		page_print(&page, output_open(&job->output));
		expect_printable(&job->output);
		page_clear(&page);
		snapshot_free(snapshot);
	}
	monitor_free(monitor);
}

void readers_check(const char *capture_path, uint32_t choice)
{
	static void (*const readers[])(struct job *) = {
		report,	    report,	    timeline, web_page,	 profiles,
		diff_steps, carry_and_diff, metrics,  live_view,
	};
	struct job job = { capture_path, choice, .model = model_new() };

	readers[choose(&job, ARRAY_SIZE(readers))](&job);
	model_free(job.model);
}

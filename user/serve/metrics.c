#include "serve/metrics.h"

#include <inttypes.h>
#include <unistd.h>

#include "analysis/summary.h"
#include "base/clock.h"
#include "base/containers.h"
#include "base/text.h"
#include "base/version.h"
#include "output/stack_text.h"
#include "target/proc.h"

/* 8 us to 34 s. At powers of two the histograms' own buckets end, so counts are exact. */
#define FIRST_OCTAVE 13
#define LAST_OCTAVE  35

#define GAUGE	"gauge"
#define COUNTER "counter"

struct pool_row {
	const struct pool_summary *summary;
	char *labels;
};

struct site_row {
	const struct pool_row *pool;
	const struct site_summary *summary;
	char *labels;
};

struct page {
	FILE *out;
	const char *name; /* of the metric that is being printed */
	const struct model *model;
	struct pool_row *pools;
	struct site_row *sites;
	size_t pools_left_out;
};

static void begin(struct page *page, const char *name, const char *type, const char *help)
{
	page->name = name;
	fprintf(page->out, "# HELP tideline_%s %s\n# TYPE tideline_%s %s\n", name, help, name,
		type);
}

static void sample(const struct page *page, const char *labels, double value)
{
	fprintf(page->out, *labels ? "tideline_%s{%s} %.16g\n" : "tideline_%s%s %.16g\n",
		page->name, labels, value);
}

static void single(struct page *page, const char *name, const char *type, const char *help,
		   double value)
{
	begin(page, name, type, help);
	sample(page, "", value);
}

/* Takes over labels, which may be NULL, and returns them with one more. */
static char *add_label(char *labels, const char *name, const char *text)
{
	char *printable = text_printable(text), *longer;
	char *escaped = xcalloc(2, strlen(printable) + 1), *to = escaped;

	for (const char *from = printable; *from; from++) {
		if (*from == '"' || *from == '\\')
			*to++ = '\\';
		*to++ = *from;
	}
	longer = xasprintf("%s%s%s=\"%s\"", labels ?: "", labels ? "," : "", name, escaped);
	free(escaped);
	free(printable);
	free(labels);
	return longer;
}

static char *add_number_label(char *labels, const char *name, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	return add_label(labels, name, text);
}

static void sample_with(const struct page *page, const char *name, const char *text, double value)
{
	char *labels = add_label(NULL, name, text);

	sample(page, labels, value);
	free(labels);
}

static char *process_labels(const struct process *process)
{
	return add_label(add_number_label(NULL, "pid", process->pid), "process",
			 process->name ?: "");
}

static char *pool_labels(const struct pool *pool)
{
	char *labels = add_label(process_labels(pool->family->process), "pool", pool->family->name);

	if (pool->device >= 0)
		labels = add_number_label(labels, "device", pool->device);
	else
		labels = add_label(labels, "device",
				   pool->device == DEVICE_HOST ? "host" : "unknown");
	return labels;
}

static uint64_t current_bytes(const struct pool_row *row)
{
	const struct pool *pool = row->summary->pool;

	return pool->family->closed ? 0 : pool->live_bytes;
}

/* Growth is judged over two windows or more, which holds between them too, or within the first. */
static bool knows_growth(const struct pool_row *row)
{
	uint64_t windows = row->summary->judged_windows;

	return windows ? windows > 1 : !row->summary->pool->family->closed;
}

static bool has_level(const struct site_row *row)
{
	return current_bytes(row->pool) && row->summary->site->tally.live_bytes;
}

static bool is_growing(const struct site_row *row)
{
	return knows_growth(row->pool) && row->summary->growth.trend == TREND_GROWING;
}

static int compare_pools(const void *left, const void *right)
{
	const struct pool_row *a = left, *b = right;

	return COMPARE(current_bytes(b), current_bytes(a)) ?: strcmp(a->labels, b->labels);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = ((const struct site_row *)left)->summary->site;
	const struct site *b = ((const struct site_row *)right)->summary->site;

	return COMPARE(b->tally.live_bytes, a->tally.live_bytes) ?: COMPARE(a->key, b->key);
}

/* A target may name its domain "heap", and two series must never have the same labels. */
static bool is_namesake(const struct pool_row *row, const struct pool_row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(rows[i].labels, row->labels))
			return true;
	return false;
}

static void find_pools(struct page *page, const struct summary *summary)
{
	array_for_each(process, summary->processes) {
		size_t first = arrlen(page->pools);

		array_for_each(pool, process->process->ended ? NULL : process->pools) {
			size_t earlier = arrlen(page->pools) - first;
			struct pool_row row = { pool, pool_labels(pool->pool) };

			if (earlier && is_namesake(&row, page->pools + first, earlier))
				row.labels = add_number_label(row.labels, "namesake", earlier);
			arrput(page->pools, row);
		}
	}
	array_sort(page->pools, compare_pools);
	for (; arrlen(page->pools) > METRICS_MAX_POOLS; page->pools_left_out++)
		free(arrpop(page->pools).labels);
}

static void find_sites(struct page *page, size_t sites_per_pool)
{
	array_for_each(row, page->pools) {
		const struct site_summary **ranked = row->summary->ranked;

		for (size_t i = 0; i < MIN(sites_per_pool, arrlenu(ranked)); i++) {
			struct site_row site = { row, .summary = ranked[i] };

			if (has_level(&site) || is_growing(&site))
				arrput(page->sites, site);
		}
	}
	array_sort(page->sites, compare_sites);
	arrsetlen(page->sites, MIN(METRICS_MAX_SITES, arrlenu(page->sites)));
	array_for_each(row, page->sites) {
		uint32_t stack = row->summary->site->key;
		char *labels = add_label(xstrdup(row->pool->labels), "site",
					 stack_text_label(page->model->stacks, stack).text);

		row->labels = add_number_label(labels, "stack", stack);
	}
}

/* Each names the metric, and goes through the pools for which the condition holds. */
#define POOLS_WHERE(condition, name, type, help, value)               \
	do {                                                          \
		begin(page, name, type, help);                        \
		array_for_each(row, page->pools) {                    \
			const struct pool *pool = row->summary->pool; \
                                                                      \
			if (pool && (condition))                      \
				sample(page, row->labels, value);     \
		}                                                     \
	} while (0)
#define POOLS(...)	  POOLS_WHERE(true, __VA_ARGS__)
#define TRACED_POOLS(...) POOLS_WHERE(!pool->family->closed, __VA_ARGS__)

static double window_seconds(const struct model *model, const struct family *family)
{
	uint64_t start_ns = family->windows ? arrlast(family->windows).start_ns
					    : family->process->traced_from_ns;

	return (double)(model->now_ns - start_ns) / NS_PER_SEC;
}

static void print_pool_levels(struct page *page)
{
	POOLS("pool_traced", GAUGE, "1 while the pool's probes are on, 0 between windows.",
	      !pool->family->closed);
	TRACED_POOLS("pool_window_seconds", GAUGE,
		     "For how long it has been traced without a break.",
		     window_seconds(page->model, pool->family));
	TRACED_POOLS("pool_live_bytes", GAUGE, "Bytes allocated in that time and not yet freed.",
		     pool->live_bytes);
	TRACED_POOLS("pool_live_blocks", GAUGE, "Blocks allocated in that time and not yet freed.",
		     pool->live_blocks);
	POOLS_WHERE(pool->sample_period, "pool_sample_bytes", GAUGE,
		    "Bytes between two samples of a heap whose figures are estimates.",
		    pool->sample_period);
	POOLS_WHERE(!pool->family->closed && pool->sample_period, "pool_live_error_bytes", GAUGE,
		    "How far its live bytes may be from the truth; a 95% bound.",
		    pool_live_error(pool));
	POOLS_WHERE(!pool->family->closed && pool->knows_reserved, "pool_reserved_bytes", GAUGE,
		    "Bytes that the pool holds, in use or cached.", pool->reserved_bytes);
	POOLS_WHERE(!pool->family->closed && knows_growth(row), "pool_growing_bytes", GAUGE,
		    "Live bytes of the sites that keep growing.", row->summary->growing_bytes);
	POOLS_WHERE(knows_growth(row), "pool_growth_bytes_per_second", GAUGE,
		    "How fast those sites grow.", row->summary->growth_bytes_per_s);
}

static void print_pool_counts(struct page *page)
{
	POOLS("pool_allocations_total", COUNTER, "Allocations that were traced.", pool->allocs);
	POOLS("pool_frees_total", COUNTER, "Frees of those.", pool->frees);
	POOLS("pool_failed_allocations_total", COUNTER, "Allocations that failed, but a heap's.",
	      pool->failed_allocs);
	POOLS("pool_lost_events_total", COUNTER, "Lost events that can have changed its figures.",
	      loss_counts_of_events(&row->summary->losses));
	single(page, "pools_left_out", GAUGE, "Pools that have no series, as there are too many.",
	       page->pools_left_out);
}

static void print_sites(struct page *page)
{
	begin(page, "site_live_bytes", GAUGE, "Live bytes of each pool's largest call stacks.");
	array_for_each(row, page->sites)
		if (has_level(row))
			sample(page, row->labels, row->summary->site->tally.live_bytes);
	begin(page, "site_live_error_bytes", GAUGE, "In a sampled heap, their error; a 95% bound.");
	array_for_each(row, page->sites)
		if (has_level(row) && row->pool->summary->pool->sample_period)
			sample(page, row->labels, row->summary->live_error);
	begin(page, "site_live_blocks", GAUGE, "Their live blocks.");
	array_for_each(row, page->sites)
		if (has_level(row))
			sample(page, row->labels, row->summary->site->tally.live_blocks);
	begin(page, "site_growth_bytes_per_second", GAUGE, "How fast they grow; 0 if they do not.");
	array_for_each(row, page->sites)
		if (knows_growth(row->pool))
			sample(page, row->labels,
			       is_growing(row) ? row->summary->growth.bytes_per_s : 0);
}

static void print_processes(struct page *page)
{
	begin(page, "target_resident_bytes", GAUGE, "Resident memory of each traced process.");
	array_for_each(process, page->model->processes) {
		char *labels = process_labels(*process);

		if (!(*process)->ended && (*process)->has_rss)
			sample(page, labels, (*process)->last_rss.total_bytes);
		free(labels);
	}
}

static void print_histogram(const struct page *page, const char *labels,
			    const struct histogram *histogram)
{
	uint64_t octaves[64], below = 0;

	histogram_count_octaves(histogram, octaves);
	for (int octave = 0; octave <= LAST_OCTAVE; below += octaves[octave++])
		if (octave >= FIRST_OCTAVE)
			fprintf(page->out, "tideline_%s_bucket{%s,le=\"%.11g\"} %" PRIu64 "\n",
				page->name, labels, (double)(1ULL << octave) / NS_PER_SEC, below);
	fprintf(page->out, "tideline_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", page->name, labels,
		histogram->count);
	fprintf(page->out, "tideline_%s_sum{%s} %.9f\n", page->name, labels,
		(double)histogram->sum / NS_PER_SEC);
	fprintf(page->out, "tideline_%s_count{%s} %" PRIu64 "\n", page->name, labels,
		histogram->count);
}

static void print_io(struct page *page, const struct io_stats *stats)
{
	const struct io_row **all = io_stats_rows(stats);
	struct {
		const struct io_row *io;
		char *labels;
	} *rows = NULL, added;

	array_for_each(io, all) {
		if ((*io)->owner.kind != IO_OWNER_ANYONE)
			continue;
		added.io = *io;
		added.labels = add_label(add_label(NULL, "device", (*io)->device), "op",
					 io_op_name((*io)->op));
		arrput(rows, added);
	}
	begin(page, "block_latency_seconds", "histogram",
	      "From a request's issue to its completion.");
	array_for_each(row, rows)
		print_histogram(page, row->labels, &row->io->device_ns);
	begin(page, "block_queue_seconds", "histogram", "What a request waited before its issue.");
	array_for_each(row, rows)
		if (row->io->queue_ns.count)
			print_histogram(page, row->labels, &row->io->queue_ns);
	begin(page, "block_bytes_total", COUNTER, "Bytes of completed requests.");
	array_for_each(row, rows)
		sample(page, row->labels, row->io->bytes);
	begin(page, "block_errors_total", COUNTER, "Requests that failed.");
	array_for_each(row, rows) {
		sample(page, row->labels, row->io->errors);
		free(row->labels);
	}
	arrfree(rows);
	arrfree(all);
}

static void print_totals(struct page *page, const struct keeper *keeper)
{
	const struct keeper_totals *totals = keeper_totals(keeper);
	struct flight_status flight;

	single(page, "events_total", COUNTER, "Events that were traced.", totals->events);
	begin(page, "lost_events_total", COUNTER, "Events that were lost.");
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		sample_with(page, "cause", loss_cause_key(cause), totals->lost.by_cause[cause]);
	begin(page, "incidents_total", COUNTER, "Occasions on which to set a capture aside.");
	for (int incident = 0; incident < INCIDENTS; incident++)
		sample_with(page, "reason", incident_names[incident], totals->incidents[incident]);
	if (!keeper_flight(keeper))
		return;
	flight = flight_status(keeper_flight(keeper));
	single(page, "flight_recording", GAUGE, "1 while a capture is being written.",
	       flight.is_recording);
	single(page, "flight_bytes", GAUGE, "Size of the captures in the directory.", flight.bytes);
	single(page, "flight_failures_total", COUNTER, "Captures that could not be written whole.",
	       flight.failures);
}

static void print_self(struct page *page, const struct metrics_tracer *tracer)
{
	struct proc_rss rss;

	begin(page, "build_info", GAUGE, "Always 1.");
	sample_with(page, "version", TIDELINE_VERSION, 1);
	begin(page, "level", GAUGE, "1, with the level that is being traced.");
	sample_with(page, "level", tracer->level, 1);
	single(page, "targets", GAUGE, "Processes that are being traced.", tracer->processes);
	single(page, "overhead_ratio", GAUGE, "Share of its time that the worst-hit thread loses.",
	       tracer->overhead);
	if (tracer->budget)
		single(page, "overhead_budget_ratio", GAUGE, "What --max-overhead allows.",
		       tracer->budget);
	single(page, "backlog_bytes", GAUGE, "Events that wait to be applied.",
	       tracer->backlog_bytes);
	single(page, "cpu_seconds_total", COUNTER, "CPU time of tideline itself.",
	       (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SEC);
	if (!proc_read_rss(getpid(), &rss))
		single(page, "resident_bytes", GAUGE, "Resident memory of tideline itself.",
		       rss.anonymous_bytes + rss.file_bytes + rss.shared_bytes);
}

void metrics_print(const struct keeper *keeper, const struct metrics_tracer *tracer,
		   size_t sites_per_pool, FILE *out)
{
	struct page page = { out, .model = keeper_model(keeper) };
	struct summary *summary = summary_new(page.model);

	find_pools(&page, summary);
	find_sites(&page, sites_per_pool);
	print_pool_levels(&page);
	print_pool_counts(&page);
	print_sites(&page);
	print_processes(&page);
	print_io(&page, keeper_totals(keeper)->io);
	print_totals(&page, keeper);
	print_self(&page, tracer);

	array_for_each(row, page.sites)
		free(row->labels);
	array_for_each(row, page.pools)
		free(row->labels);
	arrfree(page.sites);
	arrfree(page.pools);
	summary_free(summary);
}

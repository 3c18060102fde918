#include "output/report_text.h"

#include <time.h>

#include "analysis/residency.h"
#include "base/containers.h"
#include "output/io_text.h"
#include "output/layout.h"
#include "output/report_filter.h"
#include "output/report_sections.h"
#include "output/wording.h"

#define FEW	3
#define LEAD	"  "
#define WARNING "  ! "

static void print_title(const struct text_report *report)
{
	const struct model *model = report->model;
	time_t start = model->start_unix_ns / NS_PER_SEC;
	char date[32] = "";
	struct tm fields;

	if (gmtime_r(&start, &fields))
		strftime(date, sizeof(date), "%F %T UTC", &fields);
	layout_paragraph(
		report->out, "", "%s %s on %.100s, from %s; %s",
		model->now_ns < model->last_event_ns ? words_of("State at %s of a capture of",
								units_duration(model->now_ns).text)
							       .text
						     : "Capture of",
		units_duration(model->last_event_ns).text, model->host ?: "an unknown host", date,
		layout_count_of(model->events, "event").text);
}

static void print_notices(const struct text_report *report, enum notice_topic topic)
{
	array_for_each(notice, report->model->notices)
		if (notice->topic == topic)
			layout_paragraph(report->out, WARNING, "%s%s",
					 notice->pid && arrlen(report->model->processes) > 1
						 ? words_of("pid %u: ", notice->pid).text
						 : "",
					 notice->text);
}

static struct words describe_start(const struct process *process)
{
	if (process->from_birth)
		return words_of("Traced from its start.");
	if (process->parent_pid)
		return words_of(
			"A child of %u: blocks from before it was traced, such as its parent's, are not counted.",
			process->parent_pid);
	array_for_each(pool, process->pools)
		if (pool_has_inherited(*pool))
			return words_of(
				"Attached while it ran: the sampler knows the earlier heap blocks, but not their stacks.");
	return words_of("Attached while it ran: earlier blocks are not counted.");
}

static void print_life(const struct text_report *report, const struct process *process)
{
	struct words rss = { "" };

	if (process->has_rss)
		rss = words_of(" RSS went from %s to %s, and peaked at %s.",
			       units_bytes(process->first_rss.total_bytes).text,
			       units_bytes(process->last_rss.total_bytes).text,
			       units_bytes(process->peak_rss_bytes).text);
	layout_paragraph(report->out, LEAD, "%s%s%s", describe_start(process).text,
			 process->ended
				 ? words_of(" It %s at %s; live is what it had not freed by then.",
					    wording_ending(process).text,
					    units_duration(process->end_ns).text)
					   .text
				 : "",
			 rss.text);
}

static void add_pool_row(struct grid *grid, const struct pool_summary *summary)
{
	const struct pool *pool = summary->pool;
	uint64_t used = pool->has_own_count ? pool->own_count_bytes : pool->live_bytes;

	grid_cell(grid, "%s", wording_pool(pool).text);
	grid_bytes(grid, pool->live_bytes);
	grid_cell(grid, "%s", wording_error(pool_live_error(pool)).text);
	grid_count(grid, pool->live_blocks);
	grid_cell(grid, "%s",
		  summary->sifted ? units_bytes(summary->sifted->left_out.bytes).text : "-");
	grid_bytes(grid, pool->peak_bytes);
	grid_cell(grid, "%s", pool->knows_reserved ? units_bytes(pool->reserved_bytes).text : "-");
	grid_cell(grid, "%s",
		  pool->knows_reserved && pool->reserved_bytes >= used
			  ? units_bytes(pool->reserved_bytes - used).text
			  : "-");
	grid_cell(grid, "%s",
		  summary->whole_growth_bytes_per_s > 0
			  ? words_of("%s/s",
				     layout_signed_bytes(summary->whole_growth_bytes_per_s).text)
				    .text
			  : "-");
	grid_count(grid, pool->allocs);
	grid_count(grid, pool->frees);
	grid_cell(grid, "%s",
		  pool->unmatched_frees ? units_count(pool->unmatched_frees).text : "-");
}

static void print_pool_caveats(const struct text_report *report, const struct pool_summary *summary)
{
	static const char *const anomalies[ANOMALIES][2] = {
		[ANOMALY_LIVE_ADDRESS] = { "allocation",
					   " at a live address; the older block was closed" },
		[ANOMALY_DOUBLE_RELEASE] = { "double release", "" },
		[ANOMALY_OUTSIDE_HEAP] = { "region", " outside its known heaps" },
		[ANOMALY_REPLACED_HEAP] = { "heap", " replaced by another at the same address" },
		[ANOMALY_NESTED_HEAP] = { "heap",
					  " nested in another, so that its bytes count twice; give each layer a domain of its own" },
		[ANOMALY_UNKNOWN_HEAP] = { "heap",
					   " unregistered without a handle, and taken for the newest" },
	};
	const struct pool *pool = summary->pool;
	struct words name = wording_pool(pool);

	if (loss_counts_of_events(&summary->losses))
		layout_paragraph(
			report->out, WARNING,
			"%s: %s, so its figures may be wrong; a lost free looks like a leak.",
			name.text, wording_losses(&summary->losses).text);
	if (pool_is_estimated(pool))
		layout_paragraph(report->out, WARNING,
				 "%s %s. Its peak is %s, and tends to read high.", name.text,
				 wording_sampling(pool->sample_period).text,
				 wording_estimate(pool->peak_bytes, pool_peak_error(pool)).text);
	if (!family_traced_throughout(pool->family))
		layout_paragraph(
			report->out, WARNING,
			"%s was traced in %s. Its live figures are those of the last, from %s to %s; what became of a block after its window is unknown.",
			name.text, layout_count_of(arrlenu(pool->family->windows), "window").text,
			units_duration(arrlast(pool->family->windows).start_ns).text,
			units_duration(summary->end_ns).text);
	if (pool->family->layer == LAYER_RESIDENT)
		layout_paragraph(
			report->out, WARNING,
			"%s shows who first touched memory, which in a fragmented heap is not who leaked it. It has %s, while anonymous RSS changed by %s.",
			name.text, units_bytes(pool->live_bytes).text,
			pool->family->process->has_rss
				? layout_signed_bytes(
					  residency_compare(pool->family->process).anonymous_growth)
					  .text
				: "an unknown amount");
	if (pool->has_own_count && pool->own_count_bytes != pool->live_bytes)
		layout_paragraph(
			report->out, WARNING,
			"%s has %s allocated by its own count, which includes blocks from before the capture; that count peaked at %s.",
			name.text, units_bytes(pool->own_count_bytes).text,
			units_bytes(pool->peak_own_count_bytes).text);
	for (int kind = 0; kind < ANOMALIES; kind++)
		if (pool->anomalies[kind])
			layout_paragraph(
				report->out, WARNING, "%s: %s%s.", name.text,
				layout_count_of(pool->anomalies[kind], anomalies[kind][0]).text,
				anomalies[kind][1]);
}

static void print_pool_table(const struct text_report *report,
			     const struct process_summary *process)
{
	struct grid *grid = grid_new(
		"<POOL|LIVE|ERROR|BLOCKS|LEFT OUT|PEAK|RESERVED|UNUSED|GROWTH|ALLOCS|FREES|UNMATCHED");
	bool mapped = false, nested = false;

	array_for_each(pool, process->pools) {
		add_pool_row(grid, pool);
		mapped |= pool->pool->family->layer == LAYER_MAPPING && pool->pool->peak_bytes;
		nested |=
			layer_may_be_on_device(pool->pool->family->layer) && pool->pool->peak_bytes;
	}
	fputc('\n', report->out);
	grid_print(grid, 2, report->out);
	if (mapped || nested)
		layout_paragraph(report->out, LEAD,
				 "Pools may lie inside one another: do not add them up.%s",
				 mapped ? " Mappings are address space, not RSS." : "");
	array_for_each(pool, process->pools)
		print_pool_caveats(report, pool);
}

static void print_process(const struct text_report *report, const struct process_summary *summary)
{
	const struct process *process = summary->process;
	const char *command = process->command_line ?: "";

	layout_heading(report->out, 0, "%s%s%.120s%s", wording_process(process).text,
		       *command ? ": " : "", command, strlen(command) > 120 ? "..." : "");
	print_life(report, process);
	if (summary->pools)
		print_pool_table(report, summary);
	if (process->failures &&
	    memory_filter_has_pool(report->summary->filter, arrlast(process->failures).pool))
		report_failure_print(report, &arrlast(process->failures));
	array_for_each(pool, summary->pools)
		report_pool_print(report, pool);
}

static uint64_t suspect_bytes(const struct process_summary *process)
{
	uint64_t most = 0;

	array_for_each(pool, process->pools)
		most = MAX(most,
			   MAX(pool->growing_bytes, step_leak_bytes(&pool->step_leak_totals)));
	return most;
}

static bool met_trouble(const struct process *process)
{
	return process->failures ||
	       (process->knows_exit && process->exit.cause == EXIT_BY_OOM_KILL);
}

/* The most telling first. */
static int compare_processes(const void *left, const void *right)
{
	const struct process_summary *a = left, *b = right;
	int order = COMPARE(met_trouble(b->process), met_trouble(a->process));

	if (!order)
		order = COMPARE(suspect_bytes(b), suspect_bytes(a));
	if (!order)
		order = COMPARE(b->largest_pool_bytes, a->largest_pool_bytes);
	return order ?: COMPARE(a->process->index, b->process->index);
}

static void add_process_row(struct grid *grid, const struct process_summary *summary)
{
	const struct process *process = summary->process;

	grid_cell(grid, "%s", wording_process(process).text);
	grid_bytes(grid, summary->largest_pool_bytes);
	grid_cell(grid, "%s",
		  suspect_bytes(summary) ? units_bytes(suspect_bytes(summary)).text : "-");
	grid_cell(grid, "%s", process->has_rss ? units_bytes(process->peak_rss_bytes).text : "-");
	grid_cell(grid, "%s", process->ended ? wording_ending(process).text : "-");
}

static void print_processes(const struct text_report *report)
{
	const struct process_summary *processes = report->summary->processes;
	size_t count = arrlenu(processes), in_full = MIN(count, report->few);
	struct grid *grid = grid_new("<PROCESS|LARGEST POOL|GROWING OR LEAKED|PEAK RSS|<END");

	for (size_t i = 0; i < in_full; i++)
		print_process(report, &processes[i]);
	if (count > in_full)
		layout_heading(report->out, 0, "Other processes (--top %zu shows all in full)",
			       count);
	for (size_t i = in_full; i < MIN(count, in_full + report->top); i++)
		add_process_row(grid, &processes[i]);
	grid_print(grid, 2, report->out);
	if (count > in_full + report->top)
		fprintf(report->out, LEAD "and %s more\n",
			units_count(count - in_full - report->top).text);
}

/* A range, or with no time, a mark. */
struct labelled {
	const struct process *process;
	struct range_stats stats;
};

static int compare_labelled(const void *left, const void *right)
{
	const struct range_stats *a = &((const struct labelled *)left)->stats;
	const struct range_stats *b = &((const struct labelled *)right)->stats;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->count, a->count);
}

static void add_labelled_row(const struct text_report *report, struct grid *grid,
			     const struct labelled *row, bool timed)
{
	const struct range_stats *stats = &row->stats;

	timed = timed && stats->count;
	grid_cell(grid, "%.100s",
		  names_text(&row->process->activity.names, stats->key.name) ?: "(no name)");
	grid_cell(grid, "%.100s", model_domain_name(report->model, stats->key.domain) ?: "-");
	grid_cell(grid, "%s",
		  arrlen(report->model->processes) > 1 ? words_of("%u", row->process->pid).text
						       : "-");
	grid_count(grid, stats->count);
	grid_cell(grid, "%s", timed ? units_duration(stats->total_ns).text : "-");
	grid_cell(grid, "%s",
		  timed ? units_duration((double)stats->total_ns / stats->count).text : "-");
	grid_cell(grid, "%s", timed ? units_duration(stats->max_ns).text : "-");
	grid_cell(grid, "%s", stats->unfinished ? units_count(stats->unfinished).text : "-");
}

/* Frees rows. */
static void print_labelled(const struct text_report *report, struct labelled *rows, bool timed)
{
	struct grid *grid = grid_new("<NAME|<DOMAIN|PID|COUNT|TOTAL|MEAN|LONGEST|UNFINISHED");

	if (rows)
		layout_heading(report->out, 0, timed ? "Ranges" : "Marks");
	array_sort(rows, compare_labelled);
	for (size_t i = 0; i < MIN(arrlenu(rows), report->top); i++)
		add_labelled_row(report, grid, &rows[i], timed);
	grid_print(grid, 2, report->out);
	if (arrlenu(rows) > report->top)
		fprintf(report->out, LEAD "and %s\n",
			layout_count_of(arrlenu(rows) - report->top, "more name").text);
	arrfree(rows);
}

static void print_ranges_and_marks(const struct text_report *report)
{
	struct labelled *ranges = NULL, *marks = NULL;
	struct loss_counts worst = { 0 };

	array_for_each(each, report->summary->processes) {
		const struct process *process = each->process;
		struct loss_counts lost = model_mark_losses(report->model, process);

		map_for_each(range, process->activity.ranges)
			arrput(ranges, ((struct labelled){ process, *range }));
		map_for_each(mark, process->activity.marks)
			arrput(marks,
			       ((struct labelled){ process, { mark->key, .count = mark->value } }));
		if ((process->activity.ranges || process->activity.marks) &&
		    loss_counts_of_events(&lost) > loss_counts_of_events(&worst))
			worst = lost;
	}
	print_labelled(report, ranges, true);
	print_labelled(report, marks, false);
	if (loss_counts_of_events(&worst))
		layout_paragraph(report->out, WARNING,
				 "%s, so ranges, marks and steps may be missing or paired wrongly.",
				 wording_losses(&worst).text);
}

static void print_io(const struct text_report *report)
{
	struct loss_counts lost = model_io_losses(report->model);

	layout_heading(report->out, 0, "Block I/O%s",
		       report->summary->filter ? " (not filtered)" : "");
	print_notices(report, NOTICE_IO);
	if (loss_counts_of_events(&lost))
		layout_paragraph(report->out, WARNING, "%s, so some requests are missing here.",
				 wording_losses(&lost).text);
	io_text_print_report(report->model->io, report->out);
}

void report_text_print(const struct model *model, const struct report_options *options, FILE *out)
{
	struct summary *summary = summary_new_filtered(model, options->filter);
	const struct text_report report = {
		.model = model,
		.summary = summary,
		.top = options->top ?: REPORT_DEFAULT_TOP,
		.few = MAX(options->top, FEW),
		.brief = !options->top,
		.full_stacks = options->full_stacks,
		.out = out,
	};

	array_sort(summary->processes, compare_processes);
	print_title(&report);
	report_filter_print(summary, out);
	report_findings_print(&report);
	print_notices(&report, NOTICE_GENERAL);
	print_notices(&report, NOTICE_MEMORY);
	print_processes(&report);
	print_ranges_and_marks(&report);
	print_io(&report);
	summary_free(summary);
}

#include "output/report_json.h"

#include <math.h>

#include "analysis/fragmentation.h"
#include "analysis/residency.h"
#include "analysis/shares.h"
#include "analysis/summary.h"
#include "base/containers.h"
#include "output/io_json.h"
#include "output/report_filter.h"
#include "output/stack_json.h"

#define SCHEMA 1

struct printer {
	const struct model *model;
	const struct summary *summary;
	struct stack_json *stacks;
	size_t top;
	bool live_only;
	FILE *out;
	bool list_is_empty;
};

static const char *const inefficiency_keys[INEFFICIENCIES] = {
	"early_allocation",
	"late_deallocation",
	"temporary_idleness",
};

static cJSON *new_object(void)
{
	return xchecked(cJSON_CreateObject());
}

/* A list is streamed into an object that json_print_open() left open. */
static void open_list(struct printer *printer, const char *key)
{
	fprintf(printer->out, ",\"%s\":[", key);
	printer->list_is_empty = true;
}

static cJSON *next_item(struct printer *printer)
{
	if (!printer->list_is_empty)
		fputc(',', printer->out);
	printer->list_is_empty = false;
	return new_object();
}

static void close_object(struct printer *printer)
{
	fputc('}', printer->out);
}

static void print_item(struct printer *printer, cJSON *object)
{
	json_print_open(object, printer->out);
	close_object(printer);
}

static void close_list(struct printer *printer)
{
	fputc(']', printer->out);
	printer->list_is_empty = false;
}

void report_json_add_losses(cJSON *object, const struct loss_counts *losses)
{
	cJSON *lost = cJSON_AddObjectToObject(object, "lost");

	json_add_u64(lost, "total", loss_counts_total(losses));
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		json_add_u64(lost, loss_cause_key(cause), losses->by_cause[cause]);
}

static void add_process_identity(cJSON *object, const struct process *process)
{
	json_add_u64(object, "pid", process->pid);
	json_add_u64_if(object, "process_start_ns", process->announced, process->birth_ns);
}

static void add_pool_identity(cJSON *object, const char *name_key, const struct pool *pool)
{
	add_process_identity(object, pool->family->process);
	json_add_text(object, name_key, pool->family->name);
	json_add_u64_if(object, "device", pool->device >= 0, pool->device);
}

static void add_inefficiencies(cJSON *parent, const struct amount amounts[INEFFICIENCIES])
{
	cJSON *object = cJSON_AddObjectToObject(parent, "inefficiency");

	for (int kind = 0; kind < INEFFICIENCIES; kind++) {
		cJSON *amount = cJSON_AddObjectToObject(object, inefficiency_keys[kind]);

		json_add_u64(amount, "bytes", amounts[kind].bytes);
		json_add_u64(amount, "blocks", amounts[kind].blocks);
	}
}

static void add_site_state(cJSON *object, const struct site_summary *site)
{
	bool growing = site->growth.trend == TREND_GROWING;

	json_add_u64(object, "allocs", site->site->tally.allocs);
	json_add_u64_if(object, "oldest_ns", site->has_ages, site->oldest_ns);
	cJSON_AddBoolToObject(object, "growing", growing);
	cJSON_AddNumberToObject(object, "growth_bytes_per_s",
				growing ? ceil(site->growth.bytes_per_s) : 0);
}

static void print_site(struct printer *printer, const struct pool *pool,
		       const struct site_summary *site)
{
	const struct tally *tally = &site->site->tally;
	cJSON *object = next_item(printer);

	json_add_u64(object, "live_bytes", tally->live_bytes);
	json_add_u64(object, "live_blocks", tally->live_blocks);
	add_site_state(object, site);
	json_add_u64_if(object, "newest_ns", site->has_ages, site->newest_ns);
	json_add_u64(object, "allocated_bytes", tally->allocated_bytes);
	json_add_u64(object, "bytes_at_peak", site->bytes_at_peak);
	if (pool->sample_period) {
		json_add_u64(object, "live_bytes_error", site->live_error);
		json_add_u64(object, "allocated_bytes_error",
			     estimate_error(pool->sample_period, site->site->allocated_doubt));
		json_add_u64(object, "bytes_at_peak_error", site->peak_error);
	}
	cJSON_AddBoolToObject(object, "suspect", site->suspect);
	if (site->suspect) {
		json_add_u64(object, "outlived_bytes", site->survival.bytes);
		json_add_u64(object, "outlived_windows",
			     __builtin_popcount(site->survival.windows));
	}
	if (site->grew_until_exit)
		cJSON_AddTrueToObject(object, "grew_until_exit");
	if (site->growth.trend == TREND_LEVELLED)
		json_add_u64(object, "grew_until_ns", site->growth.until_ns);
	if (site->site->inefficient)
		add_inefficiencies(object, site->site->inefficient);
	stack_json_print(printer->stacks, object, site->site->key, printer->out);
}

static void add_windows(cJSON *object, const struct pool_summary *pool)
{
	const struct family *family = pool->pool->family;
	cJSON *windows;

	if (family_traced_throughout(family)) {
		cJSON_AddNullToObject(object, "windows");
		return;
	}
	windows = cJSON_AddArrayToObject(object, "windows");
	array_for_each(window, family->windows) {
		cJSON *pair = xchecked(cJSON_CreateArray());
		uint64_t end_ns = window->end_ns == WINDOW_OPEN ? pool->end_ns : window->end_ns;

		cJSON_AddItemToArray(pair, json_u64(window->start_ns));
		cJSON_AddItemToArray(pair, json_u64(MAX(end_ns, window->start_ns)));
		cJSON_AddItemToArray(windows, pair);
	}
}

static void add_anomalies(cJSON *parent, const struct pool *pool)
{
	static const char *const keys[ANOMALIES] = {
		[ANOMALY_LIVE_ADDRESS] = "allocation_at_live_address",
		[ANOMALY_DOUBLE_RELEASE] = "double_release",
		[ANOMALY_OUTSIDE_HEAP] = "region_outside_heap",
		[ANOMALY_UNKNOWN_HEAP] = "uncertain_heap_release",
		[ANOMALY_REPLACED_HEAP] = "replaced_heap",
		[ANOMALY_NESTED_HEAP] = "nested_heap",
	};
	cJSON *object = cJSON_AddObjectToObject(parent, "anomalies");

	for (int kind = 0; kind < ANOMALIES; kind++)
		json_add_u64(object, keys[kind], pool->anomalies[kind]);
}

static void add_fragmentation(cJSON *parent, const struct pool *pool)
{
	struct fragmentation measured;
	cJSON *object;

	if (!fragmentation_measure(pool, &measured)) {
		cJSON_AddNullToObject(parent, "fragmentation");
		return;
	}
	object = cJSON_AddObjectToObject(parent, "fragmentation");
	json_add_text(object, "inside", measured.inside ? measured.inside->family->name : NULL);
	json_add_u64(object, "segments", measured.segments);
	json_add_u64(object, "segment_bytes", measured.segment_bytes);
	json_add_u64(object, "free_bytes", measured.free_bytes);
	json_add_u64(object, "largest_gap_bytes", measured.largest_gap_bytes);
}

static void print_shares(struct printer *printer, const struct pool *pool)
{
	static const char *const keys[SHARE_KINDS] = { "owners", "operators", "driver_modules" };

	for (int kind = 0; kind < SHARE_KINDS; kind++) {
		struct share *shares = shares_of(pool, kind);

		open_list(printer, keys[kind]);
		for (size_t i = 0; i < MIN(arrlenu(shares), printer->top); i++) {
			cJSON *object = next_item(printer);

			json_add_text(object, "name", shares[i].name);
			json_add_u64(object, "live_bytes", shares[i].live_bytes);
			json_add_u64(object, "live_blocks", shares[i].live_blocks);
			json_add_u64(object, "bytes_at_peak", shares[i].bytes_at_peak);
			json_add_u64(object, "allocs", shares[i].allocs);
			json_add_u64(object, "allocated_bytes", shares[i].allocated_bytes);
			json_add_u64(object, "step_leak_bytes", shares[i].step_leak_bytes);
			print_item(printer, object);
		}
		close_list(printer);
		shares_free(shares);
	}
}

static void print_steps(struct printer *printer, const struct pool *pool)
{
	open_list(printer, "steps");
	array_for_each(step, pool->steps) {
		cJSON *object = next_item(printer);

		json_add_u64(object, "step", step->step);
		json_add_u64(object, "start_bytes", step->start_bytes);
		json_add_u64(object, "end_bytes", step->end_bytes);
		json_add_u64(object, "min_bytes", step->min_bytes);
		json_add_u64(object, "max_bytes", step->max_bytes);
		json_add_i64(object, "balance_bytes", step->end_bytes - step->start_bytes);
		cJSON_AddNumberToObject(object, "fluctuation_ratio", step_fluctuation_ratio(step));
		print_item(printer, object);
	}
	close_list(printer);
}

static void print_pool(struct printer *printer, const struct pool_summary *summary)
{
	static const char *const layers[] = { "mapping", "heap",      "driver",
					      "runtime", "framework", "resident" };
	const struct pool *pool = summary->pool;
	cJSON *object = next_item(printer);

	add_pool_identity(object, "name", pool);
	json_add_text(object, "layer", layers[pool->family->layer]);
	cJSON_AddBoolToObject(object, "host_memory", pool->device == DEVICE_HOST);
	json_add_u64(object, "live_bytes", pool->live_bytes);
	json_add_u64(object, "live_blocks", pool->live_blocks);
	report_filter_add_pool_json(object, summary);
	json_add_u64(object, "peak_bytes", pool->peak_bytes);
	json_add_u64_if(object, "sample_bytes", pool->sample_period, pool->sample_period);
	json_add_u64(object, "live_bytes_error", pool_live_error(pool));
	json_add_u64(object, "peak_bytes_error", pool_peak_error(pool));
	json_add_u64_if(object, "peak_ns", pool->peak_bytes, pool->peak_ns);
	json_add_u64_if(object, "reserved_bytes", pool->knows_reserved, pool->reserved_bytes);
	json_add_u64_if(object, "peak_reserved_bytes", pool->knows_reserved,
			pool->peak_reserved_bytes);
	json_add_u64_if(object, "own_count_bytes", pool->has_own_count, pool->own_count_bytes);
	json_add_u64_if(object, "peak_own_count_bytes", pool->has_own_count,
			pool->peak_own_count_bytes);
	json_add_u64(object, "allocs", pool->allocs);
	json_add_u64(object, "frees", pool->frees);
	json_add_u64(object, "unmatched_frees", pool->unmatched_frees);
	json_add_u64_if(object, "failed_allocs", layer_may_be_on_device(pool->family->layer),
			pool->failed_allocs);
	json_add_u64(object, "lost", loss_counts_of_events(&summary->losses));
	json_add_u64(object, "lost_stacks", summary->losses.by_cause[LOSS_STACK]);
	cJSON_AddBoolToObject(object, "live_at_exit",
			      pool->family->process->ended && !pool->family->closed);
	add_windows(object, summary);
	add_anomalies(object, pool);
	add_fragmentation(object, pool);
	json_add_u64(object, "accesses", pool->accesses);
	if (pool->accesses)
		add_inefficiencies(object, summary->inefficient);
	else
		cJSON_AddNullToObject(object, "inefficiency");
	json_print_open(object, printer->out);

	print_shares(printer, pool);
	print_steps(printer, pool);
	open_list(printer, "sites");
	for (size_t i = 0; i < MIN(arrlenu(summary->ranked), printer->top); i++)
		if (!printer->live_only || summary->ranked[i]->site->tally.live_blocks ||
		    summary->ranked[i]->suspect)
			print_site(printer, pool, summary->ranked[i]);
	close_list(printer);
	close_object(printer);
}

static void add_step_leak_totals(cJSON *object, const struct step_leak_totals *totals)
{
	json_add_u64(object, "bytes", step_leak_bytes(totals));
	json_add_u64(object, "blocks", step_leak_blocks(totals));
	json_add_u64(object, "freed_later_bytes", totals->freed_later.bytes);
	json_add_u64(object, "live_bytes", totals->never_freed.bytes);
	json_add_u64(object, "live_blocks", totals->never_freed.blocks);
}

static void print_step_leaks(struct printer *printer, const struct pool_summary *pool)
{
	array_for_each(leak, pool->step_leaks) {
		cJSON *object = next_item(printer);

		add_pool_identity(object, "pool", pool->pool);
		json_add_u64(object, "step", leak->step);
		add_step_leak_totals(object, &leak->totals);
		json_print_open(object, printer->out);
		open_list(printer, "sites");
		for (size_t i = 0; i < MIN(arrlenu(leak->sites), printer->top); i++) {
			const struct site_summary *site = &pool->sites[leak->sites[i].site];

			object = next_item(printer);
			add_step_leak_totals(object, &leak->sites[i].totals);
			add_site_state(object, site);
			stack_json_print(printer->stacks, object, site->site->key, printer->out);
		}
		close_list(printer);
		close_object(printer);
	}
}

static void print_blocks(struct printer *printer, const char *key, const struct pool *pool,
			 const struct block *blocks)
{
	open_list(printer, key);
	array_for_each(block, blocks) {
		uint32_t stack = pool->sites[block->site].key;
		cJSON *object = next_item(printer);

		json_add_address(object, "address", block->address);
		json_add_u64(object, "bytes", block->size);
		json_add_u64_if(object, "time_ns", stack != STACK_INHERITED, block->time_ns);
		json_add_u64_if(object, "step", block->step, block->step);
		stack_json_print(printer->stacks, object, stack, printer->out);
	}
	close_list(printer);
}

static void print_failures(struct printer *printer, const struct process *process)
{
	array_for_each(failure, process->failures) {
		cJSON *object;

		if (!memory_filter_has_pool(printer->summary->filter, failure->pool))
			continue;
		object = next_item(printer);
		add_pool_identity(object, "pool", failure->pool);
		json_add_u64(object, "time_ns", failure->time_ns);
		json_add_u64(object, "bytes", failure->size);
		json_add_u64_if(object, "step", failure->step, failure->step);
		stack_json_print_open(printer->stacks, object, failure->stack, printer->out);
		open_list(printer, "pools");
		array_for_each(snapshot, failure->pools) {
			object = next_item(printer);
			add_pool_identity(object, "name", snapshot->pool);
			json_add_u64(object, "live_bytes", snapshot->live_bytes);
			json_add_u64(object, "live_blocks", snapshot->live_blocks);
			json_add_u64_if(object, "reserved_bytes", snapshot->knows_reserved,
					snapshot->reserved_bytes);
			json_print_open(object, printer->out);
			print_blocks(printer, "largest", snapshot->pool, snapshot->largest);
			print_blocks(printer, "newest", snapshot->pool, snapshot->newest);
			close_object(printer);
		}
		close_list(printer);
		close_object(printer);
	}
}

static cJSON *next_labelled(struct printer *printer, const struct process *process,
			    const struct label *label)
{
	cJSON *object = next_item(printer);

	add_process_identity(object, process);
	json_add_text(object, "name", names_text(&process->activity.names, label->name) ?: "");
	json_add_text(object, "domain", model_domain_name(printer->model, label->domain));
	json_add_text(object, "api", label->nvtx ? "nvtx" : "mstx");
	return object;
}

static void print_ranges(struct printer *printer, const struct process *process)
{
	map_for_each(range, process->activity.ranges) {
		cJSON *object = next_labelled(printer, process, &range->key);

		json_add_u64(object, "count", range->count);
		json_add_u64(object, "total_ns", range->total_ns);
		json_add_u64_if(object, "max_ns", range->count, range->max_ns);
		json_add_u64(object, "unfinished", range->unfinished);
		print_item(printer, object);
	}
}

static void print_marks(struct printer *printer, const struct process *process)
{
	map_for_each(mark, process->activity.marks) {
		cJSON *object = next_labelled(printer, process, &mark->key);

		json_add_u64(object, "count", mark->value);
		print_item(printer, object);
	}
}

static void add_exit(cJSON *parent, const struct process *process)
{
	static const char *const causes[] = { "exit", "signal", "oom_kill" };
	cJSON *object;

	if (!process->knows_exit) {
		cJSON_AddNullToObject(parent, "exit");
		return;
	}
	object = cJSON_AddObjectToObject(parent, "exit");
	json_add_text(object, "cause", causes[process->exit.cause]);
	json_add_u64(object, "code", process->exit.code);
}

static void add_rss(cJSON *parent, const struct process *process)
{
	static const char *const gaps[] = {
		[GAP_HEAP_NOT_TRACED] = "heap_not_traced",
		[GAP_OWN_MAPPINGS] = "own_mappings",
		[GAP_FREED_BUT_KEPT] = "freed_but_kept",
		[GAP_BLOCK_OVERHEAD] = "block_overhead",
		[GAP_UNEXPLAINED] = "unexplained",
		[GAP_REPLACING_OLDER] = "replacing_older",
		[GAP_UNTOUCHED] = "untouched",
	};
	struct residency residency = residency_compare(process);
	cJSON *object;

	if (!process->has_rss) {
		cJSON_AddNullToObject(parent, "rss");
		return;
	}
	object = cJSON_AddObjectToObject(parent, "rss");
	json_add_u64(object, "first_bytes", process->first_rss.total_bytes);
	json_add_u64(object, "last_bytes", process->last_rss.total_bytes);
	json_add_u64(object, "peak_bytes", process->peak_rss_bytes);
	cJSON_AddNumberToObject(object, "anonymous_growth_bytes", residency.anonymous_growth);
	json_add_text(object, "gap", gaps[residency.gap]);
}

static void print_process(struct printer *printer, const struct process *process)
{
	struct loss_counts lost = model_mark_losses(printer->model, process);
	cJSON *object = next_item(printer);

	add_process_identity(object, process);
	json_add_text(object, "name", process->name);
	json_add_text(object, "command_line", process->command_line);
	json_add_u64_if(object, "parent_pid", process->parent_pid, process->parent_pid);
	cJSON_AddBoolToObject(object, "from_birth", process->from_birth);
	json_add_u64(object, "traced_from_ns", process->traced_from_ns);
	json_add_u64_if(object, "ended_ns", process->ended, process->end_ns);
	add_exit(object, process);
	add_rss(object, process);
	json_add_u64(object, "steps", process->steps_begun);
	json_add_u64(object, "lost_marks", loss_counts_of_events(&lost));
	json_add_u64(object, "unmatched_range_ends", process->activity.unmatched_ends);
	json_add_u64(object, "unmatched_accesses", process->unmatched_accesses);
	print_item(printer, object);
}

static void print_for_processes(struct printer *printer, const char *key,
				void (*print)(struct printer *, const struct process *))
{
	open_list(printer, key);
	array_for_each(process, printer->summary->processes)
		print(printer, process->process);
	close_list(printer);
}

static void print_for_pools(struct printer *printer, const char *key,
			    void (*print)(struct printer *, const struct pool_summary *))
{
	open_list(printer, key);
	array_for_each(process, printer->summary->processes)
		array_for_each(pool, process->pools)
			print(printer, pool);
	close_list(printer);
}

static cJSON *create_head(const struct summary *summary)
{
	static const char *const topics[] = { "general", "memory", "io" };
	const struct model *model = summary->model;
	cJSON *root = new_object(), *notices;

	json_add_u64(root, "schema", SCHEMA);
	json_add_u64(root, "duration_ns", model->now_ns);
	cJSON_AddBoolToObject(root, "complete", model_is_complete(model));
	json_add_text(root, "damage", model->damage);
	json_add_u64(root, "start_unix_ns", model->start_unix_ns);
	json_add_text(root, "host", model->host);
	json_add_text(root, "kernel", model->kernel);
	json_add_u64(root, "events", model->events);
	report_json_add_losses(root, &model->lost);
	report_filter_add_json(root, summary);
	json_add_u64(root, "leaked_bytes", summary_leaked_bytes(summary));
	json_add_u64(root, "least_leaked_bytes", summary_least_leaked_bytes(summary));
	notices = cJSON_AddArrayToObject(root, "notices");
	array_for_each(notice, model->notices) {
		cJSON *object = json_append_object(notices);

		json_add_text(object, "topic", topics[notice->topic]);
		json_add_u64_if(object, "pid", notice->pid, notice->pid);
		json_add_text(object, "text", notice->text);
	}
	io_json_append_rows(cJSON_AddArrayToObject(root, "io"), model->io,
			    model->now_ns - model->carried_ns);
	return root;
}

void report_json_print(const struct model *model, const struct report_options *options, FILE *out)
{
	struct summary *summary = summary_new_filtered(model, options->filter);
	struct printer printer = {
		.model = model,
		.summary = summary,
		.stacks = stack_json_new(model->stacks),
		.top = options->top ?: SIZE_MAX,
		.live_only = options->live_only,
		.out = out,
	};

	json_print_open(create_head(summary), out);
	print_for_processes(&printer, "processes", print_process);
	print_for_pools(&printer, "pools", print_pool);
	print_for_pools(&printer, "step_leaks", print_step_leaks);
	print_for_processes(&printer, "failed_allocs", print_failures);
	print_for_processes(&printer, "ranges", print_ranges);
	print_for_processes(&printer, "marks", print_marks);
	fputs("}\n", out);
	stack_json_free(printer.stacks);
	summary_free(summary);
}

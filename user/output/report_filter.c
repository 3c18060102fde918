#include "output/report_filter.h"

#include "base/containers.h"
#include "output/layout.h"
#include "output/stack_json.h"
#include "output/wording.h"

#define LEAD "  "

static void print_bounds(FILE *line, const struct bounds *bounds, const char *min, const char *max,
			 struct units_text (*show)(double))
{
	if (bounds->min)
		fprintf(line, "; %s %s", min, show(bounds->min).text);
	if (bounds->has_max)
		fprintf(line, "; %s %s", max, show(bounds->max).text);
}

static void print_terms(const struct memory_filter *filter, FILE *out)
{
	char *text = NULL;
	size_t size;
	FILE *line = xchecked(open_memstream(&text, &size));

	array_for_each(pid, filter->pids)
		fprintf(line, "%s %u", pid == filter->pids ? "; pid" : " or", *pid);
	array_for_each(name, filter->pools)
		fprintf(line, "%s %s", name == filter->pools ? "; pool" : " or", *name);
	array_for_each(pattern, filter->functions)
		fprintf(line, "%s '%s'", pattern == filter->functions ? "; function" : " or",
			pattern->text);
	print_bounds(line, &filter->size, "size at least", "size at most", units_bytes);
	print_bounds(line, &filter->age_ns, "age at least", "age at most", units_duration);
	print_bounds(line, &filter->time_ns, "allocated from", "allocated until", units_duration);
	if (filter->suppressions)
		fprintf(line, "; %s",
			layout_count_of(arrlenu(filter->suppressions), "suppression").text);
	fclose(line);
	layout_heading(out, 0, "Filtered");
	layout_paragraph(out, LEAD, "By%s.", text + 1);
	free(text);
}

/* Pools nest, so the largest is named and none are added up. */
static void print_left_out_pools(const struct summary *summary, FILE *out)
{
	size_t processes = arrlenu(summary->model->processes);
	const struct pool *largest = NULL;

	array_for_each(pool, summary->left_out_pools)
		if (!largest || (*pool)->live_bytes > largest->live_bytes)
			largest = *pool;
	if (arrlenu(summary->processes) < processes)
		layout_paragraph(out, LEAD, "Left out: %zu of %zu processes.",
				 processes - arrlenu(summary->processes), processes);
	if (largest)
		layout_paragraph(out, LEAD, "Left out: %s; the largest, %s of %s, holds %s.",
				 layout_count_of(arrlenu(summary->left_out_pools), "pool").text,
				 wording_pool(largest).text,
				 wording_process(largest->family->process).text,
				 units_bytes(largest->live_bytes).text);
}

static void print_suppressions(const struct summary *summary, FILE *out)
{
	const struct pattern *patterns = summary->filter->suppressions;
	struct grid *grid = grid_new("SITES|<SUPPRESSED BY");
	size_t unused = 0;

	for (size_t i = 0; i < arrlenu(patterns); i++) {
		uint64_t sites = sieve_suppressed_sites(summary->sieve, i);

		unused += !sites;
		if (!sites)
			continue;
		grid_count(grid, sites);
		grid_cell(grid, "%.200s", patterns[i].text);
	}
	grid_print(grid, 2, out);
	if (unused)
		layout_paragraph(out, LEAD, "%s took no site.",
				 layout_count_of(unused, "suppression").text);
}

void report_filter_print(const struct summary *summary, FILE *out)
{
	if (!summary->filter)
		return;
	print_terms(summary->filter, out);
	print_left_out_pools(summary, out);
	if (summary->sieve)
		layout_paragraph(
			out, LEAD,
			"Findings and sites are of what passed. The tables of pools are whole, and show what is left out.%s",
			memory_filter_divides_sites(summary->filter)
				? " A site's growth and peak are of all its blocks."
				: "");
	print_suppressions(summary, out);
}

static void add_bounds(cJSON *object, const struct bounds *bounds, const char *min, const char *max)
{
	if (bounds->min)
		json_add_u64(object, min, bounds->min);
	if (bounds->has_max)
		json_add_u64(object, max, bounds->max);
}

static void append_text(cJSON *array, const char *text)
{
	char *quoted = json_quote(text);

	cJSON_AddItemToArray(array, xchecked(cJSON_CreateRaw(quoted)));
	free(quoted);
}

static void add_terms(cJSON *object, const struct memory_filter *filter)
{
	cJSON *pids = cJSON_AddArrayToObject(object, "pids");
	cJSON *pools = cJSON_AddArrayToObject(object, "pools");
	cJSON *functions = cJSON_AddArrayToObject(object, "functions");

	array_for_each(pid, filter->pids)
		cJSON_AddItemToArray(pids, json_u64(*pid));
	array_for_each(name, filter->pools)
		append_text(pools, *name);
	array_for_each(pattern, filter->functions)
		append_text(functions, pattern->text);
	add_bounds(object, &filter->size, "min_bytes", "max_bytes");
	add_bounds(object, &filter->age_ns, "min_age_ns", "max_age_ns");
	add_bounds(object, &filter->time_ns, "from_ns", "to_ns");
}

void report_filter_add_json(cJSON *root, const struct summary *summary)
{
	const struct memory_filter *filter = summary->filter;
	cJSON *object, *list;

	if (!filter) {
		cJSON_AddNullToObject(root, "filter");
		return;
	}
	object = cJSON_AddObjectToObject(root, "filter");
	add_terms(object, filter);
	list = cJSON_AddArrayToObject(object, "suppressions");
	for (size_t i = 0; i < arrlenu(filter->suppressions); i++) {
		cJSON *item = json_append_object(list);

		json_add_text(item, "pattern", filter->suppressions[i].text);
		json_add_u64(item, "sites", sieve_suppressed_sites(summary->sieve, i));
	}
	json_add_u64(object, "left_out_processes",
		     arrlenu(summary->model->processes) - arrlenu(summary->processes));
	list = cJSON_AddArrayToObject(object, "left_out_pools");
	array_for_each(pool, summary->left_out_pools) {
		cJSON *item = json_append_object(list);

		json_add_u64(item, "pid", (*pool)->family->process->pid);
		json_add_text(item, "name", (*pool)->family->name);
		json_add_u64_if(item, "device", (*pool)->device >= 0, (*pool)->device);
		json_add_u64(item, "live_bytes", (*pool)->live_bytes);
	}
}

void report_filter_add_pool_json(cJSON *object, const struct pool_summary *pool)
{
	cJSON *left_out;

	if (!pool->sifted)
		return;
	left_out = cJSON_AddObjectToObject(object, "left_out");
	json_add_u64(left_out, "live_bytes", pool->sifted->left_out.bytes);
	json_add_u64(left_out, "live_blocks", pool->sifted->left_out.blocks);
	json_add_u64(left_out, "suppressed_bytes", pool->sifted->suppressed_bytes);
}
